import calibration
import numpy as np
import pytest
import scipy.stats
from helpers import answers_at, as_json, questions, refusal, run, write
from hypothesis import given
from hypothesis import strategies as st

import vqabench
from vqabench.stats.inference import Estimate, Resampling, group_gap, holm, paired_test
from vqabench.stats.scores import ItemScores

RECORDS = questions(600)


def test_the_interval_agrees_with_scipy_over_images():
    scores, _ = calibration.simulate(np.random.default_rng(1), 3_000)
    sums, counts = np.bincount(scores.images, scores.values[0]), np.bincount(scores.images)
    reference = scipy.stats.bootstrap(
        (sums, counts),
        lambda s, c, axis: 100 * s.sum(axis) / c.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    )
    assert Estimate(scores, Resampling(10_000)).ci == pytest.approx(
        tuple(reference.confidence_interval), abs=0.12
    )


def test_quick_calibration():
    coverage, rejections = calibration.single_runs(200, 1_500)
    assert 93.5 <= coverage <= 96.5
    assert rejections <= 6.5
    assert all(
        calibration.several_seeds(2_000, 600, s) <= 6.5 for s in calibration.SEED_SETTINGS[1:4]
    )


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_swapping_flips_the_sign_and_order_changes_nothing(seed, seeds):
    rng, resampling = np.random.default_rng(seed), Resampling(200)
    a, b = calibration.simulate(rng, 150, seeds)
    order = rng.permutation(150)
    forward, backward = paired_test(a, b, resampling), paired_test(b, a, resampling)
    assert (backward.difference, backward.wins) == (-forward.difference, forward.losses)
    assert backward.p_value == pytest.approx(forward.p_value)
    assert backward.ci == pytest.approx((-forward.ci[1], -forward.ci[0]))
    assert paired_test(a.take(order), b.take(order), resampling) == forward
    assert paired_test(a, a, resampling).p_value == 1


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_with_no_image_noise_the_seed_test_is_welchs():
    levels = [0.5, 0.52, 0.55], [0.4, 0.47, 0.41, 0.44]
    a, b = (
        ItemScores(np.repeat(np.array(own)[:, None], 50, axis=1), np.arange(50)) for own in levels
    )
    expected = scipy.stats.ttest_ind(*levels, equal_var=False).pvalue
    assert paired_test(a, b, Resampling()).p_value == pytest.approx(expected)


def test_a_gap_between_strata_is_no_gap_within_them():
    strata, first = np.repeat([0, 1], 100), np.r_[np.arange(100) < 80, np.arange(100) < 20]
    scores = ItemScores(np.where(strata == 0, 0.9, 0.3)[None], np.arange(200))
    assert group_gap(scores, first, strata * 0)[0] == pytest.approx(36)
    assert group_gap(scores, first, strata)[0] == pytest.approx(0, abs=1e-9)


def test_compare_reports_a_verdict_and_adjusts_the_breakdown():
    files = [
        write(f"{name}.json", answers_at(RECORDS, level, n))
        for n, (name, level) in enumerate([("good", 0.7), ("poor", 0.5)])
    ]
    result = as_json("compare", *files, "-b", write("bench.json", RECORDS))
    overall, types = result["overall"], list(result["answer_types"].values())
    assert overall["difference"] == pytest.approx((overall["wins"] - overall["losses"]) / 6)
    assert 5 < overall["detectable"] < 10
    assert [row["p_adjusted"] for row in types] == holm([row["p_value"] for row in types])
    assert "these two checkpoints is significant" in result["verdict"]


def test_seed_spread_can_outweigh_a_gain():
    for name, levels in {"a": (0.5, 0.7, 0.9), "b": (0.4, 0.6, 0.8)}.items():
        for seed, level in enumerate(levels):
            write(f"{name}/{seed}.json", answers_at(RECORDS, level, seed))
    bench = ("-b", write("bench.json", RECORDS))
    assert as_json("compare", "a/1.json", "b/1.json", *bench)["overall"]["p_value"] < 0.001
    assert "the two methods is not significant" in as_json("compare", "a", "b", *bench)["verdict"]
    assert "given a's seed spread" in run("compare", "a", "b/1.json", *bench).stdout


def test_runs_on_different_questions():
    arguments = (
        write("a.json", answers_at(RECORDS[:400], 1)),
        write("b.json", answers_at(RECORDS[100:], 0)),
        "-b",
        write("bench.json", RECORDS),
    )
    assert "a has 400, b has 500" in refusal("compare", *arguments)
    assert as_json("compare", *arguments, "--missing", "skip")["overall"]["n"] == 300


def test_results_of_different_protocols_are_not_compared():
    bench = vqabench.load_benchmark(write("bench.json", RECORDS))
    with pytest.raises(vqabench.VqabenchError, match="different protocols"):
        vqabench.compare(
            *(bench.score(answers_at(RECORDS, 1), protocol=p) for p in ("mmf", "exact"))
        )
