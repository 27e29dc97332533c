"""The phrase of a plain statement that answers a question: what it adds to the question."""

from typing import NamedTuple

from vqabench.answers.extraction.questions import WORD, Question, stem
from vqabench.answers.extraction.word_lists import (
    ARTICLES,
    AUXILIARIES,
    COLOURS,
    CONTAINERS,
    DETERMINERS,
    FRAME,
    JOINERS,
    LINKING_VERBS,
    NUMBERS,
    PLACES,
    PREPOSITIONS,
    SHADES,
)

# The prepositions that can't be an answer, unlike "behind" in "in front or behind?".
_WEAK_PREPOSITIONS = frozenset(("of", "in", "on", "at", "to", "for", "from", "with", "by"))
_WITHIN_NAMES = frozenset(("of", "the", "with", "and", "&"))


class _Span(NamedTuple):
    """Neighbouring words of a sentence, as the indices of the first and one past the last."""

    start: int
    stop: int


def answer_phrase(statement: str, question: Question) -> str | None:
    """The answer as the statement writes it, or None if it adds nothing to the question."""
    matches = list(WORD.finditer(statement))
    written = [match[0] for match in matches]
    words = [word.lower().replace("’", "'") for word in written]
    if written[-1:] == ["A"]:
        words[-1] = "A"  # a letter, as no article ends a sentence
    span = _asked_kind(words, question)
    span = _whole_list(span, words) if span else _new_phrase(written, words, question)
    if span is None:
        return None
    return statement[matches[span.start].start() : matches[span.stop - 1].end()]


def _asked_kind(words: list[str], question: Question) -> _Span | None:
    """The alternative, number or colour that is asked for. Several are taken together."""
    asked = question.words
    if "or" in asked and (spans := _alternatives(words, asked)):
        return _covering(spans)
    if question.asks_for_number:
        is_number = [(word in NUMBERS or word[0].isdigit()) and word not in asked for word in words]
        return _covering(_spans(words, is_number))
    if question.asks_for_colour:
        is_colour = [(word in COLOURS or word in SHADES) and word not in asked for word in words]
        spans = _spans(words, is_colour)
        return spans[0] if len(spans) == 1 else None
    return None


def _whole_list(span: _Span, words: list[str]) -> _Span:
    """The span, or the list of which it is one entry."""
    if JOINERS.isdisjoint(words[max(0, span.start - 1) : span.stop + 1]):
        return span
    for run in _spans(words, [word not in FRAME for word in words]):
        if run.start <= span.start and span.stop <= run.stop:
            is_entry = JOINERS.intersection(
                words[run.start : span.start] + words[span.stop : run.stop]
            )
            return run if is_entry else span
    return span


def _alternatives(words: list[str], asked: list[str]) -> list[_Span]:
    """For "Is it red or dark blue?", the runs of words that hold one next to the "or"."""
    position = asked.index("or")
    anchors = {_anchor(asked[:position][::-1]), _anchor(asked[position + 1 :])}
    # "On" answers "on or off?" only at the end of a sentence, with no place after it.
    is_preposition = [
        word in anchors and word in PREPOSITIONS and (word != "on" or at == len(words) - 1)
        for at, word in enumerate(words)
    ]
    chosen = _spans(words, is_preposition)
    for start, stop in _spans(words, [word not in FRAME for word in words]):
        if anchors.intersection(words[start:stop]):
            has_verb = words[start].endswith("ing") and words[start] not in anchors
            chosen.append(_Span(start + 1 if has_verb else start, stop))
    return sorted(chosen)


def _anchor(side: list[str]) -> str:
    """The word on one side of an "or" that names its alternative, counting from the "or"."""
    if side[:1] == ["on"] and side[1:2] not in (["the"], ["a"], ["top"]):
        return "on"
    for word in side:
        if word not in FRAME or (word in PREPOSITIONS and word not in _WEAK_PREPOSITIONS):
            return word
    return ""


