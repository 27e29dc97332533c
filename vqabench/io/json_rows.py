"""JSON records, decoded a block at a time into packed columns, so that they never all exist."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, count
from operator import attrgetter
from typing import IO, Any

import msgspec
import numpy as np

from vqabench.io.column_sources import Packed, concatenated, held
from vqabench.io.columns import Column, Ints, TextLists
from vqabench.io.json_text import allowing_nan
from vqabench.io.records import (
    Place,
    Records,
    record_number,
    refuse_large_table,
    refuse_other_than_objects,
)

BLOCK_BYTES = 2**18
_FIRST_KEY = re.compile(rb'\s*(\{\s*"[^"]*")')
_NOT_IN_A_FIELD_NAME = re.compile(r'[\\"\x00-\x1f]')
_ANSWERS = "answers"


class _Answer(msgspec.Struct, gc=False):
    """An object in a record's `answers`. Skipping its other keys saves most of the time."""

    answer: str


class _ColumnPacker:
    """Packs strings, lists of strings and integers for as long as a column holds nothing else."""

    def __init__(self, earlier_rows: int) -> None:
        self._table: dict[str, int] = defaultdict(count().__next__)
        # Each block is codes, codes with their counts, or cells. The labels come at the end.
        self._texts: list[Ints] = []
        self._counts: list[Ints] = []
        self._others: list[Packed] = [[None] * earlier_rows] if earlier_rows else []

    def add(self, cells: list[Any]) -> None:
        kinds = set(map(type, cells))
        if kinds == {str} and not self._others and not self._counts:
            self._texts.append(self._coded(cells, len(cells)))
        elif kinds == {list} and self._takes_lists() and _are_strings(chain.from_iterable(cells)):
            self._add_lists(cells, chain.from_iterable(cells))
        elif kinds == {int} and min(cells) >= -(2**63) and max(cells) < 2**63:
            self._others.append(np.fromiter(cells, np.int64, len(cells)))
        else:
            self._others.append(cells)

    def add_answers(self, cells: list[list[_Answer]]) -> None:
        if self._takes_lists():
            self._add_lists(cells, map(attrgetter("answer"), chain.from_iterable(cells)))
        else:
            self._others.append([[one.answer for one in answers] for answers in cells])

    def _takes_lists(self) -> bool:
        return not self._others and len(self._counts) == len(self._texts)

    def _add_lists(self, cells: list[Any], texts: Iterable[str]) -> None:
        counts = np.fromiter(map(len, cells), np.int32, len(cells))
        self._counts.append(counts)
        self._texts.append(self._coded(texts, int(counts.sum())))

    def _coded(self, texts: Iterable[str], length: int) -> Ints:
        return np.fromiter(map(self._table.__getitem__, texts), np.int32, length)

    def packed(self) -> Packed:
        if not self._texts:
            return concatenated(self._others)
        texts = Column(np.concatenate(self._texts), list(self._table))
        first = TextLists(texts, np.concatenate(self._counts)) if self._counts else texts
        return concatenated([first, *self._others])


def _are_strings(items: Iterable[object]) -> bool:
    return set(map(type, items)) <= {str}


class RowReader:
    """Decodes records into a struct of the keys seen so far, which is twice as fast as dicts."""

    def __init__(self, source: str, place: Place = record_number) -> None:
        self.source, self.place, self.length = source, place, 0
        self._columns: dict[str, _ColumnPacker] = {}
        self._row_type: Any = None
        self._skims_answers = False

    def add_array(self, array: bytes | msgspec.Raw) -> None:
        stream = io.BytesIO(array)
        stream.seek(1)
        self._add_block(b"[" + self.add_items_from(stream))

    def add_items_from(self, stream: IO[bytes]) -> bytes:
        """Read an array from just after its bracket. Return the rest, from the start of a record.

        A block is cut where the first record's first key comes again. If that is not between two
        records, the block is no valid array, and what is left goes back to the caller.
        """
        rest = stream.read(BLOCK_BYTES)
        opening = _FIRST_KEY.match(rest)
        with suppress(msgspec.DecodeError):
            while opening and (more := stream.read(max(BLOCK_BYTES, len(rest)))):
                rest += more
                if (cut := rest.rfind(opening[1])) > 0 and (comma := rest.rfind(b",", 0, cut)) > 0:
                    self._add_block(b"[%b]" % rest[:comma])
                    rest = rest[comma + 1 :]
        return rest + stream.read()

    def add_lines_from(self, stream: IO[bytes]) -> None:
        while block := stream.read(BLOCK_BYTES):
            self._add_block(block + stream.readline(), as_lines=True)

    def records(self, container: str) -> Records:
        columns = [(title, held(column.packed())) for title, column in self._columns.items()]
        return Records(self.source, self.length, columns, self.place, container)

    def _add_block(self, block: bytes, *, as_lines: bool = False) -> None:
        if self._row_type:
            with suppress(msgspec.ValidationError):  # a new key, or answers in another form
                self._add_structs(_decode(block, self._row_type, as_lines=as_lines))
                return
        rows = _decode(block, Any, as_lines=as_lines)
        refuse_other_than_objects(self.source, rows, lambda row: self.place(self.length + row))
        titles = dict.fromkeys(chain(self._columns, chain.from_iterable(rows)))
        refuse_large_table(self.source, self.length + len(rows), len(titles))
        for title in titles:
            if title not in self._columns:
                self._columns[title] = _ColumnPacker(self.length)
        if rows:
            self._add_dicts(rows)
            self._learn_row_type()

    def _add_structs(self, rows: list[Any]) -> None:
        refuse_large_table(self.source, self.length + len(rows), len(self._columns))
        if not rows:
            return
        fields = self._row_type.__struct_fields__
        for field, (title, column) in zip(fields, self._columns.items(), strict=True):
            cells = list(map(attrgetter(field), rows))
            if title == _ANSWERS and self._skims_answers:
                column.add_answers(cells)
            else:
                column.add(cells)
        self.length += len(rows)

    def _add_dicts(self, rows: list[dict[str, Any]]) -> None:
        for title, column in self._columns.items():
            cells = [row.get(title) for row in rows]
            if title == _ANSWERS:
                answers = _as_answer_objects(cells)
                self._skims_answers = answers is not None
                if answers is not None:
                    column.add_answers(answers)
                    continue
            column.add(cells)
        self.length += len(rows)

    def _learn_row_type(self) -> None:
        self._row_type = None
        if any(map(_NOT_IN_A_FIELD_NAME.search, self._columns)):
            return
        titles = {f"column{position}": title for position, title in enumerate(self._columns)}
        fields: list[Any] = [
            (field, list[_Answer])
            if title == _ANSWERS and self._skims_answers
            else (field, Any, None)
            for field, title in titles.items()
        ]
        self._row_type = msgspec.defstruct(
            "Row", fields, rename=titles, forbid_unknown_fields=True, kw_only=True, gc=False
        )


def _as_answer_objects(cells: list[Any]) -> list[list[_Answer]] | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(cells, list[list[_Answer]])
    return None


def _decode(block: bytes, row_type: Any, *, as_lines: bool) -> list[Any]:
    if as_lines:
        return allowing_nan(msgspec.json.Decoder(row_type).decode_lines, block)
    return allowing_nan(msgspec.json.Decoder(list[row_type]).decode, block)
