"""The option that a reply chooses."""

import re
from collections.abc import Callable, Sequence
from enum import Enum
from string import ascii_uppercase

from vqabench.answers.extraction import marks, markup, prose
from vqabench.answers.extraction.cut_off import looks_cut_off
from vqabench.answers.extraction.option_texts import (
    asserted_option,
    equal_option,
    mentioned_options,
)


class _Verdict(Enum):
    UNREADABLE = "The reply hedges or declines, so no later rule may read it."


# An option's index, or None where a rule finds nothing and the next may try.
_Reading = int | _Verdict | None

_INDEX_OF_LETTER = {letter: index for index, letter in enumerate(ascii_uppercase)}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}

_OPENERS = r"""[\s*_"“'`$(\[{<#]{0,8}"""
_CLOSERS = r"""[*_"”'`$)\]}>]{0,6}"""
_OPTION_WORD = r"(?:(?i:(?:the )?(?:option|choice|letter))[ :*]{1,4}|选项 ?)"
_LETTER_ALONE = re.compile(rf"{_OPENERS}{_OPTION_WORD}?\(?([A-Za-z])[.:。]?{_CLOSERS}[.。]?")
_OPENING_LETTER = re.compile(
    rf"{_OPENERS}(?:(?:most likely|likely|probably|clearly|therefore) )?(?P<named>{_OPTION_WORD})?"
    r"[*(]{0,3}(?P<letter>[A-Z]|[a-z](?=\)|\.\s|\.?\Z))(?![A-Za-z\d]|['\u2019&+-]\w|\.[A-Za-z]\.)"
)
# What follows a letter that labels an option, as opposed to "A dog" and "I think".
_AFTER_A_LABEL = re.compile(
    r"""[.,:;!)\]}>*_"”'`$。、]|[ \t]{0,9}(?:\r?\n|\Z|[-–—(:]|[\u4e00-\u9fff])"""
    r"| (?:because|since|as|is (?:the )?(?:correct|right|best|answer))\b"
)
_SECOND_LETTER = re.compile(
    rf"{_CLOSERS}\.? ?(?:,? ?(?:and|or|&|和|或)|[,/、+]|(?= [A-Z](?: [A-Z])*+\.?\Z)) ?{_OPTION_WORD}?"
    r"[*(]{0,3}([A-Z])(?![\w'\u2019-]| (?!and\b|or\b|are\b)[a-z])"
)
_LATER_ALTERNATIVE = re.compile(
    rf"\b(?:or|and|maybe|perhaps|possibly|also be) {_OPTION_WORD}?[*(]{{0,3}}([A-Z])(?:[.)*]|\Z)"
)
_LETTERED_LINE = re.compile(rf"^[ \t*#>-]{{0,8}}{_OPTION_WORD}?\(?([A-Z])[.):](?![A-Za-z]\.)", re.M)

# "B is the correct answer", "Option B best describes it" and "I would go with B".
_ENDORSED_LETTER = re.compile(
    rf"\b(?P<before>[A-Z]){_CLOSERS}(?: \([^()\n]{{1,80}}\))? "
    r"(?:(?:is|seems|would be) (?:the )?(?:only |most )?"
    r"(?:correct|right\b(?! \w)|best|answer|accurate|appropriate)|best \w)"
    r"|(?:\b(?:I|[Ww]e)(?: would| will|['\u2019]d|['\u2019]ll)? (?:choose|select|pick|go with|say)"
    r"|\b(?:corresponds to|matches)(?= option| choice)|选择|选)"
    rf":? ?{_OPTION_WORD}?[*(]{{0,3}}(?P<after>[A-Z])(?![A-Za-z\d]| (?!because|since|as)[a-z])"
)
# A letter in running text: "(B)", "option B", "is B." or "B. its text".
_NAMED_LETTER = re.compile(
    rf"(?:\((?=[A-Z]\))|\b{_OPTION_WORD}\(?|\*\*(?=[A-Z][.)*])"
    r"|(?:\b(?:is|be|it's|It's):? |[是为:] ?)(?=[A-Z](?:[.)。]|, |\Z)(?![A-Za-z]\.)))"
    r"([A-Z])(?![A-Za-z\d])"
)
# A sentence that sets out the task or a general fact chooses nothing.
_PREAMBLE = re.compile(
    r"[\W_]{0,9}(?:to \w+|in order to|let(?: us|'s| me)|we (?:need|must|can|will|have)|first\b"
    r"|step\b|the question|if\b|when\b)",
    re.IGNORECASE,
)
_COMPARISON = re.compile(r",? (?:than|compared (?:to|with)|while|whereas|because|not)\b")


