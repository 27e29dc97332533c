"""Recognize a file's format from its content, and read it as records."""

import gc
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vqabench.errors import FileError, UsageError
from vqabench.io import json_files
from vqabench.io.records import Records
from vqabench.io.source import ZIP_MAGIC, read_content, reporting_read_errors

_PICKLE_STARTS = (b"(lp", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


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


def read_records(path: Path) -> Records:
    return parse_records(str(path), read_content(path))


def parse_records(source: str, content: bytes) -> Records:
    start = re.match(rb"\s*(\S?)", content)
    if not start or not start[1]:
        raise FileError(f"{source} is empty.")
    with reporting_read_errors(source):
        if start[1] in b"[{":
            return json_files.read_json(source, content)
        if content.startswith(_PICKLE_STARTS):
            from vqabench.io.pickles import load_plain_pickle

            return as_records(source, load_plain_pickle(source, content))
        from vqabench.io import table_files

        if content.startswith(ZIP_MAGIC):
            return table_files.read_workbook(source, content)
        if content.startswith(b"PAR1"):
            return table_files.read_parquet(source, content)
        return table_files.read_delimited(source, content)


def as_records(source: str, data: Any) -> Records:
    """A mapping, a list of records or a DataFrame."""
    if isinstance(data, Mapping):
        return json_files.from_mapping(source, data if isinstance(data, dict) else dict(data))
    if isinstance(data, list | tuple):
        return Records.from_rows(source, data)
    if hasattr(data, "reset_index"):
        frame = data.reset_index(drop=data.ndim == 2 and data.index.name is None)
        frame = frame.astype(object).where(frame.notna(), None)
        return Records.from_columns(source, {str(title): c.tolist() for title, c in frame.items()})
    raise UsageError(
        f"{source}: expected a path, a dict from id to answer, a list of records or a DataFrame, "
        f"not {type(data).__name__}."
    )
