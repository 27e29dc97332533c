"""Sentences, and the wording by which a reply denies, hedges, declines or concludes."""

import re

# Words around a mark are read this far, so that many marks can't make the work quadratic.
NEARBY = 200

# A period after an initial or a title ends no sentence.
_SENTENCE_END = re.compile(
    r"[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|vs|Co)\.)(?<!\bMrs\.)"
    r"""["”'*)]{0,3}(?= {1,9}["“*(]{0,3}[A-Z])|[\n。\uff01\uff1f]"""
)
_CLAUSE_END = re.compile(r"(?s:.*)(?:[.!?,;:]\s|[\n。\uff0c]|\b(?:so|but|therefore|thus)\s)")

NEGATION = re.compile(
    r"\b(?:not|no|never|neither|nor|none|cannot|except|excluding|unlike|unlikely|hardly|doubt"
    r"|incorrect|wrong|false that|untrue|rules? out|ruled out|eliminat\w+|rather than|instead of"
    r"|other than|(?:anything|everything|all) but|far from)\b|n['\u2019]t\b|不是|并非|不对|错误",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:if|whether|unless|suppose|assuming)\b", re.IGNORECASE)
_REJECTED_AFTER = re.compile(
    r"""[\s*_"”')\].,:]{0,6}(?:(?:but|which|that|this|it|option|answer) ){0,3}"""
    r"(?:(?:is|are|was|would be|seems) )?"
    r"(?:incorrect|wrong|ruled out|(?:not|isn't|cannot be|can't be) (?:the |a )?"
    r"(?:correct|right|answer|best|true|it\b))",
    re.IGNORECASE,
)

_GUESS = r"(?:maybe|perhaps|possibly|alternatively)"
_COULD_BE = (
    r"(?:it|they|this|that|the answer) (?:could|might|may|can) "
    r"(?:also |equally |just as well |well )?be"
)
_ANOTHER_AFTER = re.compile(
    r"""[\s*_$"”'\\)\].,;?(]{0,9}"""
    rf"(?:or\b|或|(?:and |but |though |although |however, )?(?:{_GUESS}\b|{_COULD_BE}\b))",
    re.IGNORECASE,
)
_ANOTHER_BEFORE = re.compile(rf"""(?:\bor|\b{_GUESS}|或者?|[>}}*] ?/)[\s*_$"“'\\(\[,]{{0,9}}\Z""")
SECOND_GUESS = re.compile(
    rf"(?:^|[.!?;]\s)\s?(?:or\b|{_GUESS}\b|actually\b|wait\b|no, wait\b)"
    r"|\b(?:could|might|may) (?:also|equally|just as well) be\b"
    r"|\b(?:but|though|although|however,) (?:it|they) (?:could|might|may) be\b"
    r"|\banother (?:possib|answer|option|guess)|\bis also (?:possible|correct|plausible)",
    re.IGNORECASE,
)

REFUSAL = re.compile(
    r"\b(?:cannot|can not|can['\u2019]t|unable to|not able to|(?:not |im)possible to(?<!\bis possible to)"
    r"|no way (?:to|of)|hard to|difficult to) (?:be |\w{1,12}ly ){0,2}"
    r"(?:determin|tell|say|answer|identif|confirm|know|provid|verif|help|assist|read)"
    r"|\b(?:not enough|insufficient|no) (?:information|context)\b"
    r"|\bI(?: am|['\u2019]m) (?:not sure|unsure|not certain)|\bI (?:do not|don['\u2019]t) know"
    r"|\bI have no idea|\bit(?: is|['\u2019]s) (?:unclear|not clear)"
    r"|\bnone of (?:the|these) (?:\w{1,12} )?(?:options|choices|answers|above)|无法",
    re.IGNORECASE,
)
CONCLUSION = re.compile(
    r"[\s*#_]{0,9}(?:therefore|thus|hence|so\b|consequently|in conclusion|conclusion|overall"
    r"|in summary|as a result|based on (?:this|these|the above)|given (?:this|these)"
    r"|this means|因此|所以|综上)",
    re.IGNORECASE,
)


def first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(text)
    return text[: end.end()].rstrip() if end else text


def split_sentences(text: str) -> list[str]:
    ends = [end.end() for end in _SENTENCE_END.finditer(text)]
    pieces = (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return list(filter(None, map(str.strip, pieces)))


def clause_before(text: str, position: int) -> str:
    before = text[max(0, position - NEARBY) : position]
    end = _CLAUSE_END.match(before)
    return before[end.end() :] if end else before


def is_asserted(text: str, start: int, end: int) -> bool:
    """Whether the words at this span are stated, and not denied, supposed or rejected."""
    before = clause_before(text, start)
    return not (
        NEGATION.search(before) or _CONDITION.search(before) or _REJECTED_AFTER.match(text, end)
    )


def offers_another(text: str, end: int) -> bool:
    """Whether an answer that ends here goes on with "or", "but it might be" or the like."""
    return _ANOTHER_AFTER.match(text, end) is not None


def follows_another(text: str, start: int) -> bool:
    """Whether an answer that starts here comes after "or" or the like."""
    return _ANOTHER_BEFORE.search(text, max(0, start - 24), start) is not None