def chosen_option(reply: str, options: Sequence[str]) -> int | None:
    """The index of the option that the reply chooses, or None if it chooses none or several.

    Options are lettered from A, and an empty one is absent.
    """
    if (index := _lettered(reply, options)) is not None:
        return index
    if reply and reply in options:
        return options.index(reply)
    text = markup.answer_part(reply)
    if text is None:
        return None
    for rule in _RULES:
        reading = rule(text, options)
        if reading is not None:
            return None if reading is _Verdict.UNREADABLE else reading
    return None


def _lettered(letter: str, options: Sequence[str]) -> int | None:
    index = _INDEX_OF_LETTER.get(letter)
    return index if index is not None and index < len(options) and options[index] else None


def _whole_text(text: str, options: Sequence[str]) -> _Reading:
    """A capital is a label even where options are letters; a small letter is first a text."""
    alone = _LETTER_ALONE.fullmatch(text.translate(_FULL_WIDTH)) if len(text) < 40 else None
    if alone and (index := _lettered(alone[1], options)) is not None:
        return index
    if (index := equal_option(text, options)) is not None:
        return index
    return _lettered(alone[1].upper(), options) if alone else None


def _after_label(text: str, options: Sequence[str]) -> _Reading:
    for start in marks.label_ends(text):
        rest = text[start:]
        sentence = prose.first_sentence(rest)
        if prose.offers_another(rest, len(sentence)):
            return _Verdict.UNREADABLE
        for reading in (_whole_text(sentence, options), _opening_letter(rest, options)):
            if reading is not None:
                return reading
        if (index := _stated_option(sentence, options)) is not None:
            return index
        if len(mentioned_options(sentence, options)) > 1 or prose.REFUSAL.search(sentence):
            return _Verdict.UNREADABLE
    return None


def _endorsed_letter(text: str, options: Sequence[str]) -> _Reading:
    endorsed = set()
    for match in _ENDORSED_LETTER.finditer(text):
        group = "before" if match["before"] else "after"
        if not prose.is_asserted(text, match.start(), match.end()):
            continue
        start, end = match.span(group)
        if _is_one_of_several(text, start, end):
            return _Verdict.UNREADABLE
        endorsed.add(_lettered(match[group], options))
    return _Verdict.UNREADABLE if len(endorsed) > 1 else next(iter(endorsed), None)


def _opening_letter(text: str, options: Sequence[str]) -> _Reading:
    match = _OPENING_LETTER.match(text)
    index = _lettered(match["letter"].upper(), options) if match else None
    if match is None or index is None:
        return None
    line = text[match.end() : match.end() + 2 * prose.NEARBY].partition("\n")[0]
    if _is_one_of_several(text, match.start("letter"), match.end()):
        return _Verdict.UNREADABLE
    its_text = equal_option(line.strip(" .:)*"), options) == index
    if not its_text and not _AFTER_A_LABEL.match(text, match.end()):
        return None
    if _opens_a_list(text, options) or not prose.is_asserted(text, *match.span("letter")):
        return None
    sentence = prose.first_sentence(line.lstrip(".:)* "))
    others = {_lettered(letter, options) for letter in _LATER_ALTERNATIVE.findall(sentence)}
    if (
        not its_text
        and others - {index, None}
        and options[index] not in sentence[-len(options[index]) - 1 :]
    ):
        return _Verdict.UNREADABLE
    return index


