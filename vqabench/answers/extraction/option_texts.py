"""Finds the texts of options in a reply, whatever their case, spacing and punctuation."""

import re
from collections.abc import Sequence
from functools import lru_cache

from vqabench.answers.extraction import prose

# A number keeps its sign and separators, so that 5 is not found in -5, 0.5 or 1/5. Chinese and
# Japanese are written without spaces, so each of their characters is a word.
_WORD = re.compile(
    r"(?:(?<![\w)])[-−])?\d++(?:[.,/:]\d++)*+|[^\W\d_\u3040-\u9fff]++|[\u3040-\u9fff+<>=≤≥]"
)
_ARTICLES = ("a", "an", "the")
_NEGATED = re.compile(r" (?:is|are|was|were|does|do|can|would) ?(?:not|n t) | (?:不 是|不 对) ")


def fold(text: str) -> str:
    """The words in lower case, each between spaces."""
    return f" {' '.join(_WORD.findall(text.lower()))} "


@lru_cache(maxsize=256)
def fold_option(text: str) -> str:
    """Folded, and without an opening article."""
    folded = fold(text)
    first, _, rest = folded[1:].partition(" ")
    return f" {rest}" if first in _ARTICLES and rest else folded


def equal_option(text: str, options: Sequence[str]) -> int | None:
    """The option that is the whole text. Options such as `Aa` and `AA` need their exact case."""
    for written in (text, text.removesuffix(".")):
        if written and written in options:
            return options.index(written)
    if len(text) > 2 * max(map(len, options), default=0) + 20:
        return None
    folded = fold_option(text)
    equal = [option for option in options if folded.strip() and fold_option(option) == folded]
    return options.index(equal[0]) if len(set(equal)) == 1 else None


def mentioned_options(text: str, options: Sequence[str]) -> set[int]:
    """The options that occur in the text, other than as part of a longer one."""
    remaining = fold(text)
    folded = [fold_option(option) for option in options]
    found = set()
    for wanted in sorted(set(folded), key=lambda words: (-len(words), words)):
        if _is_distinctive(wanted) and wanted in remaining:
            found |= {options.index(options[i]) for i, each in enumerate(folded) if each == wanted}
            # Twice, because neighbours share the space between them.
            remaining = remaining.replace(wanted, " | ").replace(wanted, " | ")
    return found


def asserted_option(sentence: str, options: Sequence[str]) -> int | None:
    """The only option in a sentence, unless the sentence denies it, asks or offers another."""
    found = mentioned_options(sentence, options)
    if len(found) != 1 or sentence.endswith("?"):
        return None
    (index,) = found
    words = fold_option(options[index]).split()
    pattern = r"[\W_]{0,9}".join(map(re.escape, words))
    place = re.search(rf"(?<![a-z\d]){pattern}(?![a-z\d])", sentence, re.IGNORECASE)
    start, end = place.span() if place else (0, len(sentence))
    if (
        not prose.is_asserted(sentence, start, end)
        or prose.offers_another(sentence, end)
        or prose.follows_another(sentence, start)
        or _NEGATED.match(fold(sentence[end : end + 20]))
    ):
        return None
    return index


def _is_distinctive(folded: str) -> bool:
    """An option that is one Latin letter can't be told from a label, an article or "I"."""
    word = folded.strip()
    return len(word) > 1 or (len(word) == 1 and not "a" <= word <= "z")
