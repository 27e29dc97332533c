"""A benchmark's human answers, and the matching of predictions against them."""

from functools import cached_property

import numpy as np

from vqabench import limits
from vqabench.answers.normalize import fewest_words, full, most_words
from vqabench.answers.protocols import DEFAULT_PROTOCOL, PROTOCOLS, Normalizer
from vqabench.io.columns import Column, Floats, Ints, Mask, index_of, look_up, ragged_positions

METRICS = ("leave-one-out", "plain")
NO_RULE = -1
_SENTENCES_FROM = 10  # characters of distinct answers per question


def credit(matches: Ints, humans: Ints, metric: str) -> Floats:
    """The accuracy, from 0 to 1, of an answer that `matches` of `humans` people gave."""
    plain: Floats = np.minimum(matches / np.minimum(humans, 3), 1.0)
    if metric == "plain":
        return plain
    # Dropping one of the matching humans leaves one match fewer; dropping another changes nothing.
    kept = matches * np.minimum(matches - 1, 3) + (humans - matches) * np.minimum(matches, 3)
    return np.where(humans < 4, plain, kept / (3 * humans))


def standard_form(text: str, normalized: str | None = None) -> str:
    """The form in which `standard` compares an answer: Full, unless that leaves nothing of it."""
    forms = (rule.prediction(text) for rule in PROTOCOLS[DEFAULT_PROTOCOL])
    return normalized or next(filter(None, forms), "")


class Answers:
    """A column of answers, each distinct one normalized once and only when asked."""

    def __init__(self, raw: Column, tables: dict[Normalizer, Column] | None = None) -> None:
        self.raw = raw
        self._tables = {} if tables is None else tables

    def take(self, rows: Ints) -> "Answers":
        taken = self.raw.take(rows)
        if 20 * len(taken) < len(taken.labels):  # cheaper to start afresh on the few in use
            return Answers(taken.sorted())
        return Answers(taken, self._tables)

    def table(self, normalizer: Normalizer) -> Column:
        """What the normalizer makes of each distinct answer."""
        if normalizer not in self._tables:
            self._tables[normalizer] = Column.of(map(normalizer, self.raw.labels))
        return self._tables[normalizer]

    def normalized(self, normalizer: Normalizer) -> Column:
        return self.table(normalizer).take(self.raw.codes)

    @cached_property
    def standard(self) -> Column:
        forms = Column.of(map(standard_form, self.raw.labels, self.table(full).tolist()))
        return forms.take(self.raw.codes)


class HumanAnswers:
    """`counts[i]` answers for question i, laid out flat."""

    def __init__(self, answers: Answers, counts: Ints) -> None:
        self.answers, self.counts = answers, counts
        self.starts = np.cumsum(counts) - counts
        self._repeats = counts[0] if counts.min() == counts.max() else counts  # one is faster
        self._prepared: dict[Normalizer, tuple[Ints, dict[str, int]]] = {}

    def of_question(self, row: int) -> list[str]:
        return self.answers.raw.take(self.starts[row] + np.arange(self.counts[row])).tolist()

    def take(self, rows: Ints) -> "HumanAnswers":
        """The questions at `rows`, which rise."""
        if len(rows) == len(self.counts):
            return self
        return HumanAnswers(
            self.answers.take(ragged_positions(self.counts, rows)), self.counts[rows]
        )

    def matches(self, predictions: Answers, protocol: str) -> tuple[Ints, Ints]:
        """For each question, how many humans gave the prediction, and which rule judged that."""
        matches = np.zeros(len(self.counts), np.int32)
        judged_by = np.full(len(self.counts), NO_RULE, np.int8)
        humans, rows = self, np.arange(len(self.counts))
        for position, rule in enumerate(PROTOCOLS[protocol]):
            forms = predictions.normalized(rule.prediction)
            applies = judged_by[rows] == NO_RULE
            if rule.only_if_not_empty:
                applies &= np.fromiter(map(bool, forms.labels), bool)[forms.codes]
            if applies.any():
                codes, index = humans._prepare(rule.humans)
                if rule.only_if_unanimous:
                    applies &= humans._count_equal(codes, codes[humans.starts]) == humans.counts
                wanted = look_up(index, forms.labels)[forms.codes]
                matches[rows] += humans._count_equal(codes, wanted) * applies
                judged_by[rows[applies]] = position
            if not len(left := np.flatnonzero(judged_by[rows] == NO_RULE)):
                break
            if 4 * len(left) < len(rows):
                humans, rows, predictions = humans.take(left), rows[left], predictions.take(left)
        return matches, judged_by

    def without_hopeless(self, predictions: Answers, rows: Ints) -> tuple[Answers, Mask]:
        """Blank the sentences that are too long to match, which saves normalizing them."""
        raw = predictions.raw
        if sum(map(len, raw.labels)) < _SENTENCES_FROM * len(raw):
            return predictions, np.ones(len(raw), bool)
        given = self.answers.raw
        longest = np.fromiter(map(most_words, given.labels), np.int32)[given.codes]
        fewest = np.fromiter(map(fewest_words, raw.labels), np.int32)[raw.codes]
        hopeful = fewest <= np.maximum.reduceat(longest, self.starts)[rows]
        kept = Column(np.where(hopeful, raw.codes, len(raw.labels)), [*raw.labels, ""])
        return Answers(kept.sorted()), hopeful

    def _prepare(self, normalizer: Normalizer) -> tuple[Ints, dict[str, int]]:
        if normalizer not in self._prepared:
            forms = self.answers.normalized(normalizer)
            self._prepared[normalizer] = (forms.codes, index_of(forms.labels))
        return self._prepared[normalizer]

    def _count_equal(self, codes: Ints, wanted: Ints) -> Ints:
        equal: Mask = codes == np.repeat(wanted, self._repeats)
        return np.add.reduceat(equal, self.starts, dtype=np.int16)

    def tally(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Each distinct pair of question and spoken answer, with its votes and first position."""
        spoken, stride = self.answers.standard, limits.HUMAN_ANSWERS
        rows = np.repeat(np.arange(len(self.counts)), self.counts)
        keys = (rows * len(spoken.labels) + spoken.codes) * stride
        keys = np.sort(keys + np.arange(len(rows)) - self.starts[rows])
        firsts = np.flatnonzero(np.diff(keys // stride, prepend=-1))
        pairs, places = np.divmod(keys[firsts], stride)
        rows, codes = np.divmod(pairs, len(spoken.labels))
        return rows, codes, np.diff(firsts, append=len(keys)), places

    @cached_property
    def most_common(self) -> Column:
        """Each question's commonest spoken answer; of equals, the one listed first."""
        rows, codes, votes, places = self.tally()
        merit = votes * limits.HUMAN_ANSWERS - places
        best = np.maximum.reduceat(merit, np.flatnonzero(np.diff(rows, prepend=-1)))
        return Column(codes[merit == best[rows]], self.answers.standard.labels)
