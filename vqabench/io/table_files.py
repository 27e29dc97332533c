"""CSV, TSV, xlsx and Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from operator import itemgetter
from typing import Any

from vqabench import limits
from vqabench.errors import FileError, a_few, shorten
from vqabench.io.records import Cells, Records, names_an_id, refuse_large_table
from vqabench.io.source import open_zip, refuse_past, reporting_read_errors

_SEPARATORS = ",\t;|"
_HEADER_WITHIN_ROWS = 50
_PARQUET_BATCH = 512
_NO_HEADER = "has no header row that names an id column, such as question_id"


def read_delimited(source: str, content: bytes) -> Records:
    text = io.StringIO(content.decode(), newline="")
    for header_line, line in enumerate(islice(text, _HEADER_WITHIN_ROWS), 1):  # noqa: B007
        if found := _split_header(line):
            break
    else:
        start = shorten(content[:80].decode(errors="replace").partition("\n")[0])
        raise FileError(f"{source} is not JSON, and {_NO_HEADER}. It starts with {start}.")

    header, separator = found
    padded = all(title.startswith(" ") for title in header[1:] if title)
    csv.field_size_limit(2**31 - 1)  # VLMEvalKit's tables hold whole images
    reader = csv.reader(text, delimiter=separator, skipinitialspace=padded, strict=True)
    rows, lines = [], []
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + header_line)
    except csv.Error as error:
        line_number = (lines[-1] if lines else header_line) + 1
        raise FileError(
            f"{source}, line {line_number}: a quote is unbalanced or the file is truncated "
            f"({error})."
        ) from error
    return _from_grid(source, header, rows, lines, "line")


def _split_header(line: str) -> tuple[list[str], str] | None:
    splits = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            splits.append((next(csv.reader([line], delimiter=separator)), separator))
    headers = [split for split in splits if names_an_id(split[0])]
    return max(headers, key=lambda split: len(split[0]), default=None)


def _from_grid(
    source: str, header: Sequence[Any], rows: list[list[Any]], numbers: Sequence[int], unit: str
) -> Records:
    width = max(n for n, title in enumerate(header, 1) if str(title).strip())
    id_column = next(n for n, title in enumerate(header) if names_an_id([title]))
    unusual = [
        position
        for position, row in enumerate(rows)
        if len(row) != width or row[id_column] == header[id_column] or _is_blank(row[id_column])
    ]
    dropped = set()
    for position in unusual:
        row = rows[position]
        if row == header or all(map(_is_blank, row)):  # joined shards repeat their header
            dropped.add(position)
        elif len(row) < width or not all(map(_is_blank, row[width:])):
            cause = "it is truncated" if len(row) < width else "a cell needs quotes around it"
            raise FileError(
                f"{source}, {unit} {numbers[position]}: {shorten(row)} has {len(row)} cells "
                f"where the header has {width}; perhaps {cause}."
            )
    if dropped:
        rows = [row for position, row in enumerate(rows) if position not in dropped]
        numbers = [number for position, number in enumerate(numbers) if position not in dropped]

    def fetch(column: int) -> Cells:
        return list(map(itemgetter(column), rows))

    columns = [
        (str(title).strip(' "'), partial(fetch, column)) for column, title in enumerate(header)
    ]
    return Records(source, len(rows), columns, lambda row: f"{unit} {numbers[row]}")


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def read_workbook(source: str, content: bytes) -> Records:
    from python_calamine import CalamineError, CalamineWorkbook

    _refuse_vast_sheets(source, content)
    tables = {}
    with reporting_read_errors(source, CalamineError):
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            grid = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
            top = _header_position(grid)
            if top is not None and top + 1 < len(grid):
                tables[name] = (grid, top)
    if not tables:
        raise FileError(f"{source} {_NO_HEADER}, with rows under it.")
    if len(tables) > 1:
        raise FileError(f"{source} has several sheets of records ({a_few(tables)}). Keep one.")
    [(grid, top)] = tables.values()
    return _from_grid(source, grid[top], grid[top + 1 :], range(top + 2, len(grid) + 1), "row")


def _header_position(grid: Iterable[Sequence[Any]]) -> int | None:
    rows = enumerate(islice(grid, _HEADER_WITHIN_ROWS))
    return next((position for position, row in rows if names_an_id(row)), None)


def _refuse_vast_sheets(source: str, content: bytes) -> None:
    """A sheet is loaded as a full grid, so one far-off cell could take all memory."""
    with open_zip(source, io.BytesIO(content)) as archive:
        names = archive.namelist()
        shared = b"".join(
            archive.read(name) for name in names if name.endswith("sharedStrings.xml")
        )
        lengths = list(map(len, shared.split(b"</si>")))
        for sheet in (archive.read(name) for name in names if name.startswith("xl/worksheets/")):
            letters = set(re.findall(rb' r="([A-Z]{2,})\d', sheet))
            width = max(
                (reduce(lambda n, c: 26 * n + c - 64, own, 0) for own in letters), default=26
            )
            last_row = re.match(rb'row [^>]*?r="(\d+)', sheet[sheet.rfind(b"<row ") + 1 :])
            refuse_large_table(source, int(last_row[1]) if last_row else 0, width)
            limit = limits.unpacked_bytes(len(content))
            if max(lengths) * sheet.count(b't="s"') > limit:  # each use of a string is a copy
                uses = map(int, re.findall(rb't="s"[^>]*><v>(\d+)', sheet))
                refuse_past(source, sum(lengths[use] for use in uses if use < len(lengths)), limit)


def read_parquet(source: str, content: bytes) -> Records:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    damage = (pyarrow.ArrowException, ValueError)
    with reporting_read_errors(source, *damage):
        file = ParquetFile(pyarrow.BufferReader(content))
        titles, metadata = file.schema_arrow.names, file.metadata
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        refuse_past(source, sum(group.total_byte_size for group in groups), limits.FILE_BYTES)

    def fetch(title: str) -> Cells:
        cells: list[Any] = []
        size = 0
        with reporting_read_errors(source, *damage):
            # In batches, since a value that is stored once may stand in every row.
            for batch in file.iter_batches(_PARQUET_BATCH, columns=[title], use_threads=False):
                size += batch.get_total_buffer_size()
                refuse_past(source, size, limits.unpacked_bytes(len(content)))
                cells += batch.column(0).to_pylist()
        return cells

    columns = [(title, partial(fetch, title)) for title in titles]
    return Records(source, metadata.num_rows, columns, lambda row: f"row {row + 1}")
