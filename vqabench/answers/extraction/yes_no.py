"""The yes or no in a reply."""

import re

from vqabench.answers.extraction import marks, markup, prose
from vqabench.answers.extraction.cut_off import looks_cut_off

_WHOLE_ANSWERS = {
    **dict.fromkeys(("yes", "true", "是", "是的", "对", "有"), "yes"),
    **dict.fromkeys(("no", "false", "否", "不", "不是", "不对", "没有"), "no"),
}
# It may follow a choice's letter, as in "B. No". A Chinese one needs a stop after it.
_FIRST_WORD = re.compile(
    r"[\W_]{0,12}(?:[A-D][.):] )?"
    r"((?:yes|no)(?![a-z\d]|-[a-z])|(?:是的?|否|不是?|没有|对|有)(?=[,.!。，！]))",
    re.IGNORECASE,
)
# "Yes or no", "yes/no" and "No. Yes.", but not "Yes, no doubt".
_BETWEEN = r"[\W_]{1,6}(?:(?:or|and|nor|maybe|as well as|if not)[\W_]{1,4}){0,2}"
_BOTH = re.compile(
    rf"\b(?:yes{_BETWEEN}no(?! (?!or\b)\w)|no{_BETWEEN}yes|yes (?:or|and) no)\b", re.IGNORECASE
)
_EITHER_WORD = re.compile(r"\b(?:yes|no)\b(?!-\w)", re.IGNORECASE)
# Here the word is an answer by itself, unlike the "no" of "no dogs".
_STANDING_ALONE = re.compile(r"\b(?:yes\b|no\b(?![ -]\w|\. ?\d))", re.IGNORECASE)
# "No, that is not correct" answers no, but "No is not correct" doesn't.
_IS_NOT_THE_ANSWER = re.compile(r"""["”'*]{0,3} (?:is|would be) (?:not|wrong|incorrect)\b""")
_TAKEN_BACK = re.compile(r"\. (?:(?:But|No,) t|T)hat(?: is|['’]s) (?:wrong|false|not true)\b")
_IDIOM = re.compile(r"no (?:doubt|matter|wonder|less|more than|fewer|idea|clue)\b", re.IGNORECASE)


def yes_or_no(reply: str) -> str | None:
    """The "yes" or "no" that is marked, or is the first word, or is the only one to occur."""
    if len(reply) < 10 and (whole := _whole_answer(reply)):
        return whole
    text = markup.answer_part(reply)
    if text is None:
        return None
    for start in marks.label_ends(text):
        if opening := _FIRST_WORD.match(text, start):
            return _unless_hedged(opening)
    if opening := _FIRST_WORD.match(text):
        return _unless_hedged(opening)
    return _whole_answer(marks.stated_answer(text) or "") or _only_one(prose.ends_of(text))


def _whole_answer(text: str) -> str | None:
    return _WHOLE_ANSWERS.get(text.strip(" \n.。").lower())


def _unless_hedged(word: re.Match[str]) -> str | None:
    answer, length = _whole_answer(word[1]), len(word[1])
    text = word.string[word.start(1) : word.end() + prose.NEARBY]
    if length >= len(text) - 1:
        return answer
    if _BOTH.match(text) or _IDIOM.match(text) or prose.REFUSAL.match(text):
        return None
    if _IS_NOT_THE_ANSWER.match(text, length) or _TAKEN_BACK.search(text, length + 2):
        return None
    has_other = any(other.lower() != answer for other in _STANDING_ALONE.findall(text))
    if has_other and (prose.offers_another(text, length) or prose.SECOND_GUESS.search(text)):
        return None
    return answer


def _only_one(text: str) -> str | None:
    words = list(_STANDING_ALONE.finditer(text))
    if not words and not prose.REFUSAL.search(text) and not looks_cut_off(text):
        words = [
            word for word in _EITHER_WORD.finditer(text) if not _IDIOM.match(text, word.start())
        ]
    if len({word[0].lower() for word in words}) != 1:
        return None
    start, end = words[-1].span()
    if _BOTH.search(text) or prose.is_hedged(text, start, end):
        return None
    return _whole_answer(words[-1][0]) if prose.is_asserted(text, start, end) else None
