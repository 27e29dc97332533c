"""A benchmark's human answers, and the matching of predictions against them."""

from functools import cached_property, partial
from itertools import compress
from operator import not_

import numpy as np

from vqabench import limits
from vqabench.answers import normalize
from vqabench.answers.protocols import PROTOCOLS, Normalizer, Rule
from vqabench.io.columns import Column, Floats, Ints, Mask, index_of, look_up, ragged_positions

FORMULAS = ("leave-one-out", "plain")  # of VQA accuracy
NO_RULE = -1
# These agree with `full` on an answer of only letters, digits and spaces, which most are.
_LIKE_FULL = (normalize.standard, normalize.mmf)
_SENTENCES_FROM = 10  # characters of distinct predictions per question
_BLOCK = 4_096  # questions, whose answers then stay in the processor's cache


def credit(matches: Ints, humans: Ints, formula: str) -> Floats:
    """The accuracy, from 0 to 1, of an answer that `matches` of `humans` people gave."""
    plain: Floats = np.minimum(matches / np.minimum(humans, 3), 1.0)
    if formula == "plain":
        return plain
    # Dropping one of the matching humans leaves one match fewer; dropping another changes nothing.
    kept = matches * np.minimum(matches - 1, 3) + (humans - matches) * np.minimum(matches, 3)
    return np.where(humans < 4, plain, kept / (3 * humans))


class Answers:
    """A column of answers, each distinct one normalized once and only when asked."""

    def __init__(self, raw: Column, tables: dict[Normalizer, Column] | None = None) -> None:
        self.raw = raw
        self._tables = {} if tables is None else tables
        self._indexes: dict[int, dict[str, int]] = {}
        self._twins: dict[Answers, tuple[Ints, Answers]] = {}

    def take(self, rows: Ints) -> "Answers":
        taken = self.raw.take(rows)
        if 20 * len(taken) < len(taken.labels):  # cheaper to start afresh on the few in use
            return Answers(taken.sorted())
        answers = Answers(taken, self._tables)
        answers._indexes = self._indexes
        return answers

    def forms(self, normalizer: Normalizer) -> list[str]:
        """What the normalizer makes of each distinct answer."""
        if normalizer in self._tables:
            return self._tables[normalizer].tolist()
        if normalizer is normalize.full:
            return self._full_forms
        if normalizer not in _LIKE_FULL:
            return list(map(normalizer, self.raw.labels))
        forms = self.forms(normalize.full).copy()
        for place in self._with_other_characters:
            forms[place] = normalizer(self.raw.labels[place])
        return forms

    def table(self, normalizer: Normalizer) -> Column:
        """The `forms` as a column, in which equal ones share a code."""
        if normalizer not in self._tables:
            self._tables[normalizer] = Column.of(self.forms(normalizer))
        return self._tables[normalizer]

    def index(self, normalizer: Normalizer) -> dict[str, int]:
        """From each form to its code in `table`."""
        labels = self.table(normalizer).labels
        if id(labels) not in self._indexes:  # tables may share their labels
            self._indexes[id(labels)] = index_of(labels)
        return self._indexes[id(labels)]

    def twins_in(self, others: "Answers") -> tuple[Ints, "Answers"]:
        """Each distinct answer's place among those of `others` or -1, and the ones with none."""
        if others not in self._twins:
            twins = look_up(others.index(normalize.untouched), self.raw.labels)
            twins[twins >= len(others.raw.labels)] = -1
            new = list(compress(self.raw.labels, (twins < 0).tolist()))
            self._twins[others] = twins, Answers(Column(np.arange(len(new)), new))
        return self._twins[others]

    @cached_property
    def _full_forms(self) -> list[str]:
        return list(map(normalize.full, self.raw.labels))

    @cached_property
    def _with_other_characters(self) -> list[int]:
        return [
            place
            for place, text in enumerate(self.raw.labels)
            if not (text.isascii() and text.replace(" ", "").isalnum())
        ]

    @cached_property
    def standard(self) -> Column:
        """Each answer in its `standard_form`."""
        pairs = zip(self.forms(normalize.standard), self.raw.labels, strict=True)
        forms = Column.of(form or normalize.standard_form(text) for form, text in pairs)
        return forms.take(self.raw.codes)

    @cached_property
    def are_sentences(self) -> bool:
        return sum(map(len, self.raw.labels)) >= _SENTENCES_FROM * len(self.raw)

    @cached_property
    def fewest_words(self) -> Ints:
        return np.fromiter(map(normalize.fewest_words, self.raw.labels), np.int32)[self.raw.codes]


