"""Two signs of a broken run: it gives only a few answers, or answers of the wrong kind."""

import re
from dataclasses import dataclass

import numpy as np

from vqabench.answers.humans import HumanAnswers
from vqabench.errors import counted, shorten
from vqabench.io.columns import Column, Ints, Mask

COVERED_SHARE = 0.9
FEW_ANSWERS = 10
_YES_OR_NO, _NUMBER, _OTHER = 1, 2, 4
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Collapse:
    """How many distinct answers make up 90% of a run's answers, and of the true ones."""

    answers: int
    true_answers: int
    commonest: str
    commonest_percent: float

    @property
    def collapsed(self) -> bool:
        if self.answers == 1:
            return self.true_answers > 1
        return self.answers <= min(FEW_ANSWERS, self.true_answers / 4)

    @property
    def evidence(self) -> str:
        return (
            f"It answers {COVERED_SHARE:.0%} of the questions with "
            f"{counted(self.answers, 'distinct answer')}, where the truth needs "
            f"{self.true_answers:,}. Its commonest is {shorten(self.commonest)} "
            f"({self.commonest_percent:.0f}%)."
        )

    def sentence(self, name: str) -> str:
        return f"{name} has {'collapsed' if self.collapsed else 'not collapsed'}. {self.evidence}"

    def to_dict(self) -> dict[str, object]:
        return {"collapsed": self.collapsed, **vars(self)}


def collapse_of(answers: Column, truth: Column) -> Collapse:
    """`answers` are a run's, normalized, and `truth` the commonest human answers beside them."""
    counts = np.bincount(answers.codes)
    commonest = min(answers.labels[code] for code in np.flatnonzero(counts == counts.max()))
    percent = float(100 * counts.max() / len(answers))
    return Collapse(_needed(counts), _needed(np.bincount(truth.codes)), commonest, percent)


def _needed(counts: Ints) -> int:
    covered = np.cumsum(np.sort(counts)[::-1])
    return int(np.searchsorted(covered, COVERED_SHARE * covered[-1])) + 1


def kinds_of(answers: Column) -> Ints:
    """A bit for each kind that a normalized answer could be: "no parking" and "2 cats" have two."""

    def bits(answer: str) -> int:
        if answer in ("yes", "no"):
            return _YES_OR_NO
        if answer.replace(".", "", 1).isdigit():
            return _NUMBER
        kinds = _OTHER
        if answer.startswith(("yes ", "no ")):
            kinds |= _YES_OR_NO
        if _DIGIT.search(answer):
            kinds |= _NUMBER
        return kinds

    return np.fromiter(map(bits, answers.labels), np.int8)[answers.codes]


def expected_kinds(humans: HumanAnswers) -> Ints:
    """For each question, the kinds of answer that any human gave."""
    kinds: Ints = np.bitwise_or.reduceat(kinds_of(humans.answers.standard), humans.starts)
    return kinds


def is_wrong_kind(answers: Column, expected: Ints) -> Mask:
    """A blank is no answer, and so is not of the wrong kind."""
    wrong: Mask = (kinds_of(answers) & expected == 0) & (answers.codes_in([""]) < 0)
    return wrong
