"""JSON and JSON Lines files."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import IO, Any

import msgspec
from msgspec import Raw

from vqabench.errors import FileError
from vqabench.io import json_text, objects
from vqabench.io.json_rows import BLOCK_BYTES, RowReader
from vqabench.io.json_text import opens_with
from vqabench.io.objects import Members
from vqabench.io.records import Place, Records, record_number

_BEFORE_A_RECORD = re.compile(rb"\[(?=\s*\{)")
_LISTS_TRIED = 10


def decode(source: str, content: bytes, shape: Any, *, strict: bool = True) -> Any:
    """One JSON document as `shape`. Unless `strict`, "12" and 12.0 serve as 12."""
    with json_text.reporting_json_errors(source, lambda: content):
        return json_text.decode_leniently(
            msgspec.json.Decoder(shape, strict=strict).decode, content
        )


def read_json(
    source: str, stream: IO[bytes], read_content: Callable[[], bytes], prefer: Sequence[str] = ()
) -> Records:
    """The usual shapes are read from `stream` a block at a time, and the rest from the whole."""
    read_content = cache(read_content)
    with json_text.reporting_json_errors(source, read_content):
        records = None
        with suppress(msgspec.DecodeError):
            records = _read_stream(source, stream, _line_places(read_content), prefer)
        records = records or _read_whole(source, read_content, prefer)
    records.read_content = read_content
    return records


def _read_stream(
    source: str, stream: IO[bytes], line_of: Place, prefer: Sequence[str]
) -> Records | None:
    start = stream.tell()
    head = stream.read(BLOCK_BYTES)
    if _starts_lines_of_records(head):
        stream.seek(start)
        reader = RowReader(source, line_of)
        reader.add_lines_from(stream)
        return reader.records("list")
    if not (found := _first_list_of_records(head)):
        return None
    end, key = found
    stream.seek(start + end)
    reader = RowReader(source)
    # The file without the records that have been read.
    rest = json_text.documents(head[:end] + reader.add_items_from(stream))
    if key is None:
        return _finish_lists(reader, rest)
    if len(rest) == 1 and objects.wrapper_key(source, top := Members.of(rest[0]), prefer) == key:
        return objects.finish_wrapper(reader, top, key)
    return None


def _starts_lines_of_records(head: bytes) -> bool:
    first_line, _, rest = head.lstrip().partition(b"\n")
    if first_line.startswith(b"{") and rest.strip():
        with suppress(msgspec.DecodeError):
            return not Members.of(json_text.documents(first_line)[0]).has_row_labels()
    return False


def _first_list_of_records(head: bytes) -> tuple[int, str | None] | None:
    """Where a list of objects opens at the top of a file or just under it, and under which key."""
    for bracket in islice(_BEFORE_A_RECORD.finditer(head), _LISTS_TRIED):
        if not head[: bracket.start()].strip():
            return bracket.end(), None
        with suppress(msgspec.DecodeError):
            closed = json_text.documents(head[: bracket.end()] + b"]}")
            return bracket.end(), Members.of(closed[-1]).keys[-1]
    return None


def _read_whole(source: str, read_content: Callable[[], bytes], prefer: Sequence[str]) -> Records:
    documents = json_text.documents(read_content())
    if opens_with(documents[0], "["):
        return _finish_lists(RowReader(source), documents)
    first = Members.of(documents[0])
    if len(documents) == 1:
        return objects.read_object(source, first, prefer)
    if first.has_row_labels() and all(opens_with(document, "{") for document in documents):
        parts = list(map(Members.of, documents))
        keys = [key for part in parts for key in part.keys]
        values = [value for part in parts for value in part.values]
        return objects.from_labelled_rows(source, Members(keys, values))
    reader = RowReader(source)
    reader.add_array(json_text.as_array(documents))
    return reader.records("list")


def _finish_lists(reader: RowReader, lists: list[Raw]) -> Records:
    """Shards that were joined with `cat` are lists that follow one another."""
    for document in lists:
        if not opens_with(document, "["):
            raise FileError(f"{reader.source} holds something else after its list of records.")
        reader.add_array(document)
    return reader.records("list")


def _line_places(read_content: Callable[[], bytes]) -> Place:
    def place(row: int) -> str:
        lines = enumerate(read_content().splitlines(), 1)
        numbers = (number for number, line in lines if line.strip())
        number = next(islice(numbers, row, None), None)
        return f"line {number}" if number else record_number(row)

    return place
