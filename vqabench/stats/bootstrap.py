"""The bootstrap over images, of summed points over summed item counts."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from vqabench.stats.scores import Floats

Z_95 = 1.959963984540054
# One binomial draw costs about as much as picking this many images one by one.
_COMMON_FROM = 32
_BLOCK_RESAMPLES = 500
_BLOCK_DRAWS = 2**19


def resampled_means(sums: Floats, counts: Floats, resamples: int, seed: int) -> Floats:
    """The statistic in each resample. It depends on the seed, not on order or on the machine.

    Images with the same sum and count are interchangeable, so one multinomial draw says how often
    each common kind is picked. Only images of rare kinds are picked one by one.
    """
    # A complex number carries an image's sum and its count through each step together.
    kinds, sizes = np.unique(sums + 1j * counts, return_counts=True)
    is_common = sizes >= _COMMON_FROM
    common, rare = kinds[is_common], np.repeat(kinds[~is_common], sizes[~is_common])
    shares = np.append(len(rare), sizes[is_common]) / len(sums)
    block = max(1, min(_BLOCK_RESAMPLES, _BLOCK_DRAWS // (len(rare) + len(common))))

    def run_block(start: int) -> Floats:
        rng = np.random.default_rng([seed, start])
        picks = rng.multinomial(len(sums), shares, min(block, resamples - start))
        totals = (picks[:, 1:] * common).sum(axis=1)
        if len(drawn := np.flatnonzero(picks[:, 0])):
            ends = np.cumsum(picks[drawn, 0])
            chosen = rare.take(rng.integers(len(rare), size=ends[-1]), mode="wrap")
            totals[drawn] += np.add.reduceat(chosen, ends - picks[drawn, 0])
        means: Floats = totals.real / totals.imag
        return means

    starts = range(0, resamples, block)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        return np.concatenate(list(threads.map(run_block, starts)))


def widening(images: int) -> float:
    """How much too narrow the bootstrap is with few images: 6% at 30, and 0.2% at 1,000."""
    # The first terms of Student's quantile in 1/freedom; scipy's import would outlast the scoring.
    z, freedom = Z_95, images - 1
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return t / z * math.sqrt(images / freedom)


def deviations(sums: Floats, counts: Floats, resamples: int, seed: int) -> Floats:
    """Each resample's distance from the observed statistic, widened for a small sample."""
    observed = sums.sum() / counts.sum()
    away: Floats = resampled_means(sums, counts, resamples, seed) - observed
    return away * widening(len(sums))


def middle_95(values: Floats) -> tuple[float, float]:
    ordered = np.sort(values)
    last = len(ordered) - 1
    low, high = np.interp([0.025 * last, 0.975 * last], np.arange(len(ordered)), ordered)
    return float(low), float(high)