def _opens_a_list(text: str, options: Sequence[str]) -> bool:
    """Whether the reply goes through the options, as opposed to choosing one and then dismissing
    the rest under a heading."""
    letters = [_lettered(line[1], options) for line in _LETTERED_LINE.finditer(text)]
    if len(set(letters) - {None}) < 2:
        return False
    return not _DISMISSAL.search(text) and letters.count(letters[0]) == 1


_DISMISSAL = re.compile(r"\b(?:other (?:options|choices|answers)|explanation|here's why)", re.I)


def _is_one_of_several(text: str, start: int, end: int) -> bool:
    second = _SECOND_LETTER.match(text, end)
    return (
        (second is not None and second[1] != text[start:end])
        or prose.offers_another(text, end)
        or prose.follows_another(text, start)
    )


def _declines(text: str, options: Sequence[str]) -> _Reading:
    """A reply that ends by declining has chosen nothing, whatever it mentioned on the way."""
    last = prose.split_sentences(text[-2 * prose.NEARBY :])[-1]
    if prose.REFUSAL.search(last) and not any(map(prose.REFUSAL.search, options)):
        return _Verdict.UNREADABLE
    return None


def _only_letter(text: str, options: Sequence[str]) -> _Reading:
    """The one letter that the reply names, or the one in its last sentence."""
    last = prose.split_sentences(text[-2 * prose.NEARBY :])[-1]
    is_cut_off = looks_cut_off(text)
    for scope in (text, last) if prose.CONCLUSION.match(last) or len(last) < 4 else (text,):
        matches = [*_NAMED_LETTER.finditer(scope), *_LETTERED_LINE.finditer(scope)]
        if alone := _LETTER_ALONE.fullmatch(scope.rpartition("\n")[2]):
            return _lettered(alone[1], options)
        if len({match[1] for match in matches}) != 1:
            continue
        match = matches[0]
        start, end = match.span(1)
        if _is_one_of_several(scope, start, end):
            return _Verdict.UNREADABLE
        is_introduced = scope[max(0, start - 12) : start].rstrip("\n *(").endswith(("is", "is:"))
        if prose.is_asserted(scope, start, end) and (is_introduced or not is_cut_off):
            return _lettered(match[1], options)
    return None


def _emphasized_text(text: str, options: Sequence[str]) -> _Reading:
    phrase = marks.emphasized(text)
    return _whole_text(phrase, options) if phrase and not looks_cut_off(text) else None


def _option_text(text: str, options: Sequence[str]) -> _Reading:
    """The option in the reply's conclusion or opening sentence, or else its only option."""
    sentences = prose.split_sentences(text)
    is_cut_off = looks_cut_off(text)
    if is_cut_off:
        sentences.pop()
    if not sentences or prose.SECOND_GUESS.search(text):
        return None
    if prose.CONCLUSION.match(sentences[-1]) and not is_cut_off:
        index = _stated_option(sentences[-1], options)
        if index is not None:
            return index
    mentioned = mentioned_options(text, options)
    if not _PREAMBLE.match(sentences[0]) and (len(mentioned) == 1 or not is_cut_off):
        index = _stated_option(sentences[0], options)
        if index is not None and (len(mentioned) == 1 or len(sentences) == 1):
            return index
    if len(mentioned) == 1 and not is_cut_off:
        for sentence in reversed(sentences):
            if mentioned_options(sentence, options):
                return _stated_option(sentence, options)
    return None


def _stated_option(sentence: str, options: Sequence[str]) -> int | None:
    """In "Ohio is farther west than Maine", the option before the comparison."""
    if prose.REFUSAL.search(sentence) and not any(map(prose.REFUSAL.search, options)):
        return None
    if len(mentioned_options(sentence, options)) > 1:
        sentence = _COMPARISON.split(sentence, maxsplit=1)[0]
    return asserted_option(sentence, options)


# From the most explicit to the least. The first rule that finds something decides.
_RULES: tuple[Callable[[str, Sequence[str]], _Reading], ...] = (
    _whole_text,
    _after_label,
    _opening_letter,
    _endorsed_letter,
    _declines,
    _only_letter,
    _emphasized_text,
    _option_text,
)
