"""Average normalized Levenshtein similarity, of DocVQA, InfographicVQA and ST-VQA."""

from itertools import compress

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from vqabench.io.columns import Column, Floats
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
        sides = answers.tolist(_collapsed), references.tolist(_collapsed)
        given, true = (np.fromiter(map(len, side), np.int32, len(side)) for side in sides)
        longer = np.maximum(np.maximum(given, true), 1)
        # The distance is at least the difference in length, which rules out every long reply.
        distances = np.abs(given - true)
        is_near = distances <= (1 - THRESHOLD) * longer
        pairs = (list(compress(side, is_near.tolist())) for side in sides)
        distances[is_near] = cpdist(*pairs, scorer=Levenshtein.distance, dtype=np.int32)
        similarity = 1 - distances / longer
        return np.where(similarity >= THRESHOLD, similarity, 0.0)


def _collapsed(text: str) -> str:
    return " ".join(text.lower().split())
