"""One file per image: OpenVQA's .npz and MMF's .npy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from tokenize import TokenError
from typing import IO

import numpy as np

from vqabench import limits
from vqabench.errors import FileError
from vqabench.features.store import ImageRegions
from vqabench.io.source import refuse_past

_OPENVQA_ARRAYS = ("x", "bbox", "image_w", "image_h")


@contextmanager
def _reporting_bad_arrays(source: str) -> Iterator[None]:
    try:
        yield
    except (TokenError, SyntaxError, OverflowError) as error:  # NumPy parses the header as Python
        raise FileError(f"{source} is damaged: its header does not describe an array.") from error
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise FileError(
            f"{source} holds pickled objects, which could run code. "
            "Save each image's features as a plain array."
        ) from error


def read_numpy(source: str, stream: IO[bytes]) -> ImageRegions:
    image = PurePath(source).stem
    with _reporting_bad_arrays(source):
        content = np.load(stream, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return ImageRegions(image, content)
        unpacked = sum(member.file_size for member in content.zip.infolist())
        refuse_past(source, unpacked, limits.FEATURE_LINE_BYTES)
        if not set(_OPENVQA_ARRAYS) <= set(content):
            raise FileError(
                f"{source} is not in OpenVQA's layout, which has {', '.join(_OPENVQA_ARRAYS)}."
            )
        features, boxes = content["x"], content["bbox"]
        # OpenVQA stores COCO's features as width × regions, and GQA's the other way round.
        is_transposed = len(features) != len(boxes) or (
            features.shape[0] == features.shape[-1] and image.startswith("COCO_")
        )
        size = (float(content["image_w"].item()), float(content["image_h"].item()))
        return ImageRegions(image, features.T if is_transposed else features, boxes, size)
