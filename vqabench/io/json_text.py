"""JSON text, taken apart one level at a time, and the errors in it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from msgspec import Raw

from vqabench.errors import FileError, shorten
from vqabench.io.source import reporting_read_errors

T = TypeVar("T")
_BYTE_OFFSET = re.compile(r"\(byte (\d+)\)")
_STRING_OR_NAN = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|NaN|-?Infinity')
_MAY_NEED_MENDING = re.compile(rb"NaN|Infinity|\\u[dD][89a-fA-F]")
_WHOLE_ESCAPE_OR_HALF_A_PAIR = re.compile(
    rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def decode_leniently(decode: Callable[[bytes], T], content: bytes) -> T:
    """Python's json.dump writes what JSON does not allow: NaN, and half of a surrogate pair."""
    try:
        return decode(content)
    except msgspec.DecodeError as error:
        if isinstance(error, msgspec.ValidationError) or not _MAY_NEED_MENDING.search(content):
            raise
    return decode(_mended(content))


def _mended(content: bytes) -> bytes:
    content = _WHOLE_ESCAPE_OR_HALF_A_PAIR.sub(lambda found: found[1] or rb"\ufffd", content)
    return _STRING_OR_NAN.sub(lambda found: found[1] or b"null", content)


def documents(content: bytes) -> list[Raw]:
    """The JSON values that follow one another in a file, checked but not decoded."""
    return decode_leniently(msgspec.json.Decoder(Raw).decode_lines, content)


class _Key:
    """Stands in for a key while decoding, and equals no other, so that a repeated key is kept."""

    __slots__ = ()


def members(text: Raw) -> tuple[list[str], list[Raw]]:
    """An object's keys, repeats included, and its values, which are not decoded."""
    keys: list[str] = []

    def note(_: type, key: str) -> _Key:
        keys.append(key)
        return _Key()

    values = msgspec.json.decode(text, type=dict[_Key, Raw], dec_hook=note)
    return keys, list(values.values())


def opens_with(text: Raw, bracket: str) -> bool:
    return memoryview(text)[0] == ord(bracket)


def as_array(values: list[Raw]) -> bytes:
    return b"[%b]" % b",".join(values)


@contextmanager
def reporting_json_errors(source: str, read_content: Callable[[], bytes]) -> Iterator[None]:
    try:
        with reporting_read_errors(source):
            yield
    except msgspec.DecodeError as error:
        raise _explained(source, read_content(), error) from error


def _explained(source: str, content: bytes, error: Exception) -> FileError:
    """`error` may come from a piece of the content, so look for the first one in the whole."""
    content = _mended(content) if _MAY_NEED_MENDING.search(content) else content
    try:
        with reporting_read_errors(source):
            msgspec.json.Decoder(Raw).decode_lines(content)
    except msgspec.DecodeError as first_error:
        error = first_error
    else:
        is_about_layout = isinstance(error, msgspec.ValidationError)
        kind = "is not in the expected layout" if is_about_layout else "is not valid JSON"
        return FileError(f"{source} {kind}: {_cause(error)}.")
    found = _BYTE_OFFSET.search(str(error))
    offset = int(found[1]) if found else len(content.rstrip())
    line = 1 + (content.count(b"\n", 0, offset) or content.count(b"\r", 0, offset))
    if "truncated" in str(error):
        return FileError(f"{source}, line {line}: the JSON is truncated. Write the file again.")
    near = content[max(0, offset - 20) : offset + 20].decode(errors="replace")
    return FileError(f"{source}, line {line}: {_cause(error)}, near {shorten(near)}.")


def _cause(error: Exception) -> str:
    return _BYTE_OFFSET.sub("", str(error)).strip()
