"""Decode large JSON into structs learned from its first records: twice as fast as dicts."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from vqabench.io.columns import Column, TextLists
from vqabench.io.records import Records, names_an_id

_SAMPLE_BYTES = 2**16
_SAMPLE_RECORDS = 100


class HumanAnswer(msgspec.Struct, gc=False):
    """An object in a list in a record. Its other keys are skipped, which saves most of the time."""

    answer: Any = msgspec.UNSET


class _TextAnswer(msgspec.Struct, gc=False):
    answer: str


Scalar = str | int | float | bool | None
Cell = Scalar | dict[str, Any] | list[Scalar | list[Any] | HumanAnswer]


class RowReader:
    """Its `row_type` refuses any key that the sample lacks; the caller then decodes to dicts."""

    def __init__(self, sample: dict[str, Any]) -> None:
        self._titles = {f"column{position}": title for position, title in enumerate(sample)}
        self._table: dict[str, int] = defaultdict(count().__next__)
        self._codes: list[int] = []
        self._humans = ""
        humans = sample.get("answers")
        if isinstance(humans, list) and humans and isinstance(humans[0], dict):
            self._humans = f"column{list(sample).index('answers')}"
        fields: Any = [
            (field, list[_TextAnswer], ()) if field == self._humans else (field, Cell, None)
            for field in self._titles
        ]
        self.row_type: Any = msgspec.defstruct(
            "Row",
            fields,
            namespace={"__post_init__": self._answer_coder()} if self._humans else {},
            rename=self._titles,
            forbid_unknown_fields=True,
            gc=False,
        )

    @classmethod
    def learn(cls, content: bytes, records_start: bytes) -> "RowReader | None":
        found = re.search(records_start, content[:_SAMPLE_BYTES])
        if not found or len(content) < _SAMPLE_BYTES:
            return None
        text = content[found.end() : _SAMPLE_BYTES].decode(errors="ignore")
        sample: dict[str, Any] = {}
        with suppress(ValueError, TypeError):  # ends where the text or the records do
            for _ in range(_SAMPLE_RECORDS):
                record, end = json.JSONDecoder().raw_decode(text)
                sample |= record
                text = text[end:].lstrip(", \t\r\n")
        usable = all(isinstance(key, str) and key.isidentifier() for key in sample)
        return cls(sample) if usable and names_an_id(sample) else None

    def _answer_coder(self) -> Any:
        """Code each record's human answers as it is decoded, so that they never all exist."""
        field, add, code_of = self._humans, self._codes.extend, self._table.__getitem__
        text_of = attrgetter("answer")

        def code_answers(row: Any) -> None:
            humans = getattr(row, field)
            add(map(code_of, map(text_of, humans)))
            setattr(row, field, len(humans))

        return code_answers

    def records(self, source: str, rows: list[Any]) -> Records:
        def cells(field: str) -> Iterator[Any]:
            return map(attrgetter(field), rows)

        fetchers = [(title, lambda f=field: cells(f)) for field, title in self._titles.items()]
        records = Records(source, len(rows), fetchers)
        if self._humans:
            flat = Column(np.fromiter(self._codes, np.int32, len(self._codes)), list(self._table))
            self._codes.clear()
            records.add("answers", TextLists(flat, np.fromiter(cells(self._humans), np.int32)))
        return records
