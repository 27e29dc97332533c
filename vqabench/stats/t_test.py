"""Student's t on image-level variance plus the variance between training seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vqabench.io.columns import Floats
from vqabench.stats import student
from vqabench.stats.scores import MIN_IMAGES

# Figures closer than this differ only by rounding.
TIE = 1e-9
_SATTERTHWAITE_FROM_SEEDS = 3
_SMALLEST_P = 1e-300


class Seeded(Protocol):
    @property
    def seeds(self) -> int: ...
    @property
    def spread(self) -> float | None: ...


class Sample(Seeded, Protocol):
    """What the t-tests know of a method's figure."""

    @property
    def mean(self) -> float: ...
    @property
    def image_count(self) -> int: ...
    @property
    def influence(self) -> Floats: ...


@dataclass(frozen=True)
class Uncertainty:
    """Variances, each with its own degrees of freedom. The margin is √(Σ tᵢ² vᵢ)."""

    variances: tuple[float, ...]
    freedoms: tuple[float, ...]

    @classmethod
    def of(cls, image_variance: float, images: int, *sides: Seeded) -> "Uncertainty":
        """For one method's figure, or for the difference of two."""
        variances, freedoms = [max(0.0, image_variance)], [images - 1.0]
        seeded = [side for side in sides if side.seeds > 1]
        if not seeded:
            return cls(tuple(variances), tuple(freedoms))
        for side in sides:
            lender = side if side.seeds > 1 else seeded[0]  # one run borrows the other's spread
            variances.append((lender.spread or 0.0) ** 2 / side.seeds)
            freedoms.append(lender.seeds - 1)
        total = sum(variances)
        if min(side.seeds for side in sides) < _SATTERTHWAITE_FROM_SEEDS or total == 0:
            # Banerjee (1961): Satterthwaite's formula is too generous with so few seeds.
            return cls(tuple(variances), tuple(freedoms))
        noise = sum(part**2 / freedom for part, freedom in zip(variances, freedoms, strict=True))
        return cls((total,), (total**2 / noise,))

    @property
    def error(self) -> float:
        return float(sum(self.variances) ** 0.5)

    def margin(self, level: float = 0.05) -> float:
        """The smallest difference that is significant at this two-sided level."""
        parts = zip(self.variances, self.freedoms, strict=True)
        return math.hypot(
            *(student.quantile(freedom, level) * part**0.5 for part, freedom in parts if part)
        )

    def p_value(self, difference: float) -> float:
        """The level at which the margin equals the difference."""
        size = abs(difference)
        if size < TIE or self.error == 0:
            return float(size < TIE)
        # The level lies between those that the most and the fewest degrees of freedom would give.
        levels = [student.two_sided_p(freedom, size / self.error) for freedom in self.freedoms]
        low, high = (math.log(max(end(levels), _SMALLEST_P)) for end in (min, max))
        while high - low > 1e-7:
            middle = (low + high) / 2
            if self.margin(math.exp(middle)) <= size:
                high = middle
            else:
                low = middle
        return math.exp(high)


def difference_uncertainty(a: Sample, b: Sample) -> Uncertainty:
    gaps = a.influence - b.influence
    # Sorted, so that the order of the images can't move the last digit.
    return Uncertainty.of(float(np.sort(gaps**2).sum()), a.image_count, a, b)


def pairwise_p_values(runs: Sequence[Sample]) -> dict[tuple[int, int], float]:
    """The two-sided p-value of every pair; none if there are too few images."""
    if len(runs) < 2 or runs[0].image_count < MIN_IMAGES:
        return {}
    influences = np.array([run.influence for run in runs])
    covariance = influences @ influences.T
    p_values = {}
    for b in range(len(runs)):
        for a in range(b):
            variance = float(covariance[a, a] + covariance[b, b] - 2 * covariance[a, b])
            uncertainty = Uncertainty.of(variance, runs[0].image_count, runs[a], runs[b])
            p_values[a, b] = uncertainty.p_value(runs[a].mean - runs[b].mean)
    return p_values
