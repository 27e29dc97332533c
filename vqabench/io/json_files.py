"""JSON and JSON Lines, in the shapes that VQA files come in."""

import json
import re
from contextlib import suppress
from functools import partial
from types import GenericAlias
from typing import Any

import msgspec

from vqabench.errors import FileError, a_few, shorten
from vqabench.io.json_rows import Cell, RowReader, Scalar
from vqabench.io.records import Records, column_key, names_an_id
from vqabench.io.source import reporting_read_errors

Record = dict[str, Cell]
Entries = list[Scalar | list[Any] | Record]
Document = Entries | dict[str, Scalar | Entries | Record]

_WRAPPERS = ("annotations", "predictions", "results", "logs", "data", "questions")
_LONGEST_FIRST_LINE = 2**25
_BYTE_OFFSET = re.compile(r"\(byte (\d+)\)")


def decode(source: str, content: bytes, shape: Any) -> Any:
    """One JSON document as `shape`."""
    try:
        with reporting_read_errors(source):
            return _decode_with_nan(content, shape)
    except msgspec.ValidationError as error:
        raise FileError(f"{source} is not in the expected layout: {error}.") from error
    except msgspec.DecodeError as error:
        raise _syntax_error(source, content, error, first_line=1) from error


def read_json(source: str, content: bytes) -> Records:
    if _has_several_documents(content):
        return _read_lines(source, content)
    if records := _read_structs(source, content):
        return records
    document = decode(source, content, Document)
    if isinstance(document, list):
        records = Records.from_rows(source, document)
        records.layout = "list"
        return records
    if isinstance(document.get("data"), dict) and "dialogs" in document["data"]:
        records = Records.from_columns(source, {"dialogs": [content]})  # has its own decoder
        records.layout = "dialogs"
        return records
    if names_an_id(document) and not isinstance(_id_cell(document), list | dict):
        return _read_lines(source, content.replace(b"\n", b" "))
    if not any(isinstance(value, list | dict) for value in document.values()):
        # Decoders keep the last of a repeated key, which would hide two answers to one id.
        return _from_pairs(source, json.loads(content, object_pairs_hook=list))
    return from_mapping(source, document)


def from_mapping(source: str, mapping: dict[Any, Any]) -> Records:
    """A wrapper around records, an object of columns, or an object from id to answer."""
    if not set(map(type, mapping.values())) & {list, dict}:
        return _from_pairs(source, list(mapping.items()))
    if names_an_id(mapping) and isinstance(ids := _id_cell(mapping), list | dict):
        columns: Any = {key: value for key, value in mapping.items() if type(value) is type(ids)}
        if isinstance(ids, dict):  # as DataFrame.to_json writes it
            columns = {key: list(map(cells.get, ids)) for key, cells in columns.items()}
        return Records.from_columns(source, columns)
    lists = {
        column_key(key): value
        for key, value in mapping.items()
        if isinstance(value, list) and (not value or isinstance(value[0], dict))
    }
    known = next((key for key in _WRAPPERS if key in lists), None)
    wrappers = [key for key, rows in lists.items() if rows and names_an_id(rows[0])]
    if known or len(wrappers) == 1:
        records = Records.from_rows(source, lists[known or wrappers[0]])
        records.layout = known or "table"
        return records
    if wrappers:
        raise FileError(f"{source} holds several lists of records ({a_few(wrappers)}). Keep one.")
    if not all(isinstance(value, dict) for value in mapping.values()):
        return _from_pairs(source, list(mapping.items()))
    keys = list(mapping)
    records = Records.from_rows(source, list(mapping.values()), lambda row: f"id {keys[row]}")
    if "question_id" not in records:
        records.add("question_id", keys)
    return records


def _read_structs(source: str, content: bytes) -> Records | None:
    """A large list of records, bare or in a wrapper; None if the file is anything else."""
    if not (reader := RowReader.learn(content, rb"\[\s*(?=\{)")):
        return None
    rows: Any = GenericAlias(list, reader.row_type)
    shape = rows | GenericAlias(dict, (str, rows | Scalar | Record))
    try:
        document = msgspec.json.decode(content, type=shape)
    except msgspec.DecodeError:
        return None
    wrapped = {"list": document} if isinstance(document, list) else document
    lists = [(key, value) for key, value in wrapped.items() if isinstance(value, list) and value]
    if len(lists) != 1:
        return None
    records = reader.records(source, lists[0][1])
    records.layout = column_key(lists[0][0]) if lists[0][0] in ("list", *_WRAPPERS) else "table"
    return records


def _id_cell(mapping: dict[Any, Any]) -> Any:
    return next(value for key, value in mapping.items() if names_an_id([key]))


def _from_pairs(source: str, pairs: list[tuple[Any, Any]]) -> Records:
    ids, answers = [key for key, _ in pairs], [value for _, value in pairs]
    records = Records.from_columns(source, {"question_id": ids, "answer": answers})
    records.layout = "mapping"
    return records


def _has_several_documents(content: bytes) -> bool:
    opening = re.match(rb"\s*\{", content)
    if not opening:
        return False
    ends = (content.find(end, opening.end(), _LONGEST_FIRST_LINE) for end in (b"\n", b"\r"))
    end = min((end for end in ends if end > 0), default=len(content))
    if re.compile(rb"\s*\S").match(content, end):
        with suppress(msgspec.DecodeError):
            return _decode_with_nan(content[:end], Record) is not None
    return False


def _read_lines(source: str, content: bytes) -> Records:
    if reader := RowReader.learn(content, b""):
        with suppress(msgspec.DecodeError):
            rows = msgspec.json.Decoder(reader.row_type).decode_lines(content)
            records = reader.records(source, rows)
            records.place = partial(_line_of_record, content)
            return records
    try:
        rows = msgspec.json.Decoder(Record).decode_lines(content)
    except msgspec.DecodeError:
        rows = [_decode_line(source, line, number) for number, line in _numbered_lines(content)]
    return Records.from_rows(source, rows, partial(_line_of_record, content))


def _numbered_lines(content: bytes) -> list[tuple[int, bytes]]:
    return [(number, line) for number, line in enumerate(content.splitlines(), 1) if line.strip()]


def _line_of_record(content: bytes, row: int) -> str:
    lines = _numbered_lines(content)
    return f"line {lines[min(row, len(lines) - 1)][0]}"


def _decode_line(source: str, line: bytes, number: int) -> Any:
    try:
        return _decode_with_nan(line, Record)
    except msgspec.DecodeError as error:
        raise _syntax_error(source, line, error, number) from error


def _decode_with_nan(content: bytes, shape: Any) -> Any:
    try:
        return msgspec.json.decode(content, type=shape)
    except msgspec.DecodeError:
        # Python's json.dump writes a missing value as NaN, which JSON does not allow.
        if b"NaN" in content or b"Infinity" in content:
            with suppress(ValueError):
                return msgspec.convert(json.loads(content), shape)
        raise


def _syntax_error(source: str, content: bytes, error: Exception, first_line: int) -> FileError:
    found = _BYTE_OFFSET.search(str(error))
    offset = int(found[1]) if found else len(content.rstrip())
    line = first_line + content.count(b"\n", 0, offset)
    if "truncated" in str(error):
        return FileError(f"{source}, line {line}: the JSON is truncated. Write the file again.")
    near = content[max(0, offset - 20) : offset + 20].decode(errors="replace")
    cause = _BYTE_OFFSET.sub("", str(error)).strip()
    return FileError(f"{source}, line {line}: {cause}, near {shorten(near)}.")
