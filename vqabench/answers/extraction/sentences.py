"""The short answer in an open-ended reply that is written in sentences."""

import re

from vqabench.answers.extraction import marks, prose
from vqabench.answers.extraction.phrases import answer_phrase
from vqabench.answers.extraction.yes_no import yes_or_no

_FINITE_VERB = re.compile(
    r" (?:is|are|was|were|has|have|says|reads|shows|appears?|seems?|looks|can|cannot|could|might"
    r"|does|do)(?:n't)?[ :]|(?<=[Ii]t|[Hh]e|re|at)['\u2019]s |(?<=ey)['\u2019]re "
)
_SUBJECT = re.compile(
    r"(?:the|this|that|these|those|there|it|he|she|they|i|an?|his|her|their|its)\b", re.IGNORECASE
)
_YES_OR_NO_THEN_MORE = re.compile(r"(?:yes|no)(?:[,.!;:]| [-–—])\s{1,3}[a-z]+[ ']", re.IGNORECASE)
_LOWER_CASE_WORDS = re.compile(r" [a-z]+ [a-z]+[ .]")

_LEAD_IN = re.compile(
    r"(?:(?:based on|according to|judging|looking at|from|in (?:the|this)|as (?:shown|seen))"
    r"[^,]{0,80}|therefore|thus|so|hence|well|sure|overall|in conclusion), ",
    re.IGNORECASE,
)

# A sentence this long is a description. Reading stops there, so that time stays bounded.
_LONGEST_SENTENCE = 1000


def is_sentence(text: str) -> bool:
    """Whether the text is a statement, and not a word, a phrase, a name or a title."""
    if " " not in text or text.count(" ", 0, 200) < 2:
        return False
    opening = text[:200].lstrip()
    if _YES_OR_NO_THEN_MORE.match(opening):
        return True
    has_period = text.rstrip().endswith((".", '."', ".**")) or ". " in opening
    if _FINITE_VERB.search(opening):
        return has_period or _SUBJECT.match(opening) is not None or len(text) > 200
    return has_period and bool(_SUBJECT.match(opening) and _LOWER_CASE_WORDS.search(opening))


def short_answer(reply: str, question: str) -> str | None:
    """The few words with which the reply answers, or None if it hedges, denies or declines."""
    marked = marks.marked_answer(reply)
    if marked is None or not is_sentence(marked):
        return marked
    text = marked.replace("**", "").strip()
    if _YES_OR_NO_THEN_MORE.match(text):
        return yes_or_no(text)
    sentence = _answering_sentence(text)
    if len(sentence) > _LONGEST_SENTENCE or prose.REFUSAL.search(sentence):
        return None
    if len(sentence) < len(text) and prose.SECOND_GUESS.search(text):
        return None
    if not is_sentence(sentence) and not _FINITE_VERB.search(sentence):
        return sentence.removesuffix(".")  # a short answer, and then its explanation
    return answer_phrase(sentence, _bare_question(question))


def _bare_question(question: str) -> str:
    """In lower case, without the instruction, hint or OCR tokens that a prompt puts around it."""
    asked, mark, _ = question.partition("?")
    line = asked.rpartition("\n")[2] if mark else asked.strip().partition("\n")[0]
    line = line[-_LONGEST_SENTENCE:].lower().replace("\u2019", "'")
    return line.rpartition(". ")[2].rpartition(": ")[2].strip() if mark else line


def _answering_sentence(text: str) -> str:
    sentence = prose.first_sentence(text)
    if len(sentence) < len(text):
        last = prose.split_sentences(text[-_LONGEST_SENTENCE:])[-1]
        if prose.CONCLUSION.match(last):
            sentence = last
    lead_in = _LEAD_IN.match(sentence)
    return sentence[lead_in.end() :] if lead_in else sentence
