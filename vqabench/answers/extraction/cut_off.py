"""Whether a reply ran into the limit on its length."""

import re

from vqabench.answers.extraction.markup import has_unclosed_block

# Short answers have no final period either, so only longer text can be judged by its ending.
_FEWEST_CHARACTERS = 80
_FINISHED = re.compile(
    r"""(?:(?<!\n\d)[.!?。！？][\s"”'*_)\]]{0,4}|[>}▷]|```|\}\s?(?:\$\$?|\\[)\]])"""
    r"""|[^\s:*]\*\*(?<!\n\*\*))\Z"""
)
# A last line such as "B", "B. its text" or "Answer: red" needs no period.
_CLOSING_LINE = re.compile(
    r"(?:\n[*(]{0,3}[A-Z][.)*]{0,3}|(?i:answer|correct option)(?: is|\**:)[*:]{0,3}\s{1,3}[*(]{0,3}"
    r"(?:[A-Z][.)][^\n]{0,120}|[^\s*:]{1,30})(?<!\bthe)(?<!\ba)(?<!\bis))\Z"
)


def looks_cut_off(reply: str) -> bool:
    """True if the reply stops inside its reasoning, or is long and stops in mid-sentence."""
    if has_unclosed_block(reply):
        return True
    text = reply.rstrip()
    if len(text) < _FEWEST_CHARACTERS:
        return False
    return not (
        _FINISHED.search(text, len(text) - 8) or _CLOSING_LINE.search(text, max(0, len(text) - 160))
    )
