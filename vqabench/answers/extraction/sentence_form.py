"""Whether an answer is written as a sentence. Every open-ended score asks this."""

import re

# In lower case only, since a title may hold "Is". The last line is for "it's" and "they're".
_FINITE_VERB = re.compile(
    r" (?:is|are|was|were|has|have|says|reads|shows|appears?|seems?|looks|cannot|could|might"
    r"|does|do|can(?! of)|[a-z]{3,9}s(?= an? ))(?:n?['’]t)?[ :]"
    r"|['’](?:(?<=[Ii]t.|[Hh]e.|re.|at.)s|re|m) (?=[a-z\d\"]|\S+\Z)"
)
_SUBJECT = re.compile(
    r"(?:the|this|that|these|those|there|it|he|she|they|i|an?|his|her|their|its)\b", re.IGNORECASE
)
YES_OR_NO_THEN_MORE = re.compile(
    r"(?:yes|no)(?:(?:[,.!;:]| [-–—])\s{1,3}(?=[a-z]+[ '’])| (?=(?:it|he|she|they|there)[ '’]))",
    re.IGNORECASE,
)
# Titles have capitals on all but their shortest words.
_LONG_LOWER_CASE_WORD = re.compile(r" (?!(?:with|from|into)\b)[a-z]{4}")
_OPENING = 200


def is_sentence(text: str) -> bool:
    """Whether the text is a statement, and not a word, a phrase, a name or a title."""
    if " " not in text:
        return False
    opening = text[:_OPENING].lstrip()
    if opening.count(" ") < 2 and "'s " not in opening and "’s " not in opening:
        return False
    if YES_OR_NO_THEN_MORE.match(opening):
        return True
    has_period = text.rstrip().endswith((".", '."', ".”", ".**")) or len(text) > _OPENING
    if _FINITE_VERB.search(opening):
        return has_period or ". " in opening or _SUBJECT.match(opening) is not None
    if not has_period or opening.count(" ") < 3:
        return False
    return bool(_SUBJECT.match(opening) and _LONG_LOWER_CASE_WORD.search(opening))
