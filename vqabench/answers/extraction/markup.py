"""What models write around an answer: chat tokens, reasoning blocks, tags, boxes and JSON."""

import json
import re
from collections import deque

from vqabench.answers.extraction.prose import follows_another, offers_another

# Where the model's turn starts, in a reply that was decoded together with its prompt.
_TURN_START = re.compile(
    r"<\|im_start\|>assistant|<\|start_header_id\|>assistant<\|end_header_id\|>|<\|assistant\|>"
    r"|<start_of_turn>model|<\|channel\|>final<\|message\|>|\[/INST\]"
    r"|ASSISTANT:|\nAssistant:|\nassistant\n"
)
_END_TOKEN = re.compile(
    r"<(?:/s|eos|EOS|end_of_turn|end_of_utterance|｜end▁of▁sentence｜"
    r"|\|(?:im_end|end|eos|eot|eot_id|eom_id|endoftext|end_of_text|endofchunk|return|user"
    r"|end_of_sentence|END_OF_TURN_TOKEN)\|)>"
)
_PADDING_TOKEN = re.compile(r"<(?:s|bos|pad|\|(?:pad|begin_of_text|startoftext|vision_pad)\|)>")

# The group "closes" is set in a closing tag. SUMMARY and CAPTION are LLaVA-CoT's; in lower case
# they are HTML that a model transcribed.
_REASONING_TAG = re.compile(
    r"[<◁\[](?P<closes>/|\|end_of_)?(?:\|begin_of_)?"
    r"(?:(?i:(?:seed:)?think(?:ing)?|thoughts?|reason(?:ing)?|analysis|reflection|scratchpad)"
    r"(?=\|?[>▷])|(?:SUMMARY|CAPTION)(?=>)|THINK(?=\]))\|?[>▷\]]"
    r"|<\|channel\|>analysis"
)
_ANSWER_TAG_NAME = r"(?i:answer|conclusion|final[_ -]?answer|final|ans|output|solution)"
_ANSWER_OPENS = re.compile(rf"<(?:{_ANSWER_TAG_NAME}|\|begin_of_(?:box|solution|answer)\|)>")
_ANSWER_CLOSES = re.compile(rf"<(?:/{_ANSWER_TAG_NAME}|\|end_of_(?:box|solution|answer)\|)>")
# Not after "or" or a slash, where it may be the second of two.
_TAGGED_ENDING = re.compile(rf"(?<! or )(?<!>/)<({_ANSWER_TAG_NAME})>([^<]++)</\1>\s*+")

_BOX_OPENS = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"\\[{}]|[{}]")
_LATEX_FONT = re.compile(r"\\(?:text(?:bf|it|rm|tt|sf)?|math(?:rm|bf|it|sf)|mbox) ?\{([^{}]*+)\}")
_LATEX_ESCAPE = re.compile(r"\\([%$&#_])|\{(,)\}|\\[!,]")
_LATEX_SPACE = re.compile(r"\\(?:[ ;:]|q?quad\b)")
_LATEX_MATH = re.compile(r"\$\$?([^$]++)\$\$?|\\[(\[](.+)\\[)\]]")
_FONT_DEPTH = 3

# The field "answer" or "choice" with a string or a number, in JSON or as Python prints a dict.
_JSON_ANSWER = re.compile(
    r"""["'](?i:(?:final|short|correct|selected)?[_ ]?(?:answer|choice|option))["']"""
    r"\s{0,9}:\s{0,9}"
    r"""(?:(?P<quoted>"(?:[^"\\]|\\.){0,2000}")|'(?P<single>[^'\n]{0,2000})'(?=\s{0,9}[,}])"""
    r"""|(?P<bare>-?\d[\d.]{0,40}|true|false)(?=\s{0,9}[,}]))"""
)


def tagged_ending(reply: str) -> str | None:
    """The text of `<answer>text</answer>` at the very end, found without reading the rest."""
    match = _TAGGED_ENDING.fullmatch(reply, reply.rfind("<", 0, reply.rfind("<")))
    return match[2].strip() if match else None


