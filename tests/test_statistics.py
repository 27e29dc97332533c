import calibration
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from vqabench.stats import bootstrap, student
from vqabench.stats.inference import Estimate, Resampling, group_gap, holm, paired_test
from vqabench.stats.scores import ItemScores
from vqabench.stats.t_test import Uncertainty

WORLD = calibration.VqaAccuracy()


def test_the_interval_agrees_with_scipy_over_images():
    scores, _ = WORLD.simulate(np.random.default_rng(1), 3_000)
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


def test_single_runs_are_calibrated():
    assert 93.5 <= calibration.coverage(WORLD, 200, 1_500) <= 96.5
    assert calibration.rejections(WORLD, 200, 1_500) <= 6.5


@pytest.mark.parametrize("metric", ["f1", "mme", "circular"])
def test_metrics_that_are_not_plain_means_are_calibrated(metric):
    """With so few trials, the limits are three standard errors from 95 and 5."""
    world = calibration.TABLES[metric][0]
    assert 92.5 <= calibration.coverage(world, 400, 700) <= 97.5
    assert calibration.rejections(world, 400, 300) <= 8.8


@pytest.mark.parametrize("seeds", calibration.SEED_SETTINGS, ids=str)
def test_seeds_of_equal_methods_are_seldom_told_apart(seeds):
    assert calibration.rejections(WORLD, 2_000, 500, seeds) <= 6.5


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_swapping_flips_the_sign_and_order_changes_nothing(seed, seeds):
    rng, resampling = np.random.default_rng(seed), Resampling(200)
    a, b = WORLD.simulate(rng, 150, calibration.Seeds(seeds))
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


def test_two_steady_seeds_a_side_show_a_gap_of_five_points():
    seeds, rng = calibration.Seeds(2, 2), np.random.default_rng(0)
    a, b = WORLD.simulate(rng, 12_000, seeds, WORLD.level_for(5))
    # Each seed is its method's first, with about 0.1 points' worth of answers changed.
    for scores in (a, b):
        scores.values[1] = scores.values[0]
        scores.values[1, :40] = 1
    assert paired_test(a, b, Resampling()).p_value < 0.01


def test_banerjees_margin_gives_each_variance_its_own_quantile():
    side = ItemScores(np.array([[0.5], [0.5 + 0.001 * 2**0.5]]), np.zeros(1, int))
    assert side.spread == pytest.approx(0.1)
    t = scipy.stats.t.ppf(0.975, [3_999, 1])
    expected = (t[0] ** 2 * 0.5**2 + t[1] ** 2 * 0.1**2) ** 0.5
    assert Uncertainty.of(0.5**2, 4_000, side, side).margin() == pytest.approx(expected, rel=1e-4)


@given(st.floats(0, 4), st.floats(1e-4, 4), st.floats(1e-6, 0.9))
def test_the_p_value_is_the_level_at_which_the_margin_is_the_difference(images, seeds, level):
    uncertainty = Uncertainty((images, seeds), (500, 1))
    assert uncertainty.p_value(uncertainty.margin(level)) == pytest.approx(level, rel=1e-5)


def test_no_interval_reaches_past_what_its_figure_can_be():
    noisy, other = (
        ItemScores(np.repeat(np.array(levels)[:, None], 50, axis=1), np.arange(50))
        for levels in ([0.99, 0.6], [0.0, 0.3])
    )
    assert Estimate(noisy, Resampling()).ci == (0, 100)
    assert paired_test(noisy, other, Resampling()).ci == (-100, 100)


def f1(sums):
    return 100 * 2 * sums[..., 0] / (2 * sums[..., 0] + sums[..., 1])


def f1_scores(said_yes, is_yes, images):
    said_yes = np.atleast_2d(said_yes)
    statistics = np.stack([said_yes & is_yes, said_yes != is_yes], axis=-1)
    return ItemScores(1.0 * (said_yes == is_yes), images, statistics=statistics, figure=f1)


