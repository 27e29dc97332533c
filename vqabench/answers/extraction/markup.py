"""What models write around an answer: chat tokens, reasoning blocks, tags, boxes and JSON."""

import json
import re
from collections import deque

from vqabench.answers.extraction.prose import follows_another, offers_another

# Where the model's turn starts, in a reply that was decoded together with its prompt.
_TURN_START = re.compile(
    r"<\|im_start\|>assistant|<\|start_header_id\|>assistant<\|end_header_id\|>|<\|assistant\|>"
    r"|<start_of_turn>model|<\|channel\|>final<\|message\|>|\[/INST\]"
    r"|ASSISTANT:|\nAssistant:|\nassistant\n|assistantfinal"
)
# A few words, after which a model that was not stopped invents the next question. A decoded
# prompt does not open so.
_ANSWER_THEN_ANOTHER_TURN = re.compile(
    r"\s{0,9}((?!(?i:user|system)\b)(?:Answer: )?(?:[A-Z][.)] [^\n]{1,200}+|[\w.,'-]{1,30}+"
    r"(?: [\w.,'-]{1,30}+){0,2})) ?(?:\r?\n){1,3}(?:Question|Human|User|USER):"
)
_END_TOKEN = re.compile(
    r"<(?:/s|eos|EOS|end_of_turn|turn\||end_of_utterance|｜end▁of▁sentence｜"
    r"|\|(?:im_end|end|eos|eot|eot_id|eom_id|endoftext|end_of_text|endofchunk|return|user"
    r"|end_of_sentence|END_OF_TURN_TOKEN)\|)>"
)
_PADDING_TOKEN = re.compile(r"<(?:s|bos|pad|\|(?:pad|begin_of_text|startoftext|vision_pad)\|)>")

# The group "closes" is set in a closing tag. SUMMARY and CAPTION are LLaVA-CoT's; in lower case
# they are HTML that a model transcribed. The last two lines are Gemma's and gpt-oss's.
_REASONING_TAG = re.compile(
    r"[<◁\[](?P<closes>/|\|end_of_|(?=unused95>|channel\|>))?(?:\|begin_of_)?"
    r"(?:(?i:(?:seed:)?think(?:ing)?|thoughts?|reason(?:ing)?|analysis|reflection|scratchpad)"
    r"(?=\|?[>▷])|(?:SUMMARY|CAPTION)(?=>)|THINK(?=\])"
    r"|unused9[45](?=>)|\|channel(?=>)|channel(?=\|>))\|?[>▷\]]"
    r"|<\|channel\|>analysis"
)
_ANSWER_TAG_NAME = (
    r"(?i:answer|conclusion|final[_ -]?answer|final|ans|output|solution|response|result)"
)
_ANSWER_OPENS = re.compile(rf"<(?:{_ANSWER_TAG_NAME}|\|begin_of_(?:box|solution|answer)\|)>")
_ANSWER_CLOSES = re.compile(rf"<(?:/{_ANSWER_TAG_NAME}|\|end_of_(?:box|solution|answer)\|)>")
# Not after "or" or a slash, where it may be the second of two.
_TAGGED_ENDING = re.compile(rf"(?<! or )(?<!>/)<({_ANSWER_TAG_NAME})>([^<]++)</\1>\s*+")

_BOX_OPENS = re.compile(r"\\(?:boxed|fbox) ?\{")
# What ends before the box of "not \boxed{A}".
_DENIAL = re.compile(r"(?:\bnot|n['’]t) [$*\\(]{0,4}\Z")
# What lies between the boxes of a list.
_BETWEEN_BOXES = re.compile(r"[ $\\(),;]{0,9}(?:and[ $\\(]{1,9})?")
# As a reply repeats them from its instructions.
_EMPTY_MARK = re.compile(r"\\boxed\{ ?\}|<answer> ?</answer>")
_FENCED_LINE = re.compile(r"\s*+```\w{0,12}\r?\n([^\n`]++)\n```\s*+")
_BRACE = re.compile(r"\\[{}]|[{}]")
_LATEX_FONT = re.compile(r"\\(?:text(?:bf|it|rm|tt|sf)?|math(?:rm|bf|it|sf)|mbox) ?\{([^{}]*+)\}")
_LATEX_ESCAPE = re.compile(r"\\([%$&#_])|\{(,)\}|\\[!,]")
_LATEX_SPACE = re.compile(r"\\(?:[ ;:]|q?quad\b)")
_LATEX_MATH = re.compile(r"\$\$?([^$]++)\$\$?|\\[(\[](.+)\\[)\]]")
_FONT_DEPTH = 3

# The field "answer" or "choice" with one plain value, in JSON or as Python prints a dict.
_JSON_ANSWER = re.compile(
    r"""["'](?i:(?:final|short|correct|selected)?[_ ]?(?:answer|choice|option))["']"""
    r"""\s{0,9}:\s{0,9}(?:\[(?="[^"]{0,2000}"\]))?"""
    r"""(?:(?:null|None)\b|(?P<quoted>"(?:[^"\\]|\\.){0,2000}")"""
    r"""|'(?P<single>[^'\n]{0,2000})'(?=\s{0,9}[,}])"""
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
    if "}" in text or "</" in text:
        text = _EMPTY_MARK.sub("", text)
    for unwrap in (_inside_tags, _inside_json, _inside_box, _inside_fence):
        if not text:
            break
        text = unwrap(text)
    return (text and text.strip()) or None


def has_unclosed_block(reply: str) -> bool:
    """Whether the reply stops inside its reasoning or inside a box."""
    tag = _last_match(_REASONING_TAG, reply)
    if tag and tag["closes"] is None and not _ANSWER_CLOSES.search(reply, tag.end()):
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
    if first_turn := _ANSWER_THEN_ANOTHER_TURN.match(reply):
        return first_turn[1]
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
        if tag["closes"] is None:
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
    if "\\" not in text or not (boxes := deque(_BOX_OPENS.finditer(text), maxlen=2)):
        return text
    box = boxes.pop()
    end = _closing_brace(text, box.end())
    if end is None or follows_another(text, box.start()) or offers_another(text, end + 1):
        return None
    if _DENIAL.search(text, max(0, box.start() - 12), box.start()):
        return None
    content = text[box.end() : end]
    if boxes and (earlier_end := _closing_brace(text, boxes[0].end())):
        is_list = _BETWEEN_BOXES.fullmatch(text, earlier_end + 1, box.start())
        if is_list and earlier_end < box.start() and text[boxes[0].end() : earlier_end] != content:
            return None
    return plain_latex(content)


def _inside_fence(text: str) -> str:
    fenced = _FENCED_LINE.fullmatch(text)
    return fenced[1] if fenced else text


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
