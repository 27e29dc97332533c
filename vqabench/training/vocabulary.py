"""Words and answers as numbers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import msgspec
import numpy as np

from vqabench.answers.normalize import split_question
from vqabench.io.columns import Column, Ints, index_of

PAD, UNKNOWN, START, END = range(4)
SPECIAL_WORDS = ("<pad>", "<unknown>", "<start>", "<end>")

Splitter = Callable[[str], list[str]]


class Vocabulary(msgspec.Struct):
    words: list[str]
    answers: list[str] = []
    question_types: list[str] = []

    def encode(self, texts: Iterable[str], limit: int, split: Splitter = split_question) -> Ints:
        """A padded row of at most `limit` words for each text, and never an empty one."""
        index = index_of(self.words) | dict.fromkeys(SPECIAL_WORDS, UNKNOWN)
        rows = [[index.get(word, UNKNOWN) for word in split(text)[:limit]] for text in texts]
        return padded([row or [UNKNOWN] for row in rows])


def padded(rows: Sequence[Sequence[int]]) -> Ints:
    lengths = np.fromiter(map(len, rows), int, len(rows))
    matrix = np.full((len(rows), lengths.max(initial=1)), PAD, np.int32)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = list(chain.from_iterable(rows))
    return matrix


def word_counts(texts: Column, split: Splitter = split_question) -> Counter[str]:
    counts: Counter[str] = Counter()
    uses = np.bincount(texts.codes, minlength=len(texts.labels)).tolist()
    for text, times in zip(texts.labels, uses, strict=True):
        for word in split(text) if times else ():
            counts[word] += times
    return counts


def commonest(counts: Counter[str], limit: int, first: Sequence[str] = ()) -> list[str]:
    """`first`, then the commonest others up to `limit` in all; ties go by the alphabet."""
    others = sorted(counts.keys() - set(first), key=lambda word: (-counts[word], word))
    return [*first, *others[: max(0, limit - len(first))]]
