"""The named ways of comparing a prediction with human answers."""

from collections.abc import Callable
from dataclasses import dataclass

from vqabench.answers.normalize import bare, clean, full, mmf, punctuation, untouched

Normalizer = Callable[[str], str]


@dataclass(frozen=True)
class Rule:
    """A question is judged by the first rule that applies to it, and scores 0 if none does."""

    prediction: Normalizer
    humans: Normalizer
    only_if_unanimous: bool = False  # the normalized human answers are all the same
    only_if_not_empty: bool = False  # something is left of the normalized prediction


DEFAULT_PROTOCOL = "standard"
PROTOCOLS: dict[str, tuple[Rule, ...]] = {
    "standard": tuple(Rule(step, step, only_if_not_empty=True) for step in (full, bare, clean)),
    "official-2021": (Rule(clean, clean, only_if_unanimous=True), Rule(full, full)),
    "official-2016": (Rule(full, untouched, only_if_unanimous=True), Rule(full, punctuation)),
    "mmf": (Rule(mmf, mmf),),
    "exact": (Rule(untouched, untouched),),
}
