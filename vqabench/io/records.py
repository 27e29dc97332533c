"""A file's records as named columns, whatever format held them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from vqabench import limits
from vqabench.errors import FileError, a_few, shorten
from vqabench.io.columns import Column, Floats, Ids, as_id, as_ids, as_text

T = TypeVar("T")
Cells = Sequence[Any]
Fetch = Callable[[], Iterable[Any]]

ID_COLUMNS = ("question_id", "qid", "ques_id", "id", "index")
IMAGE_COLUMNS = ("image_id", "img_id", "image_name", "image_path", "img_fn", "image", "file_name")
OTHER_TASK_ID_COLUMNS = ("doc_id", "annot_id", "sent_id")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+")
_NOT_A_WORD = re.compile(r"[\W_]+")


def column_key(title: object) -> str:
    """`Question ID`, `questionId` and `question_id` name one column."""
    return _NOT_A_WORD.sub("", str(title)).lower()


_KEY_COLUMNS = frozenset(map(column_key, ID_COLUMNS + IMAGE_COLUMNS + OTHER_TASK_ID_COLUMNS))


def names_an_id(titles: Iterable[object]) -> bool:
    return not _KEY_COLUMNS.isdisjoint(map(column_key, titles))


def _as_number(cell: Any) -> float:
    if isinstance(cell, str) and "," in cell:  # as spreadsheets write them in much of the world
        if _THOUSANDS.fullmatch(cell.strip()):
            raise ValueError(f"the comma in {cell} may mark decimals or thousands; use a period")
        cell = cell.replace(",", ".")
    return float(cell)


def _record_number(row: int) -> str:
    return f"record {row + 1}"


class Records:
    """Columns are fetched only when asked for, so unused ones cost nothing."""

    def __init__(
        self,
        source: str,
        length: int,
        columns: Iterable[tuple[str, Fetch]],
        place: Callable[[int], str] = _record_number,
    ) -> None:
        self.source, self.length, self.place = source, length, place
        self.layout = "table"
        self.titles: dict[str, str] = {}
        self._fetchers: dict[str, list[Fetch]] = {}
        for title, fetch in columns:
            if key := column_key(title):
                self.titles.setdefault(key, str(title).strip())
                self._fetchers.setdefault(key, []).append(fetch)
        if not length:
            raise FileError(f"{source} holds no records.")
        refuse_large_table(source, length, len(self.titles))

    @classmethod
    def from_columns(cls, source: str, columns: Mapping[str, Cells]) -> "Records":
        lengths = set(map(len, columns.values()))
        if len(lengths) > 1:
            raise FileError(f"{source}: its columns differ in length.")
        fetchers = [(title, partial(columns.__getitem__, title)) for title in columns]
        return cls(source, max(lengths, default=0), fetchers)

    @classmethod
    def from_rows(
        cls, source: str, rows: Sequence[Any], place: Callable[[int], str] = _record_number
    ) -> "Records":
        if not all(issubclass(kind, dict) for kind in set(map(type, rows))):
            row = next(n for n, value in enumerate(rows) if not isinstance(value, dict))
            raise FileError(
                f"{source}, {place(row)}: expected an object with an id, "
                f"found {shorten(rows[row])}."
            )
        titles = chain(rows[0], sorted(set().union(*rows) - set(rows[0]), key=str)) if rows else ()

        def fetch(title: str) -> Cells:
            return [row.get(title) for row in rows]

        return cls(source, len(rows), [(title, partial(fetch, title)) for title in titles], place)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.titles

    def find(self, *names: str) -> str | None:
        """The first of these columns that the file has."""
        return next((name for name in names if name in self), None)

    def require(self, *names: str) -> str:
        if found := self.find(*names):
            return found
        raise FileError(f"{self.source} has no {names[0]} column. It has: {self.listing()}.")

    def listing(self) -> str:
        return a_few(self.titles.values(), 20)

    def add(self, title: str, cells: Cells) -> None:
        self.titles[column_key(title)] = title
        self._fetchers[column_key(title)] = [lambda: cells]

    def values(self, name: str) -> Cells:
        cells = self.stream(name)
        return cells if isinstance(cells, Sequence) else list(cells)

    def stream(self, name: str) -> Iterable[Any]:
        """A column's cells, for a single pass."""
        first, *others = self._fetchers[column_key(self.require(name))]
        cells = first()
        for fetch in others:  # the same name again, or spelled another way in some records
            pairs = list(zip(cells, fetch(), strict=True))
            for row, (one, other) in enumerate(pairs):
                if one is not None and other is not None and one != other:
                    raise self.error(row, f"two columns are named {name}; rename one")
            cells = [other if one is None else one for one, other in pairs]
        return cells

    def error(self, row: int, problem: object) -> FileError:
        return FileError(f"{self.source}, {self.place(row)}: {problem}.")

    def convert(self, name: str, change: Callable[[Any], T]) -> list[T]:
        """Each cell of a column through `change`, whose ValueError gains the cell's place."""
        converted: list[T] = []
        try:
            converted.extend(map(change, self.stream(name)))
        except (ValueError, TypeError, OverflowError) as problem:
            title = self.titles[column_key(name)]
            raise self.error(len(converted), f"in {title}, {problem}") from problem
        return converted

    def ids(self, name: str) -> Ids:
        with suppress(ValueError):
            return as_ids(self.values(name))
        return as_ids(self.convert(name, as_id))  # fails again, now with the place

    def text(self, name: str) -> Column:
        with suppress(TypeError):
            column = Column.of(self.stream(name))
            kinds = set(map(type, column.labels))
            if kinds == {str}:
                return column
            if kinds == {int}:
                return Column(column.codes, list(map(str, column.labels)))
            if kinds == {str, type(None)}:
                return column.map(as_text)
        return Column.of(self.convert(name, as_text))

    def numbers(self, name: str) -> Floats:
        numbers = np.array(self.convert(name, _as_number))
        if len(bad := np.flatnonzero(~np.isfinite(numbers))):
            raise self.error(int(bad[0]), f"{name} is not a finite number")
        return numbers


def refuse_large_table(source: str, rows: int, columns: int) -> None:
    for size, limit, what in (
        (rows, limits.RECORDS, "records"),
        (columns, limits.COLUMNS, "columns"),
        (rows * columns, limits.CELLS, "cells"),
    ):
        if size > limit:
            raise FileError(f"{source} has {size:,} {what}; the limit is {limit:,}.")
