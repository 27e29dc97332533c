"""Pair a run's predictions with a benchmark's items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqabench.core.annotations import Annotations
from vqabench.core.run import Run
from vqabench.errors import MatchError, shorten
from vqabench.io.columns import Column, Ints, Mask, image_key, index_of, locate, look_up

# Question text may lie in a second file, which is read only if the join needs it.
QuestionText = Callable[[], Column | None]


@dataclass(frozen=True)
class Outputs:
    """A run's outputs, one row for each item of a benchmark."""

    values: NDArray[Any]
    labels: list[str]
    answered: Mask
    ignored: int

    def take(self, rows: Ints) -> "Outputs":
        return Outputs(self.values[rows], self.labels, self.answered[rows], self.ignored)

    def text(self) -> Column:
        """The answers of a VQA run, blank where there is none."""
        return Column(np.where(self.answered, self.values, len(self.labels)), [*self.labels, ""])


def match(run: Run, items: Annotations, name: str, questions: QuestionText) -> Outputs:
    rows = _rows_of(run, items, name, questions)
    records = np.flatnonzero(rows >= 0)
    if not len(records):
        raise MatchError(
            f"{run.source} and {name} have no id in common: the run has {run.keys[0]} and the "
            f"benchmark has {items.ids[0]}. Check that -b names the right split."
        )
    rows = rows[records]
    record_of_item = np.full(len(items.ids), -1)
    record_of_item[rows] = records
    answered = record_of_item >= 0
    if answered.sum() < len(records):
        differs = run.outputs[records] != run.outputs[record_of_item[rows]]
        if len(conflicts := np.flatnonzero(differs.reshape(len(records), -1).any(axis=1))):
            raise MatchError(
                f"{run.source} repeats the id {items.ids[rows[conflicts[0]]]} with different "
                "answers. Keep one prediction for each."
            )
    return Outputs(run.outputs[record_of_item], run.labels, answered, len(run.keys) - len(records))


def _rows_of(run: Run, items: Annotations, name: str, questions: QuestionText) -> Ints:
    if run.keyed_by == "position":
        rows = locate(run.keys, items.arrays.get("file_position", np.arange(len(items.ids))))
        if run.references is None or run.references is not items:
            _check_questions(run, rows, name, questions(), required=True)
            return rows
    rows = locate(run.keys, items.ids)
    if run.keyed_by == "index":
        _check_questions(run, rows, name, questions(), required=False)
    images = items.columns.get("image_id")
    # LLaVA's TextVQA answers carry the image id in `question_id`.
    may_be_images = run.keyed_by == "image" or (run.prompts is not None and (rows < 0).all())
    if images is None or not may_be_images:
        return rows
    by_image = _rows_by_image(run, images, name, questions)
    return by_image if (by_image >= 0).any() else rows


def _rows_by_image(run: Run, images: Column, name: str, questions: QuestionText) -> Ints:
    known = images.map(image_key).tolist()
    wanted = [image_key(str(key)) for key in run.keys.tolist()]
    rows = look_up(index := index_of(known), wanted)
    if len(index) == len(known) or (rows < 0).all():
        return rows
    if run.prompts is None or (text := questions()) is None:
        remedy = "Add a question_id column" if run.prompts is None else "Give --questions FILE"
        raise MatchError(
            f"{run.source} names images, and {name} has several questions for an image. "
            f"{remedy}, so that they can be told apart."
        )

    def pairs(keys: list[str], prompts: Column) -> list[str]:
        lines = prompts.map(_first_line).tolist()
        return [f"{key}\n{line}" for key, line in zip(keys, lines, strict=True)]

    return look_up(index_of(pairs(known, text)), pairs(wanted, run.prompts))


def _first_line(prompt: str) -> str:
    return _comparable(prompt.replace("<image>", "").strip().partition("\n")[0])


def _comparable(text: str) -> str:
    return " ".join(text.lower().split())


def _check_questions(run: Run, rows: Ints, name: str, text: Column | None, required: bool) -> None:
    if run.prompts is None or text is None:
        if required:
            remedy = "Log the prompts too" if run.prompts is None else "Give --questions FILE"
            raise MatchError(
                f"{run.source} has row positions in place of ids, and these are trusted only "
                f"if the question text agrees with {name}. {remedy}."
            )
        return
    asked, expected = run.prompts.map(_comparable).tolist(), text.map(_comparable).tolist()
    for record, row in enumerate(rows.tolist()):
        if row >= 0 and expected[row] not in asked[record]:
            raise MatchError(
                f"{run.source} does not line up with {name}: at {run.keys[record]} it asks "
                f"{shorten(run.prompts[record])}, and the benchmark asks {shorten(text[row])}. "
                "Add a question_id column, or use the annotations that the run was made from."
            )
