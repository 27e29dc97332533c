"""What a reply marks as its answer: with markup, a label such as "Answer:", or emphasis."""

import re
from collections import deque
from collections.abc import Iterator

from vqabench.answers.extraction import markup, prose

# Every mark holds one of these characters, or is a label, or follows the assistant's name.
_MARK_CHARACTER = re.compile(r"[<*\\{\[◁`答选]")
_SHORTEST_LABELLED = len("answer:x")
_SHORTEST_TAGGED = len("<answer></answer>")

_TO_THE_QUESTION = (
    r""" (?:to|for) (?:the|this|your) (?:question|problem)(?:,? ["“].{1,300}?["”],?)?"""
)
_IS = r" (?:is|(?:would|should|must|will) be|(?:seems|appears) to be)\b[*_]{0,3} ?:?"
# "Answer:", "answer is" and "Answer" as a heading. `_is_label` weighs the words before them.
_LABEL = re.compile(
    rf"(?:(?:[Aa]nswer|ANSWER)(?<!\w.{{6}})|[Oo]ption|[Cc]hoice)(?:{_TO_THE_QUESTION})?[*_]{{0,3}}"
    rf"(?: ?(?P<colon>[:：=]|[-–](?= ))|{_IS}|(?P<heading> {{0,2}}\r?\n))"
    r"|(?P<chinese>答案(?:应该|应)?(?:[是为][:：]?|[:：])|(?:故|因此|所以|应)选[:：]?"
    r"|正确的?选项[是为][:：]?)"
)
# Each label holds one of these within its first four characters.
_LABEL_STEMS = ("nswer", "NSWER", "ption", "hoice", "答", "选")
_LABELS_TRIED = 8
_QUALIFIER = r"(?:correct|best|right|final|(?:most )?(?:likely|appropriate|accurate|suitable))"
_NAMES_THE_RIGHT_ONE = re.compile(rf"\b(?:{_QUALIFIER}|my)(?: answer)? \Z", re.IGNORECASE)
# "The final answer:" is a label, and "Let us work out the answer:" is not.
_OPENS_A_LABEL = re.compile(
    rf"[\W_]*+(?:here(?: is|'s) )?(?:(?:the|my|our) )?(?:(?:{_QUALIFIER}|short|answer) )*+[*_]*+",
    re.IGNORECASE,
)
_ONE_OF_SEVERAL = re.compile(r"\b(?:or|one possible|another|other|alternative|second)\b", re.I)
# "The Answer: A Memoir" is a title.
_BEFORE_ANOTHER_KIND_OF_ANSWER = re.compile(r"\b(?:the|wrong|incorrect|alternative) \Z", re.I)
_NO_ANSWER_FOLLOWS = re.compile(
    r"(?:not|neither|\w{1,9}ly not|as follows|based on|the one|that\b(?! of)|unclear)\b"
)
# White space, the end of the label's emphasis, a bullet or the start of displayed mathematics.
_BEFORE_ANSWER = re.compile(r"(?:\s|[*_]{1,3}(?=\s)|[>-](?= )|\\\[(?=\s))*+")
_BULLET = re.compile(r"\r?\n {0,8}[-*] +")
_LIST = re.compile(rf"[^\r\n]++(?:{_BULLET.pattern}[^\r\n]++)++")
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|which|given|based on)\b| \((?:as|i\.e)\b|，")
_LEADING_ADVERB = re.compile(r"(?:(?:most )?likely|probably|clearly|therefore|simply),? ")
_QUOTED = re.compile(r"""["“'`]([^"“”`]+?)[.,]?["”'`]""")

# Asterisks inside a word, as in 2**3 and f**k, are not emphasis.
_BOLD = re.compile(r"\*\*(?<![\w*]\*\*)\*?(?=[^\s*])([^*\n]{1,200}+)(?<!\s)\*\*\*?(?![A-Za-z\d])")
_WHOLLY_EMPHASIZED = re.compile(r"(\*{1,3}|`)(?=[^\s*])([^*`\n]++)(?<!\s)\1\.?")
_HEADING_WORD = re.compile(
    r"\b(?:step|analy[sz]|descri|explan|reason|solution|summary|conclusion|answer|note|question)",
    re.IGNORECASE,
)
_OPENS_WITH_YES_OR_NO = re.compile(r"(?:yes|no)[,.!]", re.IGNORECASE)


def marked_answer(reply: str) -> str | None:
    """What the reply marks as its answer, or the reply itself if it marks nothing.

    None means that it can't be read, as when it was cut off while it was still reasoning.
    """
    if len(reply) > _SHORTEST_TAGGED:
        tagged = markup.tagged_ending(reply)
        if tagged and not _may_be_marked(tagged):
            return tagged
    if not _may_be_marked(reply):
        return reply
    text = markup.answer_part(reply)
    if text is None:
        return None
    answer = stated_answer(text)
    return reply if answer == reply.strip() else answer


def stated_answer(text: str) -> str | None:
    """What follows the last label, or else what is emphasized, or else the whole text."""
    start = next(label_ends(text), None)
    return (emphasized(text) or text) if start is None else _labelled_answer(text, start)


def label_ends(text: str) -> Iterator[int]:
    """Where an answer starts after "Answer:" or "The answer is", from the last to the first."""
    stems = [position for position in map(text.find, _LABEL_STEMS) if position >= 0]
    if not stems:
        return
    labels = _LABEL.finditer(text, max(0, min(stems) - 3))
    for label in reversed(deque(labels, maxlen=_LABELS_TRIED)):
        gap = _BEFORE_ANSWER.match(text, label.end())
        start = gap.end() if gap else label.end()
        is_evasion = not label["colon"] and _NO_ANSWER_FOLLOWS.match(text, start)
        if start < len(text) and not is_evasion and _is_label(label):
            yield start


def emphasized(text: str) -> str | None:
    """The one phrase in Markdown's bold that is neither a heading, denied nor one of several."""
    if whole := _WHOLLY_EMPHASIZED.fullmatch(text):
        return whole[2]
    if "**" not in text or _OPENS_WITH_YES_OR_NO.match(text):
        return None
    phrases = [phrase for phrase in _BOLD.finditer(text) if not _is_heading(phrase)]
    if len({phrase[1].lower().rstrip(".") for phrase in phrases}) > 1:
        last = prose.split_sentences(text[-2 * prose.NEARBY :])[-1]
        phrases = list(_BOLD.finditer(last)) if prose.CONCLUSION.match(last) else []
        if len(phrases) > 1:
            return None
    if not phrases:
        return None
    phrase = phrases[-1]
    place = (phrase.string, *phrase.span())
    return (
        _unwrapped(phrase[1]) if prose.is_asserted(*place) and not prose.is_hedged(*place) else None
    )


def _may_be_marked(text: str) -> bool:
    # Spelled out, because this runs on every answer and a loop or a pattern takes twice as long.
    has_stem = len(text) >= _SHORTEST_LABELLED and (
        "nswer" in text
        or "NSWER" in text
        or "ption" in text
        or "hoice" in text
        or "ssistant" in text
        or "SSISTANT" in text
    )
    return has_stem or _MARK_CHARACTER.search(text) is not None


def _is_label(label: re.Match[str]) -> bool:
    if label["chinese"]:
        return True
    before = prose.clause_before(label.string, label.start())
    if label[0][0] not in "Aa" and not _NAMES_THE_RIGHT_ONE.search(before):
        return False  # "Option:" and "this choice is" don't say that it is the right one
    if not label["colon"] and not label["heading"]:
        return not prose.denies_what_follows(before) and not _ONE_OF_SEVERAL.search(before[-20:])
    if label[0][0] == "A" and label["colon"]:
        return _BEFORE_ANOTHER_KIND_OF_ANSWER.search(before) is None
    return _OPENS_A_LABEL.fullmatch(before) is not None


def _labelled_answer(text: str, start: int) -> str | None:
    if text.endswith(("- ", "* "), 0, start) and (entries := _LIST.match(text, start)):
        return ", ".join(_BULLET.split(entries[0]))  # all of them, so that listing earns nothing
    sentence = prose.first_sentence(text[start:])
    end = start + len(sentence)
    if prose.offers_another(text, end) or ", or " in sentence:
        return None
    if reason := _REASON.search(sentence, 1):
        sentence = sentence[: reason.start()]
    if adverb := _LEADING_ADVERB.match(sentence):
        sentence = sentence[adverb.end() :]
    return _unwrapped(emphasized(sentence) or sentence.replace("**", "")) or None


def _unwrapped(answer: str) -> str:
    """Without the sentence's period, and the quotes, emphasis or dollar signs around it."""
    answer = answer.strip().removesuffix(".").removesuffix("。")
    if quoted := _QUOTED.fullmatch(answer):
        return quoted[1]
    return markup.plain_latex(answer)


def _is_heading(phrase: re.Match[str]) -> bool:
    text, (start, end) = phrase.string, phrase.span()
    if phrase[1].endswith(":") or text.startswith(":", end):
        return True
    before = text[max(0, start - 8) : start].rstrip("#*-.0123456789 ")
    has_own_line = (not before or before.endswith("\n")) and text.startswith(("\n", "\r"), end)
    if not has_own_line or before.rstrip().endswith(":"):
        return False
    # A reply may open with its answer, on a line of its own.
    return start > 0 or _HEADING_WORD.search(phrase[1]) is not None or phrase[1].count(" ") > 2
