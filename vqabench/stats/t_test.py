"""Student's t on image-level variance plus the variance between training seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vqabench.stats.scores import Floats, ItemScores


def image_covariance(runs: Sequence[ItemScores]) -> tuple[Floats, int]:
    """The cluster-robust covariance of the runs' means, and the number of images."""
    residuals = []
    for run in runs:
        sums, counts = run.per_image()
        residuals.append((sums - counts * (sums.sum() / run.count)) * (run.point_value / run.count))
    matrix = np.array(residuals)
    images = matrix.shape[1]
    return matrix @ matrix.T * (images / max(1, images - 1)), images


@dataclass(frozen=True)
class Uncertainty:
    error: float
    freedom: float

    @classmethod
    def of(cls, image_variance: float, images: int, *sides: ItemScores) -> "Uncertainty":
        """For one method's mean, or for the difference of two."""
        image_variance = max(0.0, image_variance)
        seeded = [side for side in sides if side.seeds > 1]
        if not seeded:
            return cls(image_variance**0.5, images - 1)
        # A side with one run borrows the other side's spread.
        spreads = [(side if side.seeds > 1 else seeded[0]).spread or 0.0 for side in sides]
        parts = [spread**2 / side.seeds for spread, side in zip(spreads, sides, strict=True)]
        variance = image_variance + sum(parts)
        if min(side.seeds for side in sides) < 3 or variance == 0:
            # Satterthwaite's formula is too generous with so few seeds.
            return cls(variance**0.5, min(side.seeds for side in seeded) - 1)
        noise = image_variance**2 / (images - 1)
        noise += sum(part**2 / (side.seeds - 1) for part, side in zip(parts, sides, strict=True))
        return cls(variance**0.5, variance**2 / noise)

    def times_quantile(self, probability: float) -> float:
        from scipy.special import stdtrit

        return self.error * float(stdtrit(self.freedom, probability))

    def p_value(self, difference: float) -> float:
        from scipy.special import stdtr

        if abs(difference) < 1e-9 or self.error == 0:
            return float(abs(difference) < 1e-9)
        return float(2 * stdtr(self.freedom, -abs(difference) / self.error))


def pairwise_p_values(runs: Sequence[ItemScores], min_images: int) -> dict[tuple[int, int], float]:
    """The two-sided p-value of every pair; none if there are too few images."""
    covariance, images = image_covariance(runs)
    if images < min_images:
        return {}
    p_values = {}
    for b in range(len(runs)):
        for a in range(b):
            variance = float(covariance[a, a] + covariance[b, b] - 2 * covariance[a, b])
            uncertainty = Uncertainty.of(variance, images, runs[a], runs[b])
            p_values[a, b] = uncertainty.p_value(runs[a].mean - runs[b].mean)
    return p_values
