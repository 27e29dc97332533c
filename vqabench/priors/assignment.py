"""Send groups of questions to train or test, so that train covers the test set's concepts."""

from dataclasses import dataclass

import numpy as np

from vqabench.io.columns import Column, Floats, Ints, Mask

WANTED_COVERAGE = 0.95
MOST_IMBALANCE = 0.05  # between an answer type's share of test and its share of the pool
_MOST_LOST = 0.04  # of the test set's word occurrences
_OVERSHOOT = 0.02  # of the test set, by which one answer type may pass its quota
_FEWEST_WALKS, _GROUPS_WALKED = 4, 20_000  # few groups are hard to balance, and quick to walk
_ASSIGNED = -(2**30)


@dataclass(frozen=True)
class Groups:
    """The questions that share a question type and an answer."""

    concepts: list[list[str]]
    sizes: Ints  # a row for each group, and a column for each answer type

    def shares(self, chosen: Mask) -> Floats:
        """Each answer type's share of the chosen groups' questions."""
        counts: Ints = self.sizes[chosen].sum(axis=0)
        shares: Floats = counts / counts.sum()
        return shares

    def imbalance(self, in_test: Mask) -> float:
        return float(np.abs(self.shares(in_test) - self.shares(np.ones_like(in_test))).max())

    def coverage(self, in_test: Mask) -> float:
        """The share of the test questions' concepts that train has, counted per occurrence."""
        known = {word for group in np.flatnonzero(~in_test) for word in self.concepts[group]}
        tested = [self.concepts[group] for group in np.flatnonzero(in_test)]
        sizes = self.sizes[in_test].sum(axis=1)
        found = sizes @ [len(known.intersection(words)) for words in tested]
        return float(found / max(1, sizes @ [len(words) for words in tested]))


def assign_to_test(groups: Groups, share: float, seed: int) -> Mask:
    """The first seeded walk that keeps the balance and the coverage, or else the nearest to it."""
    rng, tried = np.random.default_rng(seed), []
    for _ in range(max(_FEWEST_WALKS, _GROUPS_WALKED // max(100, len(groups.sizes)))):
        in_test = _Walk(groups, rng.permutation(len(groups.sizes)), share).fill_test()
        shortfall = max(0, groups.imbalance(in_test) - MOST_IMBALANCE)
        shortfall += max(0, WANTED_COVERAGE - groups.coverage(in_test))
        if not shortfall:
            return in_test
        tried.append((shortfall, in_test))
    return min(tried, key=lambda attempt: attempt[0])[1]


class _Walk:
    """In the given order: one group to test, then the best cover of its words to train."""

    def __init__(self, groups: Groups, order: Ints, share: float) -> None:
        self.order = order
        concepts = [groups.concepts[group] for group in order.tolist()]
        words = Column.of(word for own in concepts for word in own)
        lengths = np.array(list(map(len, concepts)))
        owners = np.repeat(np.arange(len(order)), lengths)
        self.words_of = np.split(words.codes, np.cumsum(lengths)[:-1])
        self.groups_with = [owners[rows] for rows in words.groups().values()]

        self.sizes = groups.sizes[order]
        self.room = share * self.sizes.sum(axis=0)  # what test still lacks of each answer type
        self.overshoot = _OVERSHOOT * self.room.sum()
        self.in_test = np.zeros(len(order), bool)
        self.covers = np.zeros(len(order), np.int32)  # of the lacking words; negative once assigned
        self.in_train = np.zeros(len(words.labels), bool)
        self.is_lacking = np.zeros(len(words.labels), bool)
        # For each word: the groups that could still give it to train, and its uses in test.
        self.sources = np.array(list(map(len, self.groups_with)))
        self.uses = np.zeros(len(words.labels), np.int64)
        self.all_uses = self.lost_uses = 0

    def fill_test(self) -> Mask:
        totals = self.sizes.sum(axis=1).tolist()
        main_types = self.sizes.argmax(axis=1).tolist()
        # A later pass only makes up what the one before could not fill.
        for keeps_coverage, keeps_quota in ((True, True), (False, True), (False, False)):
            for group, (size, answer_type) in enumerate(zip(totals, main_types, strict=True)):
                room = self.room[answer_type]
                if room <= 0 or self.covers[group] < 0:
                    continue
                if size - room > (self.overshoot if keeps_quota else room):
                    continue
                if keeps_coverage and not self._can_spare(group, size):
                    continue
                self._send_to_test(group, size)
                self._cover_lacking_words()
            if self.room.max() <= self.overshoot and abs(self.room.sum()) <= self.overshoot:
                break
        if not self.in_test.any():
            self.in_test[np.argmin(totals)] = True
        chosen: Mask = self.in_test[np.argsort(self.order)]
        return chosen

    def _lost_with(self, group: int, size: int) -> int:
        """The uses in test of the words that only this group could have given to train."""
        words = self.words_of[group]
        return int((self.uses[words] + size)[self.sources[words] == 1].sum())

    def _can_spare(self, group: int, size: int) -> bool:
        uses = self.all_uses + size * len(self.words_of[group])
        return self.lost_uses + self._lost_with(group, size) <= _MOST_LOST * uses

    def _send_to_test(self, group: int, size: int) -> None:
        words = self.words_of[group]
        self.lost_uses += self._lost_with(group, size)
        self.all_uses += size * len(words)
        self.uses[words] += size
        self.sources[words] -= 1
        self.room -= self.sizes[group]
        self.in_test[group], self.covers[group] = True, _ASSIGNED
        for word in words[~self.in_train[words] & ~self.is_lacking[words]].tolist():
            self.is_lacking[word] = True
            self.covers[self.groups_with[word]] += 1

    def _cover_lacking_words(self) -> None:
        best = int(self.covers.argmax())
        if self.covers[best] <= 0:
            return
        words = self.words_of[best]
        for word in words[self.is_lacking[words]].tolist():
            self.covers[self.groups_with[word]] -= 1
        self.covers[best], self.in_train[words], self.is_lacking[words] = _ASSIGNED, True, False
