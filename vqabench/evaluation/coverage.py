"""Which items are scored, and what to tell the user about those that a run lacks."""

import glob
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vqabench.core.benchmark import Benchmark
from vqabench.errors import MatchError, MissingPredictions, a_few, counted
from vqabench.evaluation.lining_up import LinedUp
from vqabench.evaluation.shards import is_named_like_a_shard, name_pattern
from vqabench.evaluation.subsets import Subset, read_subset
from vqabench.io.columns import Ints, Mask, locate

ERROR, ZERO, SKIP = MISSING_POLICIES = ("error", "zero", "skip")


def rows_to_score(
    benchmark: Benchmark, seeds: Sequence[LinedUp], subset: Subset | None, missing: str
) -> tuple[Ints, list[str]]:
    """The rows, rising, and notes on what was left out."""
    noun = benchmark.item_noun
    if subset is None and all(seed.asked == seeds[0].asked for seed in seeds):
        subset = seeds[0].asked
    notes: list[str] = []
    if subset is None:
        answered = np.any([seed.outputs.answered for seed in seeds], axis=0)
        wanted = benchmark.task.wanted_items(answered)
    else:
        wanted, notes = _in_subset(benchmark, subset)

    total, scored = int(wanted.sum()), wanted.copy()
    for seed in seeds:
        if len(seed.other_ids):
            extra = counted(len(seed.other_ids), "prediction")
            notes.append(f"{seed.source}: ignored {extra} for other {noun}s.")
        if not len(absent := np.flatnonzero(wanted & ~seed.outputs.answered)):
            continue
        gap = f"{seed.source} has no prediction for {len(absent):,} of {total:,} {noun}s"
        if missing == ERROR:
            advice = advice_on_gap(seed, len(absent), total) or (
                "Use --missing zero to count them as wrong, or --missing skip to leave them out."
            )
            message = f"{gap} in {benchmark.name} ({a_few(benchmark.ids[absent])}). {advice}"
            raise MissingPredictions(message, answered=total - len(absent))
        notes.append(f"{gap}; they {'count as wrong' if missing == ZERO else 'are left out'}.")
        if missing == SKIP:
            scored[absent] = False
    if not scored.any():
        raise MatchError(f"No {noun} is left to score. {notes[-1]}")
    return np.flatnonzero(scored), notes


def advice_on_gap(run: LinedUp, absent: int, total: int) -> str | None:
    """Where the cause may be shards or mangled ids, filling the gap would give a wrong number."""
    if len(run.files) > 1:
        return "Check that the folder holds every shard, and that each one finished."
    if is_named_like_a_shard(run.source) or (absent >= total // 2 and _has_siblings(run)):
        return "It looks like one shard of a run. Give the folder that holds them all."
    if 2 * len(run.other_ids) >= absent:
        return (
            f"It also has {counted(len(run.other_ids), 'prediction')} with other ids "
            f"({a_few(run.other_ids)}), so check the split, and that no id was changed on saving. "
            "If both are right, --missing skip scores the part that is answered."
        )
    return None


def _has_siblings(run: LinedUp) -> bool:
    if not run.files or "#" not in (pattern := name_pattern(run.source)):
        return False
    alike = Path(run.source).parent.glob(glob.escape(pattern).replace("#", "*"))
    return sum(name_pattern(str(file)) == pattern for file in alike) > 1


def _in_subset(benchmark: Benchmark, subset: Subset) -> tuple[Mask, list[str]]:
    named = locate(ids := read_subset(subset), benchmark.ids)
    if (named < 0).all():
        raise MatchError(
            f"The subset and {benchmark.name} have no id in common: the subset has {ids[0]} "
            f"and the benchmark has {benchmark.ids[0]}."
        )
    unknown = int((named < 0).sum())
    note = f"Ignored {counted(unknown, 'id')} of the subset, not in {benchmark.name}."
    return np.bincount(named[named >= 0], minlength=len(benchmark)) > 0, [note] if unknown else []
