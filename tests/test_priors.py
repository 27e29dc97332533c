import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import as_json, refusal, run, write
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

import vqabench
from vqabench.priors.assignment import assign_to_test
from vqabench.priors.distributions import Counts, SplitPair, divergences

PAIRS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4)), min_size=1, max_size=40)


@given(PAIRS, PAIRS)
def test_divergences_agree_with_scipy(one, other):
    found = divergences(*(Counts.of(*np.array(pairs).T, 3) for pairs in (one, other)))
    for kind in range(3):
        p, q = ([Counter(pairs)[kind, answer] for answer in range(5)] for pairs in (one, other))
        with np.errstate(invalid="ignore"):
            expected = np.nan_to_num(jensenshannon(p, q, 2)) ** 2 if any(p) and any(q) else 1
        assert found[kind] == pytest.approx(expected, abs=1e-9)


@pytest.fixture(scope="module", params=["val", "test", "resplit"])
def splits(request, tmp_path_factory):
    names = ["shapes-train", f"shapes-{request.param}"]
    if request.param == "resplit":
        folder = vqabench.resplit("shapes-train", tmp_path_factory.mktemp("cp")).folder
        names = [folder / f"{split}_annotations.json" for split in ("train", "test")]
    return list(map(vqabench.load_benchmark, names))


def test_three_runs_get_three_readings(splits):
    pair, test, rng = SplitPair(*splits), splits[1], np.random.default_rng(0)
    truth, lucky = test.humans.most_common.tolist(), rng.random(len(test))
    runs = [
        np.where(lucky < 0.2, truth, pair.train_prior().tolist()),
        np.where(lucky < 0.2, truth, pair.inverted_prior().tolist()),
        np.where(lucky < 0.7, truth, rng.permutation(truth)),
    ]
    analysis = vqabench.analyze_priors(
        *splits, [dict(zip(test.ids, r.tolist(), strict=True)) for r in runs]
    )
    assert [run.reading for run in analysis.runs] == ["follows", "inverts", "neither"]


def records(first_id, answers):
    return [
        {
            "question_id": first_id + n,
            "image_id": first_id + n,
            "question": f"{opening} it?",
            "answers": [answer] * 10,
        }
        for n, (opening, answer) in enumerate(answers)
    ]


def test_types_come_from_opening_words_and_an_unseen_type_has_divergence_one():
    train = records(0, [("What is", "cat")] * 3 + [("What is", "dog")] + [("How many", "two")] * 4)
    test = records(100, [("What is", "dog")] * 3 + [("What is", "cat")] + [("Why not", "2")] * 4)
    result = as_json(
        "priors", "--train", write("train.json", train), "-b", write("test.json", test)
    )
    assert {name: e["accuracy"] for name, e in result["baselines"].items()} == {
        "train_prior": 62.5,
        "inverted_prior": 87.5,
        "test_prior": 87.5,
    }
    assert result["question_types"]["what is"]["train"] == {"cat": 0.75, "dog": 0.25}
    assert result["shift"] == pytest.approx((1 + jensenshannon([3, 1], [1, 3], 2) ** 2) / 2)


def test_two_runs_with_in_domain_predictions_and_a_plot():
    for name in ("prior", "majority"):
        run("train-baseline", name, "--out", name)
        run("predict", name, "-b", "shapes-val", "--out", f"{name}-val.json")
    homes = ("--in-domain", "prior-val.json", "--in-domain", "majority-val.json")
    result = as_json(
        "priors", "prior", "majority", "--train", "shapes", *homes, "--plot", "plot.png"
    )
    prior, majority = result["runs"]
    assert sum(result["gain"].values()) == pytest.approx(
        prior["overall"]["accuracy"] - majority["overall"]["accuracy"]
    )
    assert prior["overall"]["accuracy"] == result["baselines"]["train_prior"]["accuracy"]
    assert prior["gives_prior_when_wrong"]["percent"] == 100
    assert {entry["closer_to"] for entry in prior["question_types"].values()} == {"train"}
    assert prior["drop"] > 20
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_resplit_keeps_each_question_once_and_no_group_on_both_sides():
    summary = as_json("resplit", "shapes-train", "shapes-val", "shapes-val", "--out", "cp")
    parts = {
        s: json.loads(Path(f"cp/{s}_annotations.json").read_text())["annotations"]
        for s in summary["questions"]
    }
    groups = {
        s: {(r["question_type"], r["multiple_choice_answer"]) for r in rows}
        for s, rows in parts.items()
    }
    assert groups["val"] <= groups["train"]
    assert not groups["train"] & groups["test"]
    written = sorted(
        (r["question_id"], [a["answer"] for a in r["answers"]])
        for rows in parts.values()
        for r in rows
    )
    sources = map(vqabench.load_benchmark, ("shapes-train", "shapes-val"))
    assert written == [
        (key, b.humans.of_question(row)) for b in sources for row, key in enumerate(b.ids.tolist())
    ]
    assert len(parts["test"]) / len(written) == pytest.approx(1 / 3, abs=0.03)
    assert "not empty" in refusal("resplit", "shapes-val", "--out", "cp")


def test_resplit_depends_on_the_seed_and_not_on_the_order():
    def made(name, benchmarks, seed):
        return (
            (vqabench.resplit(benchmarks, name, seed=seed).folder / "test_questions.json")
            .read_text()
            .partition('"questions"')[2]
        )

    both = ["shapes-val", "shapes-test"]
    assert made("a", both, 1) == made("b", both[::-1], 1) != made("c", both, 2)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_walk_covers_the_test_words(seed):
    concepts = [[f"type{t}", f"answer{a}"] for t in range(8) for a in range(30)]
    sizes = np.random.default_rng(seed).integers(1, 20, len(concepts))
    in_test = assign_to_test(concepts, sizes, 1 / 3, seed)
    train, test = (
        {w for n in np.flatnonzero(side) for w in concepts[n]} for side in (~in_test, in_test)
    )
    assert test <= train
    assert 1 / 3 <= sizes[in_test].sum() / sizes.sum() <= 0.35
