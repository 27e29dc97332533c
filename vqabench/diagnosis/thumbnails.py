"""The photos of a report's examples, small enough to lie inside the page."""

import base64
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from vqabench.core.benchmark import Benchmark
from vqabench.errors import FileError, MatchError
from vqabench.features.pictures import Picture, pictures_in
from vqabench.io.columns import Column, Ints
from vqabench.io.storage import PathLike
from vqabench.shapes.drawing import picture_of

PHOTO_BYTES = 8 * 2**20
_SIDE = 256


class Thumbnails:
    """Data addresses by image id, for as long as the photos' share of the page lasts."""

    def __init__(self, benchmark: Benchmark, rows: Ints, folder: PathLike | None) -> None:
        images = benchmark.column("image_id")
        # Pictures inside a file that has no image ids go by their question's id.
        self.images = images.take(rows) if images else Column.of(map(str, benchmark.ids[rows]))
        self._is_synthetic = benchmark.origin.synthetic
        self.files: list[Path] = []
        if source := folder or benchmark.origin.images:
            self.pictures = pictures_in(Path(source), self.images.sorted().labels)
            self.files = [Path(picture.name) for picture in self.pictures.values()]
        else:
            self.pictures = {}
            with suppress(MatchError):  # no photos are better than those of other questions
                embedded = benchmark.pictures()
                self.pictures = {name: Picture(name, read) for name, read in embedded.items()}
        found = [self._is_synthetic or image in self.pictures for image in self.images.labels]
        self.exist = np.array(found)[self.images.codes]
        if folder and not self.exist.any():
            raise MatchError(
                f"No picture in {folder} is named for an image of {benchmark.name}, "
                f"such as {self.images[0]}."
            )
        self.addresses: dict[str, str] = {}
        self.sizes: dict[str, tuple[int, int]] = {}  # before shrinking, to place boxes by
        self._damaged: set[str] = set()
        self._bytes = 0

    def add(self, item: int) -> str:
        """Take in the item's photo. Gives why there is none, or nothing."""
        image = self.images[item]
        if not self.exist[item]:
            return "missing"
        if image in self.addresses:
            return ""
        if image in self._damaged:
            return "damaged"
        if self._bytes > PHOTO_BYTES:
            return "left out"
        try:
            address = self._address_of(image)
        except FileError:  # a damaged photo costs only its thumbnail
            self._damaged.add(image)
            return "damaged"
        if address is None:
            return "missing"
        self.addresses[image] = address
        self._bytes += len(address)
        return ""

    def _address_of(self, image: str) -> str | None:
        if image in self.pictures:
            photo, kind = self.pictures[image].open(), "jpeg"
        elif (scene := picture_of(image)) is not None:
            photo, kind = Image.fromarray(scene), "png"
        else:
            return None
        self.sizes[image] = photo.size
        photo.thumbnail((_SIDE, _SIDE))
        content = io.BytesIO()
        photo.save(content, kind, quality=70)
        return data_address(content.getvalue(), kind)


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
