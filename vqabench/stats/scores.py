"""What every task ends in: a score per item, with its image."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

# Scores are summed as whole points, so that ties are exact and the order of items can't matter.
# This is 3 × lcm(1..20): every VQA accuracy with up to 20 humans is a whole number of points.
POINTS = 698_377_680
# With fewer images than this an interval would mislead.
MIN_IMAGES = 10


@dataclass(frozen=True)
class ItemScores:
    values: Floats  # one row per training seed, one column per item
    images: NDArray[np.integer[Any]]
    factor: float = 100.0  # from a value to the unit that is reported

    @property
    def seeds(self) -> int:
        return len(self.values)

    @property
    def count(self) -> int:
        return len(self.images)

    @property
    def point_value(self) -> float:
        """What one point, summed over the seeds, is worth in the reported unit."""
        return self.factor / (POINTS * self.seeds)

    def take(self, items: NDArray[Any]) -> "ItemScores":
        return ItemScores(self.values[:, items], self.images[items], self.factor)

    def points(self) -> Floats:
        """Each item's points, summed over the seeds."""
        points: Floats = np.rint(self.values * POINTS).sum(axis=0)
        return points

    @cached_property
    def seed_means(self) -> Floats:
        sums = np.rint(self.values * POINTS).sum(axis=1)
        means: Floats = sums * self.factor / (POINTS * self.count)
        return means

    @property
    def mean(self) -> float:
        return float(self.seed_means.mean())

    @property
    def spread(self) -> float | None:
        """The standard deviation between seeds."""
        return float(self.seed_means.std(ddof=1)) if self.seeds > 1 else None

    def per_image(self) -> tuple[Floats, Floats]:
        """The points and the number of items of each image."""
        images = self.images
        if len(images) and 8 * len(images) < images.max():  # a small slice of a large benchmark
            images = np.unique(images, return_inverse=True)[1]
        counts = np.bincount(images)
        present = counts > 0
        sums = np.asarray(np.bincount(images, self.points()), float)
        return sums[present], counts[present].astype(float)