class HumanAnswers:
    """`counts[i]` answers for question i, laid out flat."""

    def __init__(self, answers: Answers, counts: Ints) -> None:
        self.answers, self.counts = answers, counts
        self.starts = np.cumsum(counts) - counts
        self._are_even = counts.min() == counts.max() < 256  # then a count fits in a byte

    def of_question(self, row: int) -> list[str]:
        raw, start = self.answers.raw, self.starts[row]
        return [raw.labels[code] for code in raw.codes[start : start + self.counts[row]].tolist()]

    def take(self, rows: Ints) -> "HumanAnswers":
        if len(rows) == len(self.counts) and (np.diff(rows) == 1).all():
            return self
        answers = self.answers.take(ragged_positions(self.counts, rows))
        return HumanAnswers(answers, self.counts[rows])

    def matches(self, predictions: Answers, protocol: str) -> Ints:
        """For each question, how many humans gave the prediction."""
        if not predictions.are_sentences or any(rule.drops_words for rule in PROTOCOLS[protocol]):
            return self.judge(predictions, protocol)[0]
        # Normalizing is most of the work, and a sentence longer than every answer matches none.
        matches = np.zeros(len(self.counts), np.int32)
        if len(rows := np.flatnonzero(predictions.fewest_words <= self._most_words)):
            short_enough = Answers(predictions.raw.take(rows).sorted())
            matches[rows] = self.take(rows).judge(short_enough, protocol)[0]
        return matches

    @cached_property
    def _most_words(self) -> Ints:
        raw = self.answers.raw
        words = np.fromiter(map(normalize.most_words, raw.labels), np.int32)[raw.codes]
        return np.maximum.reduceat(words, self.starts)

    def judge(self, predictions: Answers, protocol: str) -> tuple[Ints, Ints]:
        """For each question, how many humans gave the prediction, and which rule judged that."""
        matches = np.zeros(len(self.counts), np.int32)
        judged_by = np.full(len(self.counts), NO_RULE, np.int8)
        humans, rows = self, np.arange(len(self.counts))
        for position, rule in enumerate(PROTOCOLS[protocol]):
            wanted, is_empty = humans._find(predictions, rule)
            applies = judged_by[rows] == NO_RULE
            if rule.only_if_not_empty:
                applies &= ~is_empty
            if applies.any():
                forms = humans.answers.table(rule.humans).codes
                if rule.only_if_unanimous:
                    firsts = forms[humans.answers.raw.codes[humans.starts]]
                    applies &= humans._count_equal(forms, firsts) == humans.counts
                    agreeing = humans.counts * (firsts == wanted)
                else:
                    agreeing = humans._count_equal(forms, wanted)
                matches[rows] += agreeing * applies
                judged_by[rows[applies]] = position
            if not len(left := np.flatnonzero(judged_by[rows] == NO_RULE)):
                break
            if 4 * len(left) < len(rows):
                humans, rows, predictions = humans.take(left), rows[left], predictions.take(left)
        return matches, judged_by

    def _find(self, predictions: Answers, rule: Rule) -> tuple[Ints, Mask]:
        """Each prediction's form as a code of the humans' forms or -1, and whether it is empty."""
        index = self.answers.index(rule.humans)
        twins, new = np.full(len(predictions.raw.labels), -1), predictions
        if rule.prediction is rule.humans:  # then what a human wrote too is normalized already
            twins, new = predictions.twins_in(self.answers)
        codes = self.answers.table(rule.humans).codes[twins]
        is_empty = codes == index.get("", -1)
        forms = new.forms(rule.prediction)
        codes[twins < 0] = look_up(index, forms)
        is_empty[twins < 0] = np.fromiter(map(not_, forms), bool)
        return codes[predictions.raw.codes], is_empty[predictions.raw.codes]

    def _count_equal(self, forms: Ints, wanted: Ints) -> Ints:
        """How many of each question's answers have the wanted form. `forms` is a `table`'s."""
        codes = self.answers.raw.codes
        if not self._are_even:
            equal: Mask = forms[codes] == np.repeat(wanted, self.counts)
            return np.add.reduceat(equal, self.starts, dtype=np.int16)
        counts, rows = np.empty(len(wanted), np.uint8), codes.reshape(len(wanted), -1)
        for start in range(0, len(wanted), _BLOCK):
            block = slice(start, start + _BLOCK)
            equal = forms.take(rows[block]) == wanted[block, None]
            counts[block] = np.einsum("ij->i", equal.view(np.uint8))  # far faster than `sum`
        return counts

    def credit(self, matches: Ints, formula: str) -> Floats:
        if self._are_even:
            return credit(np.arange(self.counts[0] + 1), self.counts[:1], formula).take(matches)
        return credit(matches, self.counts, formula)

    def tally(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Each distinct pair of question and standard form, with its votes and first position."""
        blocks = np.array_split(np.arange(len(self.counts)), 1 + len(self.counts) // _BLOCK)
        rows, codes, votes, places = zip(*map(self._tally, blocks), strict=True)
        join = partial(np.concatenate, dtype=np.int32)
        return join(rows), join(codes), join(votes), join(places)

    def _tally(self, block: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        forms, stride, counts = self.answers.standard, limits.HUMAN_ANSWERS, self.counts[block]
        # One sorted key per human answer: its question, then its form, then its position.
        positions = self.starts[block[0]] + np.arange(counts.sum())
        keys = np.repeat(block * (len(forms.labels) * stride) - self.starts[block], counts)
        keys += positions + forms.codes[positions] * np.int64(stride)
        keys.sort()
        firsts = np.flatnonzero(np.diff(keys // stride, prepend=-1))
        pairs, places = np.divmod(keys[firsts], stride)
        rows, codes = np.divmod(pairs, len(forms.labels))
        return rows, codes, np.diff(firsts, append=len(keys)), places

    @cached_property
    def most_common(self) -> Column:
        """Each question's commonest standard form; of equals, the one listed first."""
        rows, codes, votes, places = self.tally()
        merit = votes * limits.HUMAN_ANSWERS - places
        best = np.maximum.reduceat(merit, np.flatnonzero(np.diff(rows, prepend=-1)))
        return Column(codes[merit == best[rows]], self.answers.standard.labels)

    def agreement(self) -> Floats:
        """Each question's mean accuracy of one human against the others."""
        rows, _, votes, _ = self.tally()
        others = np.maximum(self.counts[rows] - 1, 1)
        return np.bincount(rows, votes * credit(votes - 1, others, "plain")) / self.counts
