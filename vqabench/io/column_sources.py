"""Where a column's cells come from. Nothing is read until it is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqabench.io.columns import Column, Ints, TextLists
from vqabench.io.list_cells import as_object

Cells = Sequence[Any]
# Readers keep a column of nothing but strings as a Column, and one of integers as an array.
Packed = Cells | Column | NDArray[Any]
_SAMPLE = 20


def unpacked(cells: Packed) -> Cells:
    return cells.tolist() if isinstance(cells, Column | np.ndarray) else cells


def as_python(cells: Cells) -> Cells:
    """NumPy's and PyTorch's scalars and vectors as numbers and lists, which compare plainly."""
    if isinstance(cells, TextLists):
        return cells
    has_arrays = any(hasattr(kind, "tolist") for kind in set(map(type, cells)))
    return list(map(_as_python, cells)) if has_arrays else cells


def _as_python(cell: Any) -> Any:
    if isinstance(cell, np.floating):
        return float(str(cell))  # so that a float32's 0.1 is not 0.10000000149
    return cell.tolist() if hasattr(cell, "tolist") and getattr(cell, "ndim", 1) <= 2 else cell


def taken(cells: Packed, rows: Ints) -> Packed:
    if isinstance(cells, Column | TextLists | np.ndarray):
        return cells.take(rows)
    return list(map(cells.__getitem__, rows.tolist()))


def concatenated(parts: Sequence[Any]) -> Packed:
    if len(parts) == 1:
        whole: Packed = parts[0]
        return whole
    kinds = set(map(type, parts))
    if kinds == {np.ndarray}:
        return np.concatenate(parts)
    if kinds == {Column}:
        return Column.concatenated(parts)
    if kinds == {TextLists}:
        return TextLists.concatenated(parts)
    return list(chain.from_iterable(map(unpacked, parts)))


class ColumnSource(ABC):
    """The methods below serve cells that fit in memory. A format that can do better overrides."""

    @abstractmethod
    def read(self) -> Packed: ...

    def cells_at(self, rows: Ints) -> Cells:
        return unpacked(taken(self.read(), rows))

    def sample_at(self, rows: Ints) -> Cells:
        """Like `cells_at`, but pictures that are costly to fetch may be replaced by stand-ins."""
        return self.cells_at(rows)

    def is_binary(self) -> bool:
        cells = self.read()
        if isinstance(cells, Column | TextLists | np.ndarray):
            return False
        filled = (cell for cell in cells if cell is not None)
        return any(map(_holds_bytes, islice(filled, _SAMPLE)))

    def fields(self) -> dict[str, "ColumnSource"]:
        """A column for each key of the objects in this one."""
        objects = [as_object(cell) or {} for cell in unpacked(self.read())]
        return fields_of(objects)


class Fetched(ColumnSource):
    """The cells that a function gives. It is called once at most."""

    def __init__(self, fetch: Callable[[], Packed]) -> None:
        self._fetch = cache(fetch)

    def read(self) -> Packed:
        return self._fetch()


def held(cells: Packed) -> ColumnSource:
    return Fetched(lambda: cells)


def fields_of(objects: Sequence[dict[Any, Any]]) -> dict[str, ColumnSource]:
    def fetch(key: object) -> Cells:
        return [one.get(key) for one in objects]

    keys = dict.fromkeys(chain.from_iterable(objects))
    return {str(key): Fetched(partial(fetch, key)) for key in keys}


class Taken(ColumnSource):
    """Some rows of another column."""

    def __init__(self, whole: ColumnSource, rows: Ints) -> None:
        self._whole, self._rows = whole, rows

    def read(self) -> Packed:
        return taken(self._whole.read(), self._rows)

    def cells_at(self, rows: Ints) -> Cells:
        return self._whole.cells_at(self._rows[rows])

    def sample_at(self, rows: Ints) -> Cells:
        return self._whole.sample_at(self._rows[rows])

    def is_binary(self) -> bool:
        return self._whole.is_binary()

    def fields(self) -> dict[str, ColumnSource]:
        return {title: Taken(field, self._rows) for title, field in self._whole.fields().items()}


class Concatenated(ColumnSource):
    """Columns end to end. A part that is None stands for nulls."""

    def __init__(self, parts: Sequence[ColumnSource | None], lengths: Sequence[int]) -> None:
        self._lengths = lengths
        self._parts = [part or held([None] * n) for part, n in zip(parts, lengths, strict=True)]

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *self._lengths])

    def read(self) -> Packed:
        return concatenated([part.read() for part in self._parts])

    def cells_at(self, rows: Ints) -> Cells:
        return self._gather(rows, lambda part, own_rows: part.cells_at(own_rows))

    def sample_at(self, rows: Ints) -> Cells:
        return self._gather(rows, lambda part, own_rows: part.sample_at(own_rows))

    def _gather(self, rows: Ints, fetch: Callable[[ColumnSource, Ints], Cells]) -> Cells:
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        found = {
            owner: iter(fetch(self._parts[owner], rows[owners == owner] - self._starts[owner]))
            for owner in sorted(set(owners.tolist()))
        }
        return [next(found[owner]) for owner in owners.tolist()]

    def is_binary(self) -> bool:
        return any(part.is_binary() for part in self._parts)

    def fields(self) -> dict[str, ColumnSource]:
        by_part = [part.fields() for part in self._parts]
        return {
            title: Concatenated([fields.get(title) for fields in by_part], self._lengths)
            for title in dict.fromkeys(chain.from_iterable(by_part))
        }


def _holds_bytes(cell: object) -> bool:
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.dtype == object):
        cell = next(iter(cell), None)
    values: Iterable[object] = cell.values() if isinstance(cell, dict) else [cell]
    return any(isinstance(value, bytes | bytearray) for value in values)
