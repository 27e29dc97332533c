"""One model's predictions: as a layout finds them in a file, and lined up with a benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqabench.answers.humans import Answers
from vqabench.io.columns import Column, Floats, Ints, Mask
from vqabench.io.records import Records


@dataclass(frozen=True)
class BenchmarkRecord:
    """How to find a benchmark again, and the digest that shows it to be the same one."""

    location: str
    digest: str
    questions: str | None = None
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Run:
    """A file's records, and the name of the column that plays each part."""

    records: Records
    _: KW_ONLY
    prediction: str
    id: str | None = None
    image: str | None = None
    question: str | None = None
    references: str | None = None
    confidence: str | None = None

    # Other columns that could be the prediction. The benchmark's references settle which is.
    rivals: Sequence[str] = ()
    # Columns whose names say nothing. They are descriptions unless they hold right answers.
    unknown: Sequence[str] = ()
    # The ids are positions in the benchmark's file, which count only if the questions agree.
    by_position: bool = False
    layout: str = ""
    family: str | None = None  # None stands for answers in words
    # For a file that answers the same items under several tasks: each task's prediction column.
    columns_by_task: Mapping[str, str] = field(default_factory=dict)
    task_options: Mapping[str, Any] = field(default_factory=dict)  # those that the layout fixes
    # For a run that says what it was made for: the benchmark, and the ids if it was only a part.
    recorded: BenchmarkRecord | None = None
    asked: Sequence[Any] | None = None
    method: str | None = None  # what made it; only runs of one method can be seeds

    @property
    def source(self) -> str:
        return self.records.source


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a run gave for each item."""

    values: NDArray[Any]  # one row per item; for answers in words, codes into `labels`
    labels: list[str]
    answered: Mask
    unread: Mask | None = None  # answered, but with nothing that can be read as an answer
    confidence: Floats | None = None
    as_written: "Outputs | None" = None  # before extraction, if that changed anything

    @classmethod
    def of_text(cls, answers: Column) -> "Outputs":
        return cls(answers.codes, answers.labels, np.ones(len(answers), bool))

    def take(self, rows: Ints) -> "Outputs":
        return Outputs(
            self.values[rows],
            self.labels,
            self.answered[rows],
            None if self.unread is None else self.unread[rows],
            None if self.confidence is None else self.confidence[rows],
            self.as_written and self.as_written.take(rows),
        )

    def only(self, answered: Mask) -> "Outputs":
        return replace(self, answered=answered)

    def text(self) -> Column:
        """The answers after extraction; blank where there is none."""
        if self.answered.all():
            return Column(self.values, self.labels)
        labels = self.labels if "" in self.labels else [*self.labels, ""]
        return Column(np.where(self.answered, self.values, labels.index("")), labels)

    @property
    def replies(self) -> Column:
        """The answers as they were written."""
        return (self.as_written or self).text()

    @cached_property
    def answers(self) -> Answers:
        """`text`, with its normalized forms kept for every protocol and metric that asks."""
        return Answers(self.text())

    @property
    def unread_count(self) -> int:
        return 0 if self.unread is None else int((self.unread & self.answered).sum())
