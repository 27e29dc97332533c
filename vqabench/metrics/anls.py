"""Average normalized Levenshtein similarity, of DocVQA, InfographicVQA and ST-VQA."""

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from vqabench.io.columns import Column, Floats, Ints
from vqabench.metrics.text import BestReference

THRESHOLD = 0.5


class Anls(BestReference):
    label = "ANLS"
    definition = "ANLS credits an answer by how few letters it differs from the nearest true one."
    rule = (
        "ANLS is 1 minus the edit distance over the longer length, in lower case. The best "
        "reference counts, and below 0.5 it is 0."
    )

    def similarity(self, answers: Column, references: Column) -> Floats:
        answers, references = answers.map(_collapsed), references.map(_collapsed)
        longer = np.maximum(np.maximum(_lengths(answers), _lengths(references)), 1)
        # The distance is at least the difference in length, which rules out every long reply.
        distances = np.abs(_lengths(answers) - _lengths(references))
        near = np.flatnonzero(distances <= (1 - THRESHOLD) * longer)
        pairs = answers.take(near).tolist(), references.take(near).tolist()
        distances[near] = cpdist(*pairs, scorer=Levenshtein.distance, dtype=np.int32)
        similarity = 1 - distances / longer
        return np.where(similarity >= THRESHOLD, similarity, 0.0)


def _collapsed(text: str) -> str:
    return " ".join(text.lower().split())


def _lengths(texts: Column) -> Ints:
    return np.fromiter(map(len, texts.labels), np.int64)[texts.codes]
