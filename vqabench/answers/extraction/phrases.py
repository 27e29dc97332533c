"""The phrase of one sentence that answers a question: what it says that the question doesn't."""

import re
from functools import lru_cache
from typing import NamedTuple

from vqabench.answers.extraction import prose
from vqabench.answers.extraction.word_lists import (
    AUXILIARIES,
    COLOURS,
    FRAME,
    LINKING_VERBS,
    NUMBERS,
    PREPOSITIONS,
    SHADES,
)

# A word, with the signs that belong to an amount, a time or a name. A comma counts as a word.
_WORD = re.compile(r"[$€£#]?(?:(?<![\w-])-(?=\d))?\w++(?:[-'\u2019.:/&]\w++|,\d{3})*+%?|[,&]")
_AFTERTHOUGHT = re.compile(
    r", (?:which|as|with|and (?:it|they|he|she)|not|indicating|suggesting|making|located)\b"
    r"|,? (?:because|since|rather than|instead of|and not)\b| \((?!or\b)| than\b"
)
_QUOTATION = re.compile(r"""["“]([^"“”]+?)[.,]?["”]|(?<!\w)'([^']{1,200}?)[.,]?'(?!\w)""")
_HEDGE = re.compile(
    r"\b(?:or|either|but|versus|(?:al)?though|if|whether|otherwise)\b|, (?:maybe|p(?:erhaps|ossibly))"
)
_ASKS_FOR_COLOUR = re.compile(r"\bcolou?rs?\b")
_ASKS_FOR_NUMBER = re.compile(r"\bhow many\b|\bnumber of\b")
_NOTHING_THERE = re.compile(r"\b(?:there (?:is|are)|has|have|see|shows|contains) (?:no|none)\b")
_JOINERS = frozenset((",", "and", "&"))


class _Span(NamedTuple):
    """Neighbouring words of a sentence, as the indices of the first and one past the last."""

    start: int
    stop: int


def answer_phrase(sentence: str, question: str) -> str | None:
    """The answer as the sentence writes it. `question` is in lower case, and may be empty."""
    quotations = _new_quotations(sentence, question)
    frame = _QUOTATION.sub('""', sentence).lower() if quotations else sentence.lower()
    if _is_hedged(frame, question):
        return None
    claim = _AFTERTHOUGHT.split(sentence, maxsplit=1)[0]
    asked = _WORD.findall(question)
    if asked and asked[0] in AUXILIARIES and "or" not in asked and not quotations:
        return _restated_yes_or_no(claim.lower(), asked)
    if _ASKS_FOR_NUMBER.search(question) and _NOTHING_THERE.search(claim.lower()):
        return "0"
    if _is_denied(frame if quotations else claim.lower(), question):
        return None
    if quotations:
        return " ".join(quotations)
    written = _WORD.findall(claim)
    words = [word.lower() for word in written]
    span = _answer_span(words, asked, question)
    return " ".join(written[span.start : span.stop]).replace(" ,", ",") if span else None


def _new_quotations(sentence: str, question: str) -> list[str]:
    if '"' not in sentence and "'" not in sentence and "“" not in sentence:
        return []
    quotations = (double or single for double, single in _QUOTATION.findall(sentence))
    return [quotation for quotation in quotations if quotation.lower() not in question]


def _is_hedged(sentence: str, question: str) -> bool:
    return _HEDGE.search(sentence) is not None


def _is_denied(sentence: str, question: str) -> bool:
    """A negation that repeats the question, as in "the cup that is not red", denies nothing."""
    for negation in prose.NEGATION.finditer(sentence):
        following = _WORD.search(sentence, negation.end())
        negated = following[0] if following else ""
        if not any(f"{word} {negated}" in question for word in (negation[0], "not", "n't")):
            return True
    return False


def _restated_yes_or_no(claim: str, asked: list[str]) -> str | None:
    """ "The man is not smiling" answers "Is the man smiling?" with no."""
    negations = len(prose.NEGATION.findall(claim))
    said = _content(_WORD.findall(prose.NEGATION.sub(" ", claim.replace("n't", " not"))))
    if said - {"any"} != _content(asked) - {"any"} or negations > 1:
        return None
    if _prepositions(claim.split()) != _prepositions(asked):
        return None
    return "no" if negations else "yes"


