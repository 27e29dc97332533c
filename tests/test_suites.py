"""Tables and tests of methods over several benchmarks or splits."""

import csv
import io

import numpy as np
import pytest
from helpers import answers_at, questions, write

import vqabench
from vqabench.stats.average import Average, Part
from vqabench.stats.inference import holm
from vqabench.stats.scores import ItemScores

RECORDS = questions(1_200)
SPLITS = {"head": RECORDS[:900], "tail": RECORDS[900:], "all": RECORDS}


def scored(levels, splits=SPLITS):
    benchmarks = {
        split: vqabench.load_benchmark(write(f"{split}.json", records))
        for split, records in splits.items()
    }
    return {
        name: {split: b.score(answers_at(RECORDS, level, seed)) for split, b in benchmarks.items()}
        for seed, (name, level) in enumerate(levels.items())
    }


def width(interval):
    return interval[1] - interval[0]


def test_every_cell_and_the_average_have_an_interval_and_a_test():
    board = vqabench.rank(scored({"poor": 0.4, "good": 0.7})).to_dict()
    good, poor = board["rows"]
    assert board["benchmarks"] == ["head", "tail", "all"]
    assert (good["name"], good["position"], poor["rank"], poor["worst_rank"]) == ("good", 1, 2, 2)
    cells = list(poor["benchmarks"].values())
    assert poor["average"]["value"] == pytest.approx(np.mean([cell["value"] for cell in cells]))
    for cell in (*cells, poor["average"]):
        assert cell["ci"][0] < cell["value"] < cell["ci"][1]
        assert cell["behind_best"]


def test_a_column_given_twice_does_not_narrow_the_average():
    once = vqabench.rank(scored({"a": 0.5}, {"all": RECORDS}))
    twice = vqabench.rank(scored({"a": 0.5}, {"all": RECORDS, "again": RECORDS[::-1]}))
    assert twice.averages["a"].ci == pytest.approx(once.averages["a"].ci)


def test_columns_on_other_images_do_narrow_it():
    halves = vqabench.rank(scored({"a": 0.5}, {"first": RECORDS[:600], "last": RECORDS[600:]}))
    whole = vqabench.rank(scored({"a": 0.5}, {"all": RECORDS}))
    assert width(halves.averages["a"].ci) == pytest.approx(width(whole.averages["a"].ci), rel=0.01)


def test_each_metric_counts_from_0_to_100_in_the_average():
    def part(value, bounds, lower_is_better):
        scores = ItemScores(np.full((1, 20), value), np.arange(20), factor=1, bounds=bounds)
        return Part(scores, np.arange(20), lower_is_better)

    parts = [part(1400, (0, 2800), False), part(1, (1, 100), True)]
    assert Average(parts).value == pytest.approx(75)


def test_the_spread_of_the_average_is_that_of_each_seeds_average():
    def part(*levels):
        values = np.repeat(np.array(levels)[:, None], 20, axis=1)
        return Part(ItemScores(values, np.arange(20)), np.arange(20))

    assert Average([part(0.4, 0.5, 0.6), part(0.5, 0.5, 0.5)]).spread == pytest.approx(5)
    assert Average([part(0.4, 0.5, 0.6), part(0.5)]).spread == pytest.approx(10)


def test_the_average_leaves_out_a_column_that_one_method_lacks():
    methods = scored({"a": 0.7, "b": 0.4})
    del methods["b"]["tail"]
    board = vqabench.rank(methods)
    assert board.to_dict()["averaged"] == ["head", "all"]
    assert board.to_dict()["rows"][1]["benchmarks"]["tail"] is None
    assert "every method has (head, all)" in board.render()
    assert "only a has them: tail" in vqabench.compare(methods).render()


def test_methods_without_a_common_column_have_no_average():
    methods = scored({"a": 0.7, "b": 0.4})
    methods = {"a": {"head": methods["a"]["head"]}, "b": {"tail": methods["b"]["tail"]}}
    board = vqabench.rank(methods)
    assert [(row["position"], row["average"]) for row in board.to_dict()["rows"]] == [
        (None, None)
    ] * 2
    assert all(board.render(format_) for format_ in board.formats)
    with pytest.raises(vqabench.VqabenchError, match="share no benchmark"):
        vqabench.compare(methods)


def test_a_column_with_two_different_benchmarks_is_refused():
    methods = scored({"a": 0.7, "b": 0.4})
    methods["b"]["head"] = methods["b"]["tail"]
    with pytest.raises(vqabench.VqabenchError, match=r"head: .* different benchmarks"):
        vqabench.rank(methods)


def test_compare_adjusts_the_columns_and_tests_the_average():
    methods = scored({"good": 0.6, "poor": 0.5})
    result = vqabench.compare(methods).to_dict()
    columns = list(result["benchmarks"].values())
    assert [c["p_adjusted"] for c in columns] == holm([c["p_value"] for c in columns])
    assert result["average"]["difference"] == pytest.approx(
        np.mean([c["difference"] for c in columns])
    )
    assert result["winner"] == "good"
    assert vqabench.compare(methods["poor"], methods["good"]).fails("worse")


def test_the_csv_has_a_row_for_each_method():
    board = vqabench.rank(scored({"good": 0.7, "poor": 0.4}))
    good, poor = csv.DictReader(io.StringIO(board.render("csv")))
    assert float(good["tail ci_low"]) < float(good["tail"]) < float(good["tail ci_high"])
    assert (poor["name"], poor["position"], poor["average behind_best"]) == ("poor", "2", "True")
