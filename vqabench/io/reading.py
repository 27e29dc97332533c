"""Recognize a file's format from its content, and read it as records."""

import codecs
import gc
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from vqabench import limits
from vqabench.errors import FileError, UsageError
from vqabench.io.json_files import read_json
from vqabench.io.objects import Members, read_object
from vqabench.io.records import Records
from vqabench.io.source import ZIP_MAGIC, read_content, refuse_past, reporting_read_errors

PARQUET_MAGIC = b"PAR1"
_PICKLE_STARTS = (b"(lp", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_JSON_START = re.compile(rb"\s*[\[{]")


@contextmanager
def paused_collector() -> Iterator[None]:
    """Parsing makes millions of objects and no cycles; scanning them would double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def read_records(path: Path, prefer: Sequence[str] = ()) -> Records:
    """A file, or a folder of Parquet shards.

    Where JSON wraps several lists of records, the first key of `prefer` that it has picks one.
    """
    source = str(path)
    with reporting_read_errors(source):
        if path.is_dir():
            from vqabench.io.parquet_files import read_shards
            from vqabench.io.shards import parquet_shards

            return read_shards(path, parquet_shards(path))
        if path.is_file():  # the two formats that can be read without holding the whole file
            with path.open("rb") as file:
                start = file.read(64)
                if start.startswith(PARQUET_MAGIC):
                    from vqabench.io.parquet_files import read_parquet

                    return read_parquet(source, path.resolve())
                if _JSON_START.match(start.removeprefix(codecs.BOM_UTF8)):
                    refuse_past(source, path.stat().st_size, limits.FILE_BYTES)
                    file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
                    return read_json(source, file, partial(read_content, path.absolute()), prefer)
    return parse_records(source, read_content(path), prefer)


def parse_records(source: str, content: bytes, prefer: Sequence[str] = ()) -> Records:
    if not content or content.isspace():
        raise FileError(f"{source} is empty.")
    with reporting_read_errors(source):
        if _JSON_START.match(content):
            return read_json(source, io.BytesIO(content), lambda: content, prefer)
        if content.startswith(_PICKLE_STARTS):
            from vqabench.io.pickles import load_plain_pickle

            return as_records(source, load_plain_pickle(source, content), prefer)
        if content.startswith(ZIP_MAGIC):
            from vqabench.io.workbooks import read_workbook

            return read_workbook(source, content)
        if content.startswith(PARQUET_MAGIC):
            from vqabench.io.parquet_files import read_parquet

            return read_parquet(source, content)
        from vqabench.io.delimited_files import read_delimited

        return read_delimited(source, content)


def as_records(source: str, data: Any, prefer: Sequence[str] = ()) -> Records:
    """A mapping, a list of records, a DataFrame or Series, or a table that converts to one."""
    if isinstance(data, Records):
        return data
    if isinstance(data, Mapping):
        return read_object(source, Members.of(data), prefer)
    if isinstance(data, list | tuple | Iterator):
        return Records.from_rows(source, list(data))
    is_pandas = hasattr(data, "reset_index")
    if is_pandas or hasattr(data, "to_pandas"):
        from vqabench.io.frames import read_frame

        return read_frame(source, data if is_pandas else data.to_pandas())
    raise UsageError(
        f"{source}: expected a path, a dict from id to answer, a list of records or a DataFrame, "
        f"not {type(data).__name__}."
    )
