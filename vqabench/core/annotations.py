"""A benchmark's ground truth as columns, in the one form that every task shares."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from vqabench.errors import FileError
from vqabench.io.columns import Column, Ids, Ints, as_id
from vqabench.io.records import IMAGE_COLUMNS, Records, column_key


@dataclass
class Annotations:
    task: str
    ids: Ids
    # One value per item: image_id, question, and whatever else can slice the scores.
    columns: dict[str, Column] = field(default_factory=dict)
    # What the task scores against.
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    # Text that is not one value per item, such as the human answers.
    texts: dict[str, Column] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    default_metric: str | None = None
    digest: str = ""

    def column(self, name: str) -> Column | None:
        key = column_key(name)
        return next((c for title, c in self.columns.items() if column_key(title) == key), None)

    def seal(self, *truth: NDArray[Any] | list[str]) -> "Annotations":
        """Set the digest from the ids, the images and `truth`, whose rows must be in id order."""
        order = self.id_order()
        parts = [self.ids[order], *truth]
        for name in ("image_id", "answer_type"):
            if name in self.columns:
                column = self.columns[name].sorted()
                parts += [column.codes[order], column.labels]
        self.digest = digest_of(*parts)
        return self

    def id_order(self) -> Ints:
        return np.argsort(self.ids)


def digest_of(*parts: NDArray[Any] | list[str]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, list):
            digest.update(msgspec.msgpack.encode(part))
        elif part.dtype == object:
            digest.update(msgspec.msgpack.encode(part.tolist()))
        else:
            digest.update(np.ascontiguousarray(part, part.dtype.newbyteorder("<")).data)
    return digest.hexdigest()[:10]


def refuse_repeated_ids(source: str, ids: Ids) -> None:
    ordered = np.sort(ids)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        raise FileError(f"{source}: the id {repeated[0]} is repeated. Each needs its own id.")


def slice_columns(records: Records, used: set[str]) -> dict[str, Column]:
    """The image of each item, and every other column of plain values."""
    columns = {}
    skipped = set(map(column_key, used))
    for name in filter(records.__contains__, IMAGE_COLUMNS):
        with suppress(FileError):  # `image` may hold the picture itself
            images = records.text(name)
            if not "".join(images.labels).isalnum():
                images = images.map(lambda text: text.strip() and as_id(text))
            if any(images.labels):
                columns["image_id"] = images
                skipped.add(column_key(name))
                break
    if "image_id" in columns and "" in columns["image_id"].labels:
        row = columns["image_id"].tolist().index("")
        raise records.error(row, "the image id is empty, where other records have one")
    standard = {column_key(name): name for name in ("question", "question_type", "answer_type")}
    for key, title in records.titles.items():
        if key not in skipped and key != "imageid":
            with suppress(FileError):  # lists and objects make no slice
                columns[standard.get(key, title)] = records.text(key).map(str.strip)
    return columns
