"""ChartQA's relaxed accuracy."""

import math
from operator import eq

import numpy as np

from vqabench.answers.normalize import lower_case
from vqabench.io.columns import Column, Floats
from vqabench.metrics.text import BestReference

TOLERANCE = 0.05


class Relaxed(BestReference):
    label = "Relaxed accuracy"
    definition = "Relaxed accuracy accepts a number within 5% of the truth, or the exact text."
    rule = (
        "A number is right within 5% of a true number other than 0. Anything else must equal "
        "the truth in lower case."
    )

    def similarity(self, answers: Column, references: Column) -> Floats:
        given, truth = _numbers(answers), _numbers(references)
        are_numbers = ~np.isnan(given) & ~np.isnan(truth) & (truth != 0)
        with np.errstate(all="ignore"):
            is_near = np.abs(given - truth) / np.abs(truth) <= TOLERANCE
        is_equal = np.fromiter(
            map(eq, answers.tolist(lower_case), references.tolist(lower_case)), bool
        )
        return np.where(are_numbers, is_near, is_equal).astype(float)


def _numbers(texts: Column) -> Floats:
    return np.fromiter(map(_as_number, texts.labels), float)[texts.codes]


def _as_number(text: str) -> float:
    text = text.strip()
    if text[:1].isalpha():  # spares most words the exception
        return math.nan
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
