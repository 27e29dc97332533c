"""Lists and objects written into one cell of a table. They are parsed, never evaluated."""

import re
import warnings
from contextlib import suppress
from typing import Any

import msgspec

from vqabench import limits
from vqabench.errors import shorten

_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[-+]?[0-9.][0-9.eE+-]*+"""
_ITEMS = re.compile(_ITEM, re.DOTALL)
# NumPy prints lists without commas, which Python would read as one joined string.
_FLAT_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s*+,?\s*+)*+\]", re.DOTALL)
_GAP_BETWEEN_OBJECTS = re.compile(r"\}\s+\{")
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def looks_like_list(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.lstrip().startswith("[") and cell.rstrip().endswith("]")
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) >= 1


def as_list(cell: Any) -> list[Any]:
    """A list, or a JSON, Python or NumPy list literal."""
    if type(cell) is list:
        return cell
    if not isinstance(cell, str):
        if looks_like_list(cell):
            return list(cell.tolist() if hasattr(cell, "tolist") else cell)
    elif len(cell) > limits.LIST_CELL_CHARACTERS:
        raise ValueError(f"a list is longer than {limits.LIST_CELL_CHARACTERS:,} characters")
    else:
        with suppress(*_NOT_A_LITERAL):
            if isinstance(items := _parse(cell.strip()), list | tuple):
                return items if isinstance(items, list) else list(items)
    raise ValueError(f'expected a list such as ["cat", "kitten"], found {shorten(cell)}')


def as_object(cell: Any) -> dict[Any, Any] | None:
    """A dict, or a JSON or Python literal of one. None for anything else."""
    if isinstance(cell, str) and cell.startswith("{") and len(cell) <= limits.LIST_CELL_CHARACTERS:
        with suppress(*_NOT_A_LITERAL):
            cell = _parse(cell.strip())
    return cell if isinstance(cell, dict) else None


def _parse(text: str) -> Any:
    if text.startswith("['") and text.endswith("']") and "\\" not in text:
        items = text[2:-2].split("', '")
        if text.count("'") == 2 * len(items):
            return items
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    if _FLAT_LIST.fullmatch(text):
        return [
            item[1:-1] if item[0] in "'\"" and "\\" not in item else _literal(item)
            for item in _ITEMS.findall(text)
        ]
    return _literal(_GAP_BETWEEN_OBJECTS.sub("}, {", text))


def _literal(text: str) -> Any:
    import ast

    with warnings.catch_warnings(action="ignore"):  # about unknown backslash escapes
        return ast.literal_eval(text)
