"""The steps by which VQA scorers normalize an answer."""

import re
import string
import unicodedata

MARKS = ';/[]"{}()=+\\_-><@`,?!'
_MARK = re.compile(f"[{re.escape(MARKS)}]")
_MARK_OR_PERIOD = re.compile(f"[{re.escape(MARKS)}.]")
_DIGIT_COMMA_DIGIT = re.compile(r",(?<=\d,)\d")  # a leading literal is found much faster
_LETTERS_AS_A = bytes.maketrans(string.ascii_letters.encode(), b"a" * len(string.ascii_letters))
_QUESTION_WORD = re.compile(r"[\w']+")
_BREAK = re.compile(r"[\W_]")
_LOOSE_PERIOD = re.compile(r"\.(?!\d)")
_ALL_BOLD = re.compile(r"\s*\*\*([^*]+)\*\*\.?\s*")
_FULL_WIDTH_OFFSET = 0xFEE0
_ASCII_TWINS = {
    **{code + _FULL_WIDTH_OFFSET: code for code in range(33, 127) if not chr(code).isalnum()},
    ord("。"): ord("."),
    ord("、"): ord(","),
}
# The official script passes re.UNICODE, which is 32, where a count belongs.
_PERIODS_DELETED = 32

_CONTRACTIONS = """
    'ow's'at 'twas ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't
    hadn't've hasn't haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am
    might've mightn't mightn't've must've mustn't needn't not've o'clock oughtn't shan't she'd've
    should've shouldn't shouldn't've somebody'd've somebody'll somebody's someone'd someone'd've
    someone'll someone's something'd something'd've something'll that's there'd there'd've there're
    there's they'd they'd've they'll they're they've wasn't we'd've we've weren't what'll what're
    what's what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're
    why's won't would've wouldn't wouldn't've y'all y'all'd've y'all'll you'd you'd've you'll you're
    you've
"""
NUMBER_WORDS = (
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
)
_WORD_CHANGES = {
    **{
        word[:position] + word[position + 1 :]: word
        for word in _CONTRACTIONS.split()
        for position, character in enumerate(word)
        if character == "'"
    },
    "somebody'd": "somebodyd",  # backwards in the official table
    **{word: str(digit) for digit, word in enumerate(NUMBER_WORDS)},
    "none": "0",
    **dict.fromkeys(("a", "an", "the"), ""),
}


def fewest_words(text: str) -> int:
    """No step here leaves fewer: none joins words, or drops one that starts with four letters."""
    return f" {text[:120]}".encode(errors="replace").translate(_LETTERS_AS_A).count(b" aaaa")


def most_words(text: str) -> int:
    """No step here makes more: none cuts between letters or digits."""
    return 1 if text.isalnum() else 1 + len(_BREAK.findall(text))


def split_question(text: str) -> list[str]:
    return _QUESTION_WORD.findall(text.lower())


def untouched(text: str) -> str:
    return text


def clean(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ").strip()


def punctuation(text: str) -> str:
    result = text
    if marks := _MARK.findall(text):
        delete_all = "," in marks and _DIGIT_COMMA_DIGIT.search(text)
        for mark in set(marks):
            deleted = delete_all or f"{mark} " in text or f" {mark}" in text
            result = result.replace(mark, "" if deleted else " ")
    return _LOOSE_PERIOD.sub("", result, _PERIODS_DELETED) if "." in result else result


def words(text: str) -> str:
    parts = text.lower().split()
    return " ".join(filter(None, map(_WORD_CHANGES.get, parts, parts)))


def full(text: str) -> str:
    if text.replace(" ", "").isalnum():  # most answers; the first two steps have nothing to do
        return words(text)
    return words(punctuation(clean(text)))


def unified(text: str) -> str:
    """Accents composed, and the marks of East Asian text as their ASCII twins."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_ASCII_TWINS)


def standard(text: str) -> str:
    if "**" in text and (bold := _ALL_BOLD.fullmatch(text)):
        text = bold[1]
    return full(unified(text))


def lower_case(text: str) -> str:
    return text.strip().lower()


def word_set(text: str) -> str:
    """For answers that are lists, whose order means nothing."""
    return " ".join(sorted(set(standard_form(text).split())))


def standard_form(text: str) -> str:
    """The form in which `standard` compares an answer: Full, unless that leaves nothing of it."""
    return standard(text) or bare(text) or clean(text)


def mmf(text: str) -> str:
    """MMF's own step, then Full."""
    return full(text.lower().replace(",", "").replace("?", "").replace("'s", " 's").strip())


def bare(text: str) -> str:
    """Lower case without marks: keeps the articles, for answers that are nothing else."""
    return " ".join(_MARK_OR_PERIOD.sub("", unified(text).lower()).split())