def two_f1_runs(seed, count=900, seeds=1):
    rng = np.random.default_rng(seed)
    is_yes, images = rng.random(count) < 0.5, np.arange(count) // 3
    return [f1_scores(is_yes ^ (rng.random((seeds, count)) < 0.2), is_yes, images) for _ in "ab"]


def test_the_interval_of_a_function_of_sums_agrees_with_scipy():
    scores, _ = two_f1_runs(0)
    sums = [np.bincount(scores.images, column) for column in scores.statistics[0].T]
    reference = scipy.stats.bootstrap(
        sums,
        lambda hits, errors, axis: f1(np.stack([hits.sum(axis), errors.sum(axis)], axis=-1)),
        paired=True,
        method="percentile",
        random_state=0,
    )
    estimate = Estimate(scores, Resampling(10_000))
    assert estimate.value == pytest.approx(f1(scores.statistics[0].sum(axis=0)))
    assert estimate.ci == pytest.approx(tuple(reference.confidence_interval), abs=0.15)
    jackknife_error = np.linalg.norm(scores.influence)
    assert jackknife_error == pytest.approx(reference.standard_error, rel=0.03)


def test_the_test_is_of_the_figure_and_not_of_the_items_own_scores():
    is_yes = np.arange(1_000) % 5 == 0
    never_yes = f1_scores(np.zeros(1_000, bool), is_yes, np.arange(1_000))
    always_yes = f1_scores(np.ones(1_000, bool), is_yes, np.arange(1_000))
    test = paired_test(always_yes, never_yes, Resampling())
    assert (test.wins, test.losses, test.lead) == (200, 800, 1)
    assert test.difference == pytest.approx(100 / 3)


@given(st.integers(0, 10**6), st.integers(1, 2))
def test_a_function_of_sums_is_mirrored_and_blind_to_order(seed, seeds):
    (a, b), resampling = two_f1_runs(seed, 90, seeds), Resampling(200)
    order = np.random.default_rng(seed).permutation(90)
    forward, backward = paired_test(a, b, resampling), paired_test(b, a, resampling)
    assert backward.p_value == pytest.approx(forward.p_value)
    assert backward.ci == pytest.approx((-forward.ci[1], -forward.ci[0]))
    assert paired_test(a.take(order), b.take(order), resampling) == forward
    assert paired_test(a, a, resampling).p_value == 1


@pytest.mark.parametrize(("share", "is_normal"), [(0.5, True), (0.0002, False), (0.9998, False)])
def test_many_images_are_drawn_as_normal_unless_a_few_hold_the_variance(
    monkeypatch, share, is_normal
):
    rng = np.random.default_rng(0)
    images = np.sort(rng.integers(20_000, size=60_000))
    scores = ItemScores((rng.random((1, 60_000)) < share).astype(float), images)
    quick = Estimate(scores, Resampling(10_000)).ci
    monkeypatch.setattr(bootstrap, "_NORMAL_SKEWNESS", 0)
    exact = Estimate(scores, Resampling(10_000)).ci
    assert (quick != exact) == is_normal
    assert quick == pytest.approx(exact, abs=0.02)


def test_the_normal_limit_gives_the_interval_of_picking_one_by_one(monkeypatch):
    rng = np.random.default_rng(0)
    scores = ItemScores(rng.random((1, 5_000)) ** 4, np.arange(5_000) // 2)
    quick = Estimate(scores, Resampling(10_000)).ci
    monkeypatch.setattr(bootstrap, "_NORMAL_FROM", 10**6)
    assert quick == pytest.approx(Estimate(scores, Resampling(10_000)).ci, abs=0.04)


@given(st.floats(1, 1e6), st.floats(0, 12), st.floats(1e-6, 0.9))
def test_students_t_agrees_with_scipy(freedom, t, level):
    law = scipy.stats.t(freedom)
    assert student.two_sided_p(freedom, t) == pytest.approx(2 * law.sf(t), rel=1e-3, abs=0)
    assert student.quantile(freedom, level) == pytest.approx(law.isf(level / 2), rel=1e-4)