def _new_phrase(written: list[str], words: list[str], question: Question) -> _Span | None:
    stems = set(map(stem, question.words))
    spans = _spans(words, [word not in FRAME and stem(word) not in stems for word in words])
    if not spans:  # every word is in the question, as in "The orange is orange"
        spans = _spans(words, [word not in FRAME for word in words])
        is_predicate = len(spans) > 1 and words[spans[-1].start - 1] in ("is", "are", "a", "an")
        return spans[-1] if is_predicate else None
    span = spans[0] if len(spans) == 1 else _best(spans, written, words, question)
    is_verb = words[span.start].endswith("ing") and words[span.start - 1] in AUXILIARIES
    has_object = span.stop - span.start > 1 and words[span.start + 1] not in JOINERS
    if is_verb and has_object and "doing" not in question.words:
        span = _Span(span.start + 1, span.stop)  # "They are playing baseball"
    return _whole_name(span, written)


def _best(spans: list[_Span], written: list[str], words: list[str], question: Question) -> _Span:
    """Of several new phrases, the subject if that is asked for, and otherwise the predicate."""
    verb = next((at for at, word in enumerate(words) if word in LINKING_VERBS), 0)
    if question.asks_for_subject and (spans[0].start < verb or (not verb and spans[0].start < 2)):
        return spans[0]
    head = next((word for word in words[verb + 1 :] if word not in ARTICLES), "")
    if spans[0] == (0, verb) and head in question.words and not head.endswith("ing"):
        return spans[0]  # "Canon is a camera maker", where the question has "camera maker"
    spans = [span for span in spans if span.start > max(verb, 1)] or spans
    spans = [span for span in spans[:-1] if not _leads_on(span, words, question)] + spans[-1:]
    if JOINERS.intersection(words[spans[0].stop : spans[-1].start]):
        return _Span(spans[0].start, spans[-1].stop)  # "it is red and it is blue" is a list
    names = [span for span in spans if span.start > 0 and written[span.start][0].isupper()]
    return names[0] if len(names) == 1 else spans[0]


def _leads_on(span: _Span, words: list[str], question: Question) -> bool:
    """Whether this is a verb or a word such as "front (of)", with the answer still to come."""
    word, following = words[span.start], words[span.stop]
    if span.stop - span.start > 1:
        return False
    if following == "of":
        return word in PLACES or word in CONTAINERS
    if "doing" in question.words or following not in FRAME:
        return False
    return following in ARTICLES or _is_participle(span.start, words)


def _is_participle(at: int, words: list[str]) -> bool:
    word = words[at]
    is_after_noun_marker = at == 0 or words[at - 1] in DETERMINERS or words[at - 1] in PREPOSITIONS
    return len(word) > 4 and word.endswith(("ed", "ing")) and not is_after_noun_marker


def _whole_name(span: _Span, written: list[str]) -> _Span:
    """Extends "Atlantic" to "Atlantic Ocean", although "ocean" is in the question."""
    start, stop = span
    if start == 0 or not written[stop - 1][0].isupper():
        return span
    for at in range(stop, len(written)):
        if written[at][0].isupper():
            stop = at + 1
        elif written[at] not in _WITHIN_NAMES:
            break
    while start > 1 and written[start - 1][0].isupper() and written[start][0].isupper():
        start -= 1
    return _Span(start, stop)


def _spans(words: list[str], is_wanted: list[bool]) -> list[_Span]:
    """Runs of wanted words. A list is one run, so that naming many answers earns nothing."""
    spans: list[_Span] = []
    for index, wanted in enumerate(is_wanted):
        if not wanted:
            continue
        if spans and _continues(words[spans[-1].stop : index]):
            spans[-1] = _Span(spans[-1].start, index + 1)
        else:
            spans.append(_Span(index, index + 1))
    return spans


def _continues(gap: list[str]) -> bool:
    return not gap or (gap[0] in JOINERS and JOINERS.issuperset(set(gap) - ARTICLES))


def _covering(spans: list[_Span]) -> _Span | None:
    return _Span(spans[0].start, spans[-1].stop) if spans else None
