"""The errors that library code raises, which only the command line prints, and their wording."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any


class VqabenchError(Exception):
    """A problem that the user can mend; the message names the place and the remedy."""


class FileError(VqabenchError):
    """A file is missing, damaged, too large or in no known layout."""


class NoAnswers(FileError):
    """A file holds questions alone, as a test split does."""


class NotARun(FileError):
    """A file holds something else than predictions. In a folder, it is passed over."""


class MatchError(VqabenchError):
    """Inputs that are each valid do not belong together."""


class OtherBenchmark(MatchError):
    """A run is not for this benchmark: its ids, images or questions are another's."""


class NoCommonIds(OtherBenchmark):
    """A run and a benchmark share no id."""


class UnknownBenchmark(MatchError):
    """A run holds no references, and is for no benchmark that is registered."""


class MissingPredictions(MatchError):
    """A run leaves some of the benchmark unanswered."""

    def __init__(self, message: str, answered: int) -> None:
        super().__init__(message)
        self.answered = answered


class UsageError(VqabenchError):
    """An argument has no meaning here."""


class NoFigure(UsageError):
    """A benchmark's file can't give the metric. In a table of benchmarks, it is passed over."""


class ModelError(VqabenchError):
    """A model or its server could not answer."""


def shorten(value: object, width: int = 60) -> str:
    """A user's value, quoted and cut to fit a message."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def a_few(values: Iterable[object], count: int = 3) -> str:
    shown = [str(value)[:80] for value in islice(values, count + 1)]
    return ", ".join(shown[:count]) + (", ..." if len(shown) > count else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined_with_and(parts: Iterable[str]) -> str:
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last


def listed(given: Any) -> list[Any]:
    """An argument that may be one thing or several. A string or a dict is one."""
    is_one = isinstance(given, str | Mapping) or not isinstance(given, Sequence | Set | Iterator)
    return [given] if is_one else list(given)


def refuse_newer_format(source: object, version: object, newest: int) -> None:
    if isinstance(version, int) and version > newest:
        raise FileError(f"{source} was written by a newer vqabench. Upgrade to use it.")


def require_choice(kind: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"Unknown {kind} {shorten(value)}. Choose from: {', '.join(choices)}.")
