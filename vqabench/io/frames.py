"""pandas' DataFrames and Series, read without importing pandas."""

from functools import partial
from typing import Any

from vqabench.io.column_sources import Cells, Fetched
from vqabench.io.records import Records
from vqabench.io.titles import KEY, VALUE


def read_frame(source: str, frame: Any) -> Records:
    columns = []
    for level, name in enumerate(frame.index.names):
        unnamed = f"level_{level}" if level else KEY
        labels = frame.index.get_level_values(level).to_series()
        columns.append((unnamed if name is None else str(name), labels))
    if frame.ndim == 1:
        columns.append((VALUE if frame.name is None else str(frame.name), frame))
    else:
        columns += [(str(title), series) for title, series in frame.items()]
    sources = [(title, Fetched(partial(_cells, series))) for title, series in columns]
    return Records(source, len(frame), sources)


def _cells(series: Any) -> Cells:
    # As a Python float, a float32's 0.1 would read 0.10000000149.
    cells = list(series.to_numpy()) if str(series.dtype) == "float32" else series.tolist()
    for row in series.isna().to_numpy().nonzero()[0].tolist():
        cells[row] = None
    return cells
