"""Answers as their author meant them, undoing what saving a table does to them."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from vqabench.io.columns import Column, as_text
from vqabench.io.list_cells import as_list, looks_like_list

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+(\.0+)?")
_BOOLEAN = re.compile(r"True|False|TRUE|FALSE|true|false")


def only_item(cell: Any) -> Any:
    """What a list of one holds, however deep; None for an empty list; any other cell as it is."""
    while not isinstance(cell, str) and looks_like_list(cell) and len(cell) <= 1:
        cell = next(iter(as_list(cell)), None)
    return cell


def is_several(cell: Any) -> bool:
    return isinstance(cell, dict) or (not isinstance(cell, str) and looks_like_list(cell))


def answer_text(cell: Any) -> str:
    """A list or an object reads as it would from a CSV file."""
    if not is_several(cell):
        return as_text(cell)
    return str(cell if isinstance(cell, dict) else as_list(cell))


def parsed_lists(texts: Column) -> list[Any] | None:
    """The cells with their list literals parsed, if the column as a whole is made of those."""
    lists = [
        code for code, text in enumerate(texts.labels) if "[" in text and looks_like_list(text)
    ]
    if not lists:
        return None
    uses = np.bincount(texts.codes, minlength=len(texts.labels))
    blanks = uses[texts.labels.index("")] if "" in texts.labels else 0
    if 2 * uses[lists].sum() <= len(texts) - blanks:
        return None
    cells = list(map(_list_or_text, texts.labels))
    return list(map(cells.__getitem__, texts.codes.tolist()))


def _list_or_text(text: str) -> Any:
    if looks_like_list(text):
        with suppress(ValueError):
            return as_list(text)
    return text


def spelled_alike(answers: Column) -> Column:
    """A column of numbers, or one of booleans, in the spelling that it has when read from JSON."""

    def all_are(pattern: re.Pattern[str]) -> bool:
        return all(map(pattern.fullmatch, filter(None, answers.labels)))

    if all_are(_WHOLE_NUMBER):
        return answers.map(lambda text: text.partition(".")[0])
    if all_are(_NUMBER):
        return answers.map(lambda text: text.removesuffix(".0"))
    if all_are(_BOOLEAN):
        return answers.map(str.lower)
    return answers
