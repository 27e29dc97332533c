"""Multiple-choice questions. Truth and answers are both the letter of an option."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vqabench.answers.extraction.choices import chosen_option
from vqabench.answers.extraction.marks import marked_answer
from vqabench.answers.extractors import LETTERS, extract_in_context
from vqabench.core.annotations import Annotations
from vqabench.core.run import Outputs
from vqabench.core.task import Breakdown, Source
from vqabench.errors import MatchError, a_few, counted
from vqabench.io.columns import Column, Ints, Mask, TextLists, locate
from vqabench.tasks import options, references
from vqabench.tasks.vqa import VqaTask, with_instruction

# A question's copies with rotated options have its id plus a multiple of this.
ROTATION_STEP = 1_000_000


class Choice(VqaTask):
    name = "choice"
    shows_categories = True
    answers_are_letters = True
    instruction = "\nAnswer with the option's letter from the given choices directly."

    @classmethod
    def read(cls, source: Source) -> Annotations:
        records = source.records
        column = source.references or records.find(*options.INDEX_COLUMNS)
        return cls.read_from(source, column or references.reference_column(records))

    @classmethod
    def fits(cls, annotations: Annotations) -> bool:
        if "answers" in annotations.texts:
            return "letters" in annotations.texts
        offered = annotations.lists.get("options")
        return offered is not None and any(offered.flat.labels)

    @property
    def offered(self) -> TextLists:
        return self.annotations.lists["options"]

    @cached_property
    def is_rotated(self) -> bool:
        """Whether questions come again under higher ids, with the same options in another order."""
        ids = self.annotations.ids
        if ids.dtype == object or not len(copies := np.flatnonzero(ids >= ROTATION_STEP)[:100]):
            return False
        firsts = locate(ids[copies] % ROTATION_STEP, ids)
        pairs = zip(copies.tolist(), firsts.tolist(), strict=True)
        same = [
            first >= 0 and set(self.offered[a]) == set(self.offered[first]) for a, first in pairs
        ]
        return 2 * sum(same) > len(same)

    def default_metric(self) -> str:
        return "circular" if self.is_rotated else "choice"

    def breakdowns(self) -> list[Breakdown]:
        return []

    def caveats(self) -> list[str]:
        truth = self.annotations.texts["letters"]
        odd = [rows for label, rows in truth.groups().items() if len(label) > 1]
        count = sum(any(self.offered[row]) for rows in odd for row in rows.tolist())
        if not count:
            return []
        return [
            f"The truth of {counted(count, 'question')} is no letter, so no choice is right there."
        ]

    def extract_by_task(self, replies: Column, rows: Ints) -> tuple[Column, Mask]:
        offered = self.offered.take(rows)
        if self._are_indices(replies):
            replies = replies.map(lambda text: LETTERS[int(text)] if text else "")
        return extract_in_context(replies, None, offered, _chosen_letter)

    def _are_numbers(self, replies: Column) -> bool:
        """Small whole numbers throughout, where the options are mostly not."""
        if not all(text.isdecimal() and len(text) < 3 for text in replies.labels if text):
            return False
        offered = self.offered.flat
        numeric = np.array([not text or text[0].isdigit() for text in offered.labels])
        return any(replies.labels) and bool(numeric[offered.codes].mean() < 0.9)

    def _are_indices(self, replies: Column) -> bool:
        if not self._are_numbers(replies):
            return False
        numbers = [int(text) for text in replies.labels if text]
        return min(numbers) == 0 and max(numbers) < self.offered.counts.max()

    def check_outputs(self, outputs: Outputs, source: str) -> None:
        replies = Column(outputs.values, outputs.labels)
        if not self._are_numbers(replies):
            return
        are_flags = set(replies.labels) <= {"0", "1", ""} and self.offered.counts.min() > 2
        if are_flags or not self._are_indices(replies):
            raise MatchError(
                f"{source} holds numbers ({a_few(sorted(filter(None, replies.labels)))}), which "
                "may be scores, or options counted from 0 or from 1. Give each option's letter or "
                "its text."
            )

    def prompts(self, instruction: str | None) -> Column:
        ending = self.instruction if instruction is None else instruction
        hints = self.column("hint")
        prompts = []
        for row, (question, offered) in enumerate(
            zip(self.questions().tolist(), self.offered, strict=True)
        ):
            lines = [hints[row]] if hints and hints[row] else []
            lines.append(question)
            if not options.options_in_prompt(question):
                lines += [f"{letter}. {text}" for letter, text in _lettered(offered)]
            prompts.append(with_instruction("\n".join(lines), ending))
        return Column.of(prompts)

    def describe_truth(self, row: int) -> list[tuple[str, str]]:
        offered = [(f"Option {letter}", text) for letter, text in _lettered(self.offered[row])]
        return offered + super().describe_truth(row)


def _lettered(offered: Sequence[str]) -> list[tuple[str, str]]:
    return [(letter, text) for letter, text in zip(LETTERS, offered, strict=False) if text]


def _chosen_letter(reply: str, question: str, offered: Sequence[str]) -> str | None:
    if not any(offered):  # an open question among the others
        return marked_answer(reply)
    chosen = chosen_option(reply, offered)
    return None if chosen is None else LETTERS[chosen]
