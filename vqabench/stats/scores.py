"""What every metric ends in: statistics for each item, with its image."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Interval = tuple[float, float]
# From summed statistics of shape (..., k) to the reported figure, of shape (...).
Figure = Callable[[Floats], Floats]

# Scores are summed as whole points, so that ties are exact and the order of items can't matter.
# This is 3 × lcm(1..20): every VQA accuracy with up to 20 humans is a whole number of points.
POINTS = 698_377_680
# With fewer images than this an interval would mislead.
MIN_IMAGES = 10


@dataclass(frozen=True)
class ItemScores:
    """The scores of one method, whose figure is their mean unless `figure` is given.

    A metric that is not a mean gives `statistics` and `figure`. Its `values` then only say on
    which items one method beats another.
    """

    values: Floats  # one row per training seed, one column per item
    images: NDArray[np.integer[Any]]  # items with the same number are resampled together
    factor: float = 100.0  # from a value to the unit that is reported
    _: KW_ONLY
    bounds: Interval = (0.0, 100.0)  # what the figure can be
    statistics: Floats | None = None  # seeds × items × k
    figure: Figure | None = None

    def __post_init__(self) -> None:
        if (self.statistics is None) != (self.figure is None):
            raise ValueError("Give statistics and figure together, or neither.")

    @property
    def seeds(self) -> int:
        return len(self.values)

    @property
    def count(self) -> int:
        return len(self.images)

    @property
    def is_mean(self) -> bool:
        return self.figure is None

    def take(self, items: NDArray[Any]) -> "ItemScores":
        statistics = None if self.statistics is None else self.statistics[:, items]
        return replace(
            self, values=self.values[:, items], images=self.images[items], statistics=statistics
        )

    def points(self) -> Floats:
        """Each item's own score in points, summed over the seeds."""
        points: Floats = np.rint(self.values * POINTS).sum(axis=0)
        return points

    @cached_property
    def _image_places(self) -> tuple[NDArray[np.integer[Any]], NDArray[np.integer[Any]]]:
        """The distinct images, rising, and each item's place among them."""
        if self.count and self.images.max() > 8 * self.count:  # a small slice of a large benchmark
            return np.unique(self.images, return_inverse=True)
        present = np.bincount(self.images) > 0
        return np.flatnonzero(present), (np.cumsum(present) - 1)[self.images]

    @property
    def distinct_images(self) -> NDArray[np.integer[Any]]:
        return self._image_places[0]

    @property
    def image_places(self) -> NDArray[np.integer[Any]]:
        """For each item, the row of `image_sums` that holds it."""
        return self._image_places[1]

    @property
    def image_count(self) -> int:
        return len(self.distinct_images)

    @cached_property
    def image_sums(self) -> Floats:
        """Whole numbers, seeds × images × k. For a mean, k is 2: the points and the items."""
        places, images = self.image_places, self.image_count
        if self.statistics is None:
            sums = np.empty((self.seeds, images, 2))
            sums[..., 0] = [np.bincount(places, np.rint(seed * POINTS)) for seed in self.values]
            sums[..., 1] = np.bincount(places)
            return sums
        width = self.statistics.shape[2]
        # Statistics by category are mostly zeros, so only the others are visited.
        filled = np.flatnonzero(self.statistics != 0)
        row, column = np.divmod(filled, width)
        seed, item = np.divmod(row, self.count)
        points = np.rint(self.statistics[seed, item, column].astype(float) * POINTS)
        cells = (seed * images + places[item]) * width + column
        flat = np.bincount(cells, points, minlength=self.seeds * images * width)
        return np.asarray(flat, float).reshape(self.seeds, images, width)

    def figure_of(self, sums: Floats) -> Floats:
        """The figure that rows of `image_sums` give when they are added up."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.figure is None:
                return sums[..., 0] * self.factor / (POINTS * sums[..., 1])
            return np.asarray(self.figure(sums / POINTS), float)

    @cached_property
    def totals(self) -> Floats:
        """Seeds × k."""
        totals: Floats = np.ones(self.image_count) @ self.image_sums
        return totals

    @cached_property
    def seed_means(self) -> Floats:
        """Each seed's figure."""
        return self.figure_of(self.totals)

    @property
    def mean(self) -> float:
        return float(self.seed_means.mean())

    @property
    def spread(self) -> float | None:
        """The standard deviation between seeds."""
        return float(self.seed_means.std(ddof=1)) if self.seeds > 1 else None

    @cached_property
    def influence(self) -> Floats:
        """Each image's pull on the figure. The squares add up to the cluster-robust variance."""
        images = self.image_count
        if images < 2:
            return np.zeros(images)
        if self.is_mean:
            points, counts = self.image_sums.mean(axis=0).T
            residuals = points - counts * (points.sum() / self.count)
            scale = self.factor / (POINTS * self.count) * (images / (images - 1)) ** 0.5
            return np.asarray(residuals * scale)
        # The jackknife. An image without which there is no figure says nothing about its variance.
        without = self.figure_of(self.totals[:, None] - self.image_sums).mean(axis=0)
        without = np.where(np.isfinite(without), without, self.mean)
        return np.asarray((without.mean() - without) * ((images - 1) / images) ** 0.5)


def clipped(interval: Interval, bounds: Interval) -> Interval:
    low, high = np.clip(interval, *bounds)
    return float(low), float(high)


def difference_bounds(bounds: Interval) -> Interval:
    """What the difference of two figures can be."""
    return bounds[0] - bounds[1], bounds[1] - bounds[0]
