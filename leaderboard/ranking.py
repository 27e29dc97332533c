"""Ranks that respect noise: 1 plus the number of runs that are significantly better."""

from collections.abc import Sequence
from dataclasses import dataclass

from vqabench.evaluation.result import Result
from vqabench.stats.inference import ALPHA, holm
from vqabench.stats.t_test import pairwise_p_values


@dataclass(frozen=True)
class Pair:
    """`a` has the better score."""

    a: str
    b: str
    difference: float
    p_value: float | None
    p_adjusted: float | None

    @property
    def significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted < ALPHA


@dataclass(frozen=True)
class Row:
    result: Result
    rank: int

    @property
    def name(self) -> str:
        return self.result.name


def rank_runs(results: Sequence[Result]) -> tuple[list[Row], list[Pair]]:
    """Best first. The results must be on the same items, and have distinct names."""
    sign = 1 if results[0].headline.lower_is_better else -1
    ordered = sorted(results, key=lambda result: (sign * result.overall.value, result.name))
    p_values = pairwise_p_values([result.overall.scores for result in ordered])
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    pairs, ranks = [], [1] * len(ordered)
    for i, a in enumerate(ordered):
        for j, b in enumerate(ordered[i + 1 :], i + 1):
            difference = a.overall.value - b.overall.value
            pairs.append(
                Pair(a.name, b.name, difference, p_values.get((i, j)), adjusted.get((i, j)))
            )
            ranks[j] += pairs[-1].significant
    return list(map(Row, ordered, ranks)), pairs
