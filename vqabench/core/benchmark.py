"""A loaded benchmark: what all tasks share, from reading a run to its result."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from vqabench.catalog.run_files import find_run
from vqabench.catalog.run_info import BenchmarkRecord
from vqabench.core.annotations import Annotations
from vqabench.core.run import Run
from vqabench.errors import (
    FileError,
    MatchError,
    MissingPredictions,
    UsageError,
    a_few,
    counted,
    require_choice,
)
from vqabench.evaluation.join import Outputs, match
from vqabench.evaluation.result import Metric, Result, Settings
from vqabench.evaluation.subsets import Subset, read_subset
from vqabench.io.columns import Column, Floats, Ints, Mask, locate
from vqabench.io.reading import as_records, paused_collector, read_records
from vqabench.io.records import Records
from vqabench.layouts import recognition as layouts
from vqabench.stats.inference import SCORE_RESAMPLES, Resampling

MISSING_POLICIES = ("error", "zero", "skip")


@dataclass(frozen=True)
class Origin:
    """Where a benchmark came from, and how to read more of it."""

    name: str
    files: Sequence[Path] = ()
    record: BenchmarkRecord | None = None
    synthetic: bool = False
    images: Path | None = None
    read_questions: Callable[[], Annotations] | None = field(default=None, repr=False)
    read_records: Callable[[], Records] | None = field(default=None, repr=False)


class Benchmark(ABC):
    """Built once by `load_benchmark`, then reused for any number of runs."""

    item_noun: ClassVar[str]
    metrics: ClassVar[dict[str, Metric]]

    def __init__(self, annotations: Annotations, origin: Origin) -> None:
        self.annotations, self.origin = annotations, origin
        self.name, self.ids = origin.name, annotations.ids

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Benchmark {self.title}: {counted(len(self), self.item_noun)}>"

    @property
    def task(self) -> Self:
        return self

    @property
    def family(self) -> str:
        return self.annotations.task

    @property
    def title(self) -> str:
        return self.name + (" (synthetic)" if self.origin.synthetic else "")

    @property
    def has_truth(self) -> bool:
        """False for a test split, which can be predicted and not scored."""
        return not self.annotations.arrays.keys().isdisjoint(("truth", "answer_counts"))

    @abstractmethod
    def item_values(self, outputs: Outputs, rows: Ints, settings: Settings) -> dict[str, Floats]:
        """Each metric's value for the items at `rows`; NaN where the metric does not apply."""

    def choose(self, protocol: str | None, metric: str | None) -> tuple[str | None, str]:
        """The protocol and the metric, with the task's defaults filled in."""
        if protocol:
            raise UsageError(f"--protocol is for VQA answers, and {self.name} has none.")
        if not self.has_truth:
            raise FileError(
                f"{self.name} holds no ground truth, so it can't be scored here. "
                "Its server scores a submission; see docs/commands.md."
            )
        metric = metric or self.default_metric()
        require_choice("metric", metric, self.metrics)
        return None, metric

    def default_metric(self) -> str:
        return list(self.metrics)[-1]

    def wanted_items(self, answered: Mask) -> Mask:
        """The items that a run has to answer."""
        return np.ones(len(self), bool)

    def result(self, *parts: Any) -> Result:
        return Result(*parts)

    @cached_property
    def images(self) -> Ints:
        """A number for each item's image; without image ids, each item stands alone."""
        column = self.annotations.columns.get("image_id")
        return np.arange(len(self)) if column is None else column.codes

    @cached_property
    def _questions_file(self) -> Annotations | None:
        if self.origin.read_questions is None:
            return None
        return questions_for(self.annotations, self.origin.read_questions(), self.name)

    def column(self, name: str) -> Column | None:
        column = self.annotations.column(name)
        if column is None and self._questions_file:
            return self._questions_file.column(name)
        return column

    def questions(self) -> Column:
        if (text := self.column("question")) is None:
            raise FileError(f"This needs the question text of {self.name}. Give --questions FILE.")
        return text

    def slices(self, name: str) -> Column:
        if (column := self.column(name)) is None:
            fields = a_few(self.annotations.columns, 20) or "none"
            raise UsageError(f"{self.name} has no column {name!r} to slice by. It has: {fields}.")
        return column

    def match(self, run: Run) -> Outputs:
        if run.task != self.annotations.task:
            raise MatchError(
                f"{run.source} holds predictions for {layouts.TASK_NAMES[run.task]}, and "
                f"{self.name} is a benchmark for {layouts.TASK_NAMES[self.annotations.task]}."
            )
        return match(run, self.annotations, self.name, lambda: self.column("question"))

    def score(
        self,
        run: Any,
        *,
        protocol: str | None = None,
        metric: str | None = None,
        by: str | None = None,
        subset: Subset | None = None,
        missing: str = "error",
        resamples: int = SCORE_RESAMPLES,
        seed: int = 0,
        column: str | None = None,
        box_format: str | None = None,
        name: str | None = None,
    ) -> Result:
        """Score a dict from id to answer, a list of records, a DataFrame, a file or a folder."""
        require_choice("missing policy", missing, MISSING_POLICIES)
        settings = Settings(
            *self.choose(protocol, metric), missing, by, Resampling(resamples, seed)
        )
        if by:
            self.slices(by)
        files: list[Path] = []
        with paused_collector():
            if isinstance(run, str | os.PathLike):
                found = find_run(run)
                name, files = name or found.name, found.seeds
                self._refuse_own_annotations(files, column)
                runs = [layouts.read_run(read_records(f), column, box_format) for f in files]
            elif isinstance(run, list) and run and isinstance(run[0], Run):
                runs = run
            else:
                runs = [layouts.read_run(as_records("predictions", run), column, box_format)]
            outputs = list(map(self.match, runs))
        rows, notes = self._rows_to_score(runs, outputs, subset, missing)
        if len(rows) < len(self):
            outputs = [seed_outputs.take(rows) for seed_outputs in outputs]
        sources = [Path(each.source) for each in runs]
        return self.result(name or "run", self, settings, rows, outputs, notes, sources)

    def _refuse_own_annotations(self, files: list[Path], column: str | None) -> None:
        own = self.origin.files[:1] if self.annotations.task == "vqa" and not column else ()
        for file in files:
            if own and file.is_file() and file.samefile(own[0]):
                raise MatchError(
                    f"{file} is both the run and the benchmark. If it holds predictions beside "
                    "the human answers, leave out -b."
                )

    def _rows_to_score(
        self, runs: list[Run], outputs: list[Outputs], subset: Subset | None, missing: str
    ) -> tuple[Ints, list[str]]:
        notes = []
        if subset is None:
            wanted = self.wanted_items(np.any([each.answered for each in outputs], axis=0))
        else:
            named = locate(ids := read_subset(subset), self.ids)
            if (named < 0).all():
                raise MatchError(
                    f"The subset and {self.name} have no id in common: the subset has {ids[0]} "
                    f"and the benchmark has {self.ids[0]}."
                )
            if unknown := int((named < 0).sum()):
                notes.append(f"Ignored {counted(unknown, 'id')} of the subset, not in {self.name}.")
            wanted = np.bincount(named[named >= 0], minlength=len(self)) > 0

        total, scored = int(wanted.sum()), wanted.copy()
        for run, each in zip(runs, outputs, strict=True):
            if each.ignored:
                extra = counted(each.ignored, "prediction")
                notes.append(f"{run.source}: ignored {extra} for other {self.item_noun}s.")
            if not len(absent := np.flatnonzero(wanted & ~each.answered)):
                continue
            gap = (
                f"{run.source} has no prediction for {len(absent):,} of {total:,} {self.item_noun}s"
            )
            if missing == "error":
                raise MissingPredictions(
                    f"{gap} in {self.name} ({a_few(self.ids[absent])}). Use --missing zero to "
                    "count them as wrong, or --missing skip to leave them out.",
                    answered=total - len(absent),
                )
            notes.append(
                f"{gap}; they {'count as wrong' if missing == 'zero' else 'are left out'}."
            )
            scored[absent] = scored[absent] & (missing == "zero")
        if not scored.any():
            raise MatchError(f"No {self.item_noun} is left to score. {notes[-1]}")
        return np.flatnonzero(scored), notes


def questions_for(annotations: Annotations, questions: Annotations, name: str) -> Annotations:
    """A questions file's columns, in the order of the annotations."""
    rows = locate(annotations.ids, questions.ids)
    if len(absent := annotations.ids[rows < 0]):
        raise MatchError(
            f"The questions file lacks {counted(len(absent), 'question')} of {name} "
            f"({a_few(absent)}). Give the one for this split with --questions."
        )
    columns = {title: column.take(rows) for title, column in questions.columns.items()}
    return Annotations("questions", annotations.ids, columns)
