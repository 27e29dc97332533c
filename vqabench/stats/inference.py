"""Intervals for one method, and the paired test between two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqabench import limits
from vqabench.errors import UsageError
from vqabench.stats import bootstrap
from vqabench.stats.scores import MIN_IMAGES, POINTS, ItemScores
from vqabench.stats.t_test import Uncertainty, image_covariance

ALPHA = 0.05
SCORE_RESAMPLES = 2_000
COMPARE_RESAMPLES = 10_000
_Z_80_PERCENT_POWER = 0.8416212335729143

Interval = tuple[float, float]


@dataclass(frozen=True)
class Resampling:
    resamples: int = SCORE_RESAMPLES
    seed: int = 0

    def __post_init__(self) -> None:
        if not 100 <= self.resamples <= limits.RESAMPLES or self.seed < 0:
            raise UsageError(
                f"Resamples run from 100 to {limits.RESAMPLES:,}, and the seed from 0 up."
            )


class Estimate:
    """A mean and its 95% interval, which is computed when it is first read."""

    def __init__(self, scores: ItemScores, resampling: Resampling) -> None:
        self.scores, self.resampling = scores, resampling

    @property
    def value(self) -> float:
        return self.scores.mean

    @property
    def accuracy(self) -> float:
        return self.value

    @property
    def n(self) -> int:
        return self.scores.count

    @cached_property
    def ci(self) -> Interval | None:
        """None when there are too few images."""
        scores = self.scores
        sums, counts = scores.per_image()
        if len(sums) < MIN_IMAGES:
            return None
        if scores.seeds > 1:
            covariance, images = image_covariance([scores])
            reach = Uncertainty.of(float(covariance[0, 0]), images, scores).times_quantile(0.975)
            low, high = -reach, reach
        else:
            away = bootstrap.deviations(
                sums, counts, self.resampling.resamples, self.resampling.seed
            )
            low, high = bootstrap.middle_95(away * scores.point_value)
        floor = min(0.0, float(scores.values.min())) * scores.factor
        ceiling = 100.0  # of a percentage, and of a rank
        return max(floor, self.value + low), min(ceiling, self.value + high)

    def to_dict(self, value_key: str = "accuracy") -> dict[str, Any]:
        summary = {value_key: self.value, "ci": self.ci and list(self.ci), "n": self.n}
        if self.scores.seeds > 1:
            summary |= {"seeds": self.scores.seed_means.tolist(), "spread": self.scores.spread}
        return summary

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"Estimate({self.value:.3f}, n={self.n})"


@dataclass(frozen=True)
class Difference:
    """A minus B. The interval, p-value and detectable size are None with too few images."""

    a: float
    b: float
    difference: float
    n: int
    wins: int
    losses: int
    ties: int
    ci: Interval | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    detectable: float | None = None

    @property
    def significant(self) -> bool:
        p = self.p_value if self.p_adjusted is None else self.p_adjusted
        return p is not None and p < ALPHA


def paired_test(
    a: ItemScores, b: ItemScores, resampling: Resampling, lower_is_better: bool = False
) -> Difference:
    """The bootstrap over images for two single runs; the seed-aware t-test otherwise."""
    gaps = a.points() * b.seeds - b.points() * a.seeds
    difference = float(gaps.sum()) * a.factor / (POINTS * a.seeds * b.seeds * a.count)
    above, below = int((gaps > 0).sum()), int((gaps < 0).sum())
    wins, losses = (below, above) if lower_is_better else (above, below)
    summary = (a.mean, b.mean, difference, a.count, wins, losses, a.count - wins - losses)

    covariance, images = image_covariance([a, b])
    if images < MIN_IMAGES:
        return Difference(*summary)
    variance = float(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1])
    uncertainty = Uncertainty.of(variance, images, a, b)
    if a.seeds > 1 or b.seeds > 1:
        reach = uncertainty.times_quantile(0.975)
        interval = (difference - reach, difference + reach)
        detectable = reach + uncertainty.times_quantile(0.8)
        return Difference(*summary, interval, uncertainty.p_value(difference), None, detectable)

    (sums_a, counts), (sums_b, _) = a.per_image(), b.per_image()
    sums = sums_a - sums_b
    # Resampling one fixed orientation makes B against A the exact mirror of A against B.
    sign = -1.0 if (sums.sum(), (np.sort(sums) ** 3).sum()) < (0, 0) else 1.0
    away = bootstrap.deviations(sign * sums, counts, resampling.resamples, resampling.seed)
    away *= sign * a.point_value
    extreme = int((np.abs(away) >= abs(difference)).sum())
    low, high = bootstrap.middle_95(away)
    detectable = uncertainty.error * (bootstrap.Z_95 + _Z_80_PERCENT_POWER)
    p_value = (extreme + 1) / (resampling.resamples + 1)
    interval = (difference + low, difference + high)
    return Difference(*summary, interval, p_value, None, detectable * bootstrap.widening(images))


def group_gap(
    scores: ItemScores, in_first: NDArray[np.bool_], strata: NDArray[np.integer[Any]]
) -> tuple[float, Interval | None] | None:
    """The mean of one group of items minus that of the rest, taken within each stratum.

    It is a regression on the group with a level per stratum, and a cluster-robust t interval.
    """
    sizes = np.maximum(np.bincount(strata), 1)

    def centred(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values - (np.bincount(strata, values) / sizes)[strata])

    group = centred(in_first)
    if not (weight := float(group @ group)):
        return None
    by_seed = scores.values @ group * scores.factor / weight
    gap = float(by_seed.mean())
    images = min(len(np.unique(scores.images[side])) for side in (group > 0, group < 0))
    if images < MIN_IMAGES:
        return gap, None
    residuals = centred(scores.values.mean(axis=0) * scores.factor) - gap * group
    sums = np.bincount(scores.images, group * residuals) / weight
    seeds = ItemScores(by_seed[:, None], np.zeros(1, int), factor=1)
    variance = float(sums @ sums) * images / (images - 1)
    reach = Uncertainty.of(variance, images, seeds).times_quantile(0.975)
    return gap, (gap - reach, gap + reach)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(stepped, 1.0)
    return list(adjusted.tolist())