def _content(words: list[str]) -> set[str]:
    return {_stem(word) for word in words if word not in FRAME}


def _prepositions(words: list[str]) -> set[str]:
    return set(PREPOSITIONS.intersection(words)) - {"in", "of"}


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    """Enough to see that "wears" repeats "wearing"."""
    word = word.removesuffix("'s")
    if len(word) > 5 and word.endswith("ing"):
        return word[:-3].removesuffix("e")
    return word.removesuffix("s").removesuffix("e") if len(word) > 3 else word


def _answer_span(words: list[str], asked: list[str], question: str) -> _Span | None:
    if "or" in asked and (span := _chosen_alternative(words, asked)):
        return span
    stems = set(map(_stem, asked))
    is_new = [word not in FRAME and _stem(word) not in stems for word in words]
    if _ASKS_FOR_NUMBER.search(question):
        numbers = _spans(words, [_is_number(word) and word not in asked for word in words])
        if numbers:
            return numbers[0] if len(numbers) == 1 else None
    if _ASKS_FOR_COLOUR.search(question):
        colours = _spans(words, [(w in COLOURS or w in SHADES) and w not in asked for w in words])
        if len(colours) == 1:
            return colours[0]
    spans = _spans(words, is_new)
    if not spans:
        return _repeated_predicate(words)
    verb = next((i for i, word in enumerate(words) if word in LINKING_VERBS), 0)
    if len(spans) == 1 or (spans[0].start < verb and _asks_for_subject(asked, words[verb + 1 :])):
        return spans[0]
    after = [span for span in spans if span.start > verb] or spans
    if any(word in LINKING_VERBS for word in words[after[0].stop : after[-1].start]) and any(
        word in _JOINERS for word in words[after[0].stop : after[-1].start]
    ):
        return _Span(after[0].start, after[-1].stop)
    return after[0]


def _is_number(word: str) -> bool:
    return word in NUMBERS or word[0].isdigit()


def _spans(words: list[str], is_wanted: list[bool]) -> list[_Span]:
    """Runs of wanted words. A list is one run, so that naming many answers earns nothing."""
    spans: list[_Span] = []
    for index, wanted in enumerate(is_wanted):
        if not wanted:
            continue
        if spans and (spans[-1].stop == index or _joins(words[spans[-1].stop : index])):
            spans[-1] = _Span(spans[-1].start, index + 1)
        else:
            spans.append(_Span(index, index + 1))
    return spans


def _joins(gap: list[str]) -> bool:
    return gap[0] in _JOINERS and _JOINERS.issuperset(set(gap) - {"a", "an", "the"})


def _asks_for_subject(asked: list[str], predicate: list[str]) -> bool:
    """Whether the sentence goes on as the question does: "What is on the bed?", "A cat is on"."""
    if not asked or not predicate:
        return False
    if asked[0] == "who":
        return asked[-1] not in PREPOSITIONS
    first = predicate[0]
    return first in asked[:-1] and (first in PREPOSITIONS or first not in FRAME)


def _chosen_alternative(words: list[str], asked: list[str]) -> _Span | None:
    """For "Is it red or dark blue?", the run of words that holds one next to the "or"."""
    position = asked.index("or")
    sides = (reversed(asked[:position]), asked[position + 1 :])
    anchors = {next((word for word in side if word not in FRAME), "") for side in sides}
    spans = _spans(words, [word not in FRAME for word in words])
    chosen = [span for span in spans if anchors.intersection(words[span.start : span.stop])]
    if not chosen:
        return None
    start, stop = chosen[0].start, chosen[-1].stop
    if stop - start > 1 and words[start].endswith("ing") and words[start] not in anchors:
        start += 1
    return _Span(start, stop)


def _repeated_predicate(words: list[str]) -> _Span | None:
    """When every word is in the question, as in "The color of the orange is orange"."""
    spans = _spans(words, [word not in FRAME for word in words])
    return spans[-1] if len(spans) > 1 else None
