"""One file per image: OpenVQA's .npz and MMF's .npy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO

import numpy as np

from vqabench import limits
from vqabench.errors import FileError
from vqabench.features.store import Picture
from vqabench.io.source import refuse_past


@contextmanager
def _refusing_pickles(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise FileError(
            f"{source} holds pickled objects, which could run code. "
            "Save each image's features as a plain array."
        ) from error


def read_numpy(source: str, stream: IO[bytes]) -> Picture:
    image = PurePath(source).stem
    with _refusing_pickles(source):
        content = np.load(stream, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return Picture(image, content)
        unpacked = sum(member.file_size for member in content.zip.infolist())
        refuse_past(source, unpacked, limits.FEATURE_LINE_BYTES)
        if "x" not in content or "bbox" not in content:
            raise FileError(f"{source} is not in OpenVQA's layout, which has `x` and `bbox`.")
        features, boxes = content["x"], content["bbox"]
        is_transposed = len(features) != len(boxes) or (
            features.shape[0] == features.shape[-1] and image.startswith("COCO_")
        )
        size = (float(content["image_w"].item()), float(content["image_h"].item()))
        return Picture(image, features.T if is_transposed else features, boxes, size)
