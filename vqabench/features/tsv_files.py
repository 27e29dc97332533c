"""The bottom-up and LXMERT TSV layouts."""

import binascii
import codecs
from collections.abc import Iterator
from itertools import count
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from vqabench import limits
from vqabench.errors import FileError
from vqabench.features.store import ImageRegions

_BOTTOM_UP_COLUMNS = 6
_LXMERT_COLUMNS = 10


def read_tsv(source: str, stream: IO[bytes]) -> Iterator[ImageRegions]:
    for number in count(1):
        if not (line := stream.readline(limits.FEATURE_LINE_BYTES)):
            return
        if len(line) == limits.FEATURE_LINE_BYTES:
            raise FileError(f"{source}, line {number}: longer than {len(line) // 2**20} MiB.")
        cells = line.removeprefix(codecs.BOM_UTF8).strip().split(b"\t")
        cells = [cell.strip(b' "') for cell in cells]
        if cells == [b""] or cells[0].lower() in (b"image_id", b"img_id"):
            continue
        if len(cells) not in (_BOTTOM_UP_COLUMNS, _LXMERT_COLUMNS):
            raise FileError(
                f"{source}, line {number}: found {len(cells)} tab-separated columns, where "
                "bottom-up features have 6 and LXMERT's 10. It is truncated, or in no known layout."
            )
        try:
            yield _picture(cells)
        except (ValueError, OverflowError) as problem:
            raise FileError(f"{source}, line {number} is damaged ({problem}).") from problem


def _picture(cells: list[bytes]) -> ImageRegions:
    regions = int(cells[-3])
    if regions < 1:
        raise ValueError("the image has no regions")
    boxes = _numbers(cells[-2], "<f4").reshape(regions, 4)
    features = _numbers(cells[-1], "<f4").reshape(regions, -1)
    image_id = cells[0].decode()
    if len(cells) == _BOTTOM_UP_COLUMNS:
        width, height = map(float, cells[1:3])
        return ImageRegions(image_id, features, boxes, (width, height))
    height, width = map(float, cells[1:3])
    return ImageRegions(
        image_id, features, boxes, (width, height), labels=_numbers(cells[3], "<i8")
    )


def _numbers(cell: bytes, dtype: str) -> NDArray[Any]:
    text = cell[2:-1] if cell.startswith(b"b'") else cell  # as Python 3's csv writes bytes
    return np.frombuffer(binascii.a2b_base64(text, strict_mode=True), dtype)
