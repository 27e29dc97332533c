"""What an open-ended question asks for, as far as its wording tells."""

import re
from dataclasses import dataclass
from functools import lru_cache

from vqabench.answers.extraction.word_lists import AUXILIARIES, DETERMINERS, PREPOSITIONS

# A word, with the signs that belong to an amount, a time or a name. A comma counts as a word.
WORD = re.compile(r"[$€£#]?(?:(?<![\w-])-(?=\d))?\w++(?:[-'’.:/&]\w++|,\d{3})*+%?|[,&]")

_LONGEST = 1000
_ASKS_FOR_TEXT = re.compile(r"\b(?:says?|written|title|text|words?|slogan|phrase|read|quote)\b")
_REQUEST = re.compile(
    r"(?:can|could|would|will|do) (?:you|anyone|someone) (?:please )?(?!see|think)"
)


@dataclass(slots=True)
class Question:
    """A question in lower case. It may be empty."""

    text: str
    words: list[str]

    @classmethod
    def from_prompt(cls, prompt: str) -> "Question":
        """Drops the instruction, hint or OCR tokens that a prompt puts around the question."""
        asked, mark, _ = prompt.partition("?")
        line = asked.rpartition("\n")[2] if mark else asked.strip().partition("\n")[0]
        text = line[-_LONGEST:].lower().replace("’", "'").rpartition("question: ")[2].strip()
        return cls(text, WORD.findall(text))

    @property
    def is_request(self) -> bool:
        """A request such as "Can you tell me what this is?" asks for more than a yes."""
        return _REQUEST.match(self.text) is not None

    @property
    def asks_yes_or_no(self) -> bool:
        opens_with_verb = bool(self.words) and self.words[0] in AUXILIARIES
        return opens_with_verb and "or" not in self.words and not self.is_request

    @property
    def asks_for_number(self) -> bool:
        return "how many" in self.text or "number of" in self.text

    @property
    def asks_for_colour(self) -> bool:
        return "color" in self.text or "colour" in self.text

    @property
    def asks_why(self) -> bool:
        return "why" in self.words[:1] + self.words[-1:]

    @property
    def asks_for_text(self) -> bool:
        return _ASKS_FOR_TEXT.search(self.text) is not None

    @property
    def asks_for_subject(self) -> bool:
        """True for "What is on the bed?", and false for "What is the cat on?"."""
        if not self.words or self.words[0].removesuffix("'s") not in ("who", "what", "which"):
            return False
        for word, following in zip(self.words, self.words[1:], strict=False):
            if word in AUXILIARIES or word.endswith("'s"):
                return following not in DETERMINERS and self.words[-1] not in PREPOSITIONS
        return True


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Enough to see that "wears" repeats "wearing"."""
    word = word.removesuffix("'s")
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    for ending in ("ing", "ed"):
        if len(word) > len(ending) + 2 and word.endswith(ending):
            return word.removesuffix(ending).removesuffix("e")
    return word.removesuffix("s").removesuffix("e") if len(word) > 3 else word