def answer_part(reply: str) -> str | None:
    """The part of a reply that holds its answer: inside its tags, box or JSON, or else all that
    isn't reasoning. None if nothing is left, or if two such marks are offered as alternatives.
    """
    text = tagged_ending(reply)
    if text is None:
        turn = _own_turn(_after_thinking(reply))
        text = tagged_ending(turn) or _without_reasoning(turn)
    for unwrap in (_inside_tags, _inside_json, _inside_box):
        if not text:
            break
        text = unwrap(text)
    return (text and text.strip()) or None


def has_unclosed_block(reply: str) -> bool:
    """Whether the reply stops inside its reasoning or inside a box."""
    tag = _last_match(_REASONING_TAG, reply)
    if tag and not tag["closes"] and not _ANSWER_CLOSES.search(reply, tag.end()):
        return True
    box = _last_match(_BOX_OPENS, reply)
    return box is not None and _closing_brace(reply, box.end()) is None


def plain_latex(text: str) -> str:
    r"""`$\text{12 \%}$` as `12 %`. Mathematics such as `\frac{1}{2}` stays."""
    if math := _LATEX_MATH.fullmatch(text):
        text = math[1] or math[2]
    if "\\" not in text and "{" not in text:
        return text.strip()
    for _ in range(_FONT_DEPTH):
        text = _LATEX_FONT.sub(r"\1", text)
    return " ".join(_LATEX_SPACE.sub(" ", _LATEX_ESCAPE.sub(r"\1\2", text)).split())


def _last_match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    matches = deque(pattern.finditer(text), maxlen=1)
    return matches[0] if matches else None


def _after_thinking(reply: str) -> str:
    """Skips the commonest kinds of reasoning at once, so that no pattern has to scan them."""
    for closing_tag in ("</think>", "</REASONING>"):
        _, found, rest = reply.rpartition(closing_tag)
        if found and rest.strip():
            return rest
    return reply


def _own_turn(reply: str) -> str:
    """Without an echoed prompt, special tokens, or what was generated past the end token."""
    may_echo = "<" in reply or "ssistant" in reply or "ASSISTANT" in reply or "[/" in reply
    if may_echo and (start := _last_match(_TURN_START, reply)):
        reply = reply[start.end() :]
    if "<" not in reply:
        return reply
    # Some tokenizers also open a text with their end token.
    return next(filter(str.strip, _END_TOKEN.split(_PADDING_TOKEN.sub("", reply))), "")


def _without_reasoning(text: str) -> str:
    if "<" not in text and "◁" not in text and "THINK]" not in text:
        return text
    kept: list[str] = []
    depth = position = 0
    for tag in _REASONING_TAG.finditer(text):
        if not tag["closes"]:
            if depth == 0:
                kept.append(text[position : tag.start()])
            depth += 1
        elif depth:
            depth -= 1
        else:
            kept.clear()  # the block was opened by the chat template, in the prompt
        position = tag.end()
    if depth == 0:
        kept.append(text[position:])
    return "".join(kept)


def _inside_tags(text: str) -> str | None:
    """Either tag may be absent: one can be part of the prompt, and the other a stop sequence."""
    if "<" not in text:
        return text
    opening = _last_match(_ANSWER_OPENS, text)
    start = opening.end() if opening else 0
    closing = _ANSWER_CLOSES.search(text, start)
    if opening and follows_another(text, opening.start()):
        return None
    if closing and offers_another(text, closing.end()):
        return None
    return text[start : closing.start() if closing else None]


def _inside_json(text: str) -> str:
    """A pattern finds the field, because the object may be fenced, in prose or cut off."""
    field = _last_match(_JSON_ANSWER, text) if "{" in text else None
    if field is None:
        return text
    if not field["quoted"]:
        return field["single"] or field["bare"] or ""
    try:
        value: str = json.loads(field["quoted"], strict=False)
        value.encode()  # half of a surrogate pair could not be written out later
    except ValueError:
        return field["quoted"][1:-1]
    return value


def _inside_box(text: str) -> str | None:
    box = _last_match(_BOX_OPENS, text) if "\\" in text else None
    if box is None:
        return text
    end = _closing_brace(text, box.end())
    if end is None or follows_another(text, box.start()) or offers_another(text, end + 1):
        return None
    return plain_latex(text[box.end() : end])


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        if brace[0] == "{":
            depth += 1
        elif brace[0] == "}":
            depth -= 1
            if depth == 0:
                return brace.start()
    return None
