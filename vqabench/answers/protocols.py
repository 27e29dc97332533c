"""The named ways of comparing a prediction with human answers."""

from collections.abc import Callable
from dataclasses import dataclass

from vqabench.answers.normalize import (
    bare,
    clean,
    full,
    lower_case,
    mmf,
    punctuation,
    standard,
    untouched,
    word_set,
)

Normalizer = Callable[[str], str]


@dataclass(frozen=True)
class Rule:
    """A question is judged by the first rule that applies to it, and scores 0 if none does."""

    prediction: Normalizer
    humans: Normalizer
    only_if_unanimous: bool = False  # the normalized human answers are all the same
    only_if_not_empty: bool = False  # something is left of the normalized prediction
    drops_words: bool = False  # beyond articles, so that a long answer may match a short one


DEFAULT_PROTOCOL = "standard"
PROTOCOLS: dict[str, tuple[Rule, ...]] = {
    "standard": tuple(Rule(step, step, only_if_not_empty=True) for step in (standard, bare, clean)),
    "official-2021": (Rule(clean, clean, only_if_unanimous=True), Rule(full, full)),
    "official-2016": (Rule(full, untouched, only_if_unanimous=True), Rule(full, punctuation)),
    "mmf": (Rule(mmf, mmf),),
    "exact": (Rule(untouched, untouched),),
    "lower-case": (Rule(lower_case, lower_case, only_if_not_empty=True),),
    "word-set": (Rule(word_set, word_set, only_if_not_empty=True, drops_words=True),),
}
# The others are each one benchmark's own.
VQA_PROTOCOLS = ("standard", "official-2021", "official-2016", "mmf", "exact")
