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

from vqabench.io.column_sources import Packed, held, unpacked
from vqabench.io.columns import Column, Ints, TextLists
from vqabench.io.json_text import decode_leniently
from vqabench.io.records import (
    Place,
    Records,
    record_number,
    refuse_large_table,
    refuse_other_than_objects,
)
from vqabench.io.titles import ANSWERS

BLOCK_BYTES = 2**17
_FIRST_KEY = re.compile(rb'\s*(\{\s*"[^"]*")')
_NOT_IN_A_FIELD_NAME = re.compile(r'[\\"\x00-\x1f]')


class _Answer(msgspec.Struct, gc=False):
    """An object in a record's `answers`. Skipping its other keys saves most of the time."""

    answer: str


# What a column may hold throughout, to be packed. The kind of any other column is `Any`.
_PACKED_KINDS = (str, int, list[str])
_ANSWER_OBJECTS = list[_Answer]


class _ColumnPacker:
    """Keeps a column as arrays for as long as its cells are of one kind, and then as a list."""

    def __init__(self, kind: Any, earlier_rows: int) -> None:
        self.kind = Any if earlier_rows else kind
        self._cells: list[Any] = [None] * earlier_rows
        self._table: dict[str, int] = defaultdict(count().__next__)
        self._blocks: list[Ints] = []  # integers, or the codes of strings
        self._counts: list[Ints] = []

    def add(self, cells: list[Any], kind: Any) -> None:
        if kind == self.kind and kind is not Any:
            with suppress(OverflowError):  # an integer of more than 64 bits
                self._pack(cells)
                return
        if self.kind is not Any:
            self._cells = list(unpacked(self.packed())) if self._blocks else []
            self.kind, self._blocks, self._counts = Any, [], []
        if kind == _ANSWER_OBJECTS:
            cells = [[one.answer for one in answers] for answers in cells]
        self._cells += cells

    def _pack(self, cells: list[Any]) -> None:
        if self.kind is int:
            self._blocks.append(np.fromiter(cells, np.int64, len(cells)))
            return
        table = self._table
        if self.kind is str:
            codes = [table[text] for text in cells]
        elif self.kind == _ANSWER_OBJECTS:
            codes = [table[one.answer] for answers in cells for one in answers]
        else:
            codes = [table[text] for texts in cells for text in texts]
        self._blocks.append(np.fromiter(codes, np.int32, len(codes)))
        if self.kind is not str:
            self._counts.append(np.fromiter(map(len, cells), np.int32, len(cells)))

    def packed(self) -> Packed:
        if self.kind is Any:
            return self._cells
        numbers = np.concatenate(self._blocks)
        if self.kind is int:
            return numbers
        texts = Column(numbers, list(self._table))
        return texts if self.kind is str else TextLists(texts, np.concatenate(self._counts))


def _with_their_kind(title: str, cells: list[Any]) -> tuple[list[Any], Any]:
    kinds = (_ANSWER_OBJECTS, *_PACKED_KINDS) if title == ANSWERS else _PACKED_KINDS
    for kind in kinds:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(cells, list[kind]), kind  # type: ignore[valid-type]
    return cells, Any


class RowReader:
    """Decodes records into a struct of the keys seen so far, which is twice as fast as dicts."""

    def __init__(self, source: str, place: Place = record_number) -> None:
        self.source, self.place, self.length = source, place, 0
        self._columns: dict[str, _ColumnPacker] = {}
        self._row_type: Any = None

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
            with suppress(msgspec.ValidationError):  # a new key, or a cell of another kind
                self._add_structs(_decode(block, self._row_type, as_lines=as_lines))
                return
        rows = _decode(block, Any, as_lines=as_lines)
        refuse_other_than_objects(self.source, rows, lambda row: self.place(self.length + row))
        titles = dict.fromkeys(chain(self._columns, chain.from_iterable(rows)))
        refuse_large_table(self.source, self.length + len(rows), len(titles))
        if rows:
            self._add_dicts(rows, titles)
            self._row_type = self._learned_row_type()

    def _add_structs(self, rows: list[Any]) -> None:
        refuse_large_table(self.source, self.length + len(rows), len(self._columns))
        fields = self._row_type.__struct_fields__
        for field, column in zip(fields, self._columns.values(), strict=True):
            column.add(list(map(attrgetter(field), rows)), column.kind)
        self.length += len(rows)

    def _add_dicts(self, rows: list[dict[str, Any]], titles: Iterable[str]) -> None:
        for title in titles:
            cells, kind = _with_their_kind(title, [row.get(title) for row in rows])
            if title not in self._columns:
                self._columns[title] = _ColumnPacker(kind, self.length)
            self._columns[title].add(cells, kind)
        self.length += len(rows)

    def _learned_row_type(self) -> Any:
        if any(map(_NOT_IN_A_FIELD_NAME.search, self._columns)):
            return None
        titles = {f"column{position}": title for position, title in enumerate(self._columns)}
        fields: list[Any] = [
            (field, Any, None) if column.kind is Any else (field, column.kind)
            for field, column in zip(titles, self._columns.values(), strict=True)
        ]
        return msgspec.defstruct(
            "Row", fields, rename=titles, forbid_unknown_fields=True, kw_only=True, gc=False
        )


def _decode(block: bytes, row_type: Any, *, as_lines: bool) -> list[Any]:
    if as_lines:
        return decode_leniently(msgspec.json.Decoder(row_type).decode_lines, block)
    return decode_leniently(msgspec.json.Decoder(list[row_type]).decode, block)
