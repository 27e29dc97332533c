"""The pictures that a benchmark's image ids name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from PIL import Image

from vqabench.errors import FileError
from vqabench.features.photos import open_photo, picture_files
from vqabench.io.columns import image_key
from vqabench.io.source import reporting_read_errors


@dataclass(frozen=True)
class Picture:
    """Read only when it is wanted, so that a benchmark's pictures are never all in memory."""

    name: str
    read: Callable[[], bytes]

    @classmethod
    def in_file(cls, path: Path) -> "Picture":
        def read() -> bytes:
            with reporting_read_errors(path):
                return path.read_bytes()

        return cls(str(path), read)

    def open(self) -> Image.Image:
        return open_photo(Path(self.name), self.read())


def pictures_in(folder: Path, images: Iterable[str]) -> dict[str, Picture]:
    """An image id is a file's name, with or without its ending and folders, or a COCO number."""
    files: dict[str, list[Path]] = defaultdict(list)
    for path in picture_files(folder):
        files[image_key(path.name)].append(path)
    named = {image: PurePosixPath(image.replace("\\", "/")) for image in images}
    keys = {image: image_key(name.name) for image, name in named.items()}
    namesakes = Counter(keys.values())
    pictures = {}
    for image, key in keys.items():
        found = files.get(key, [])
        if len(found) > 1 or namesakes[key] > 1:  # only the folders or the ending tell them apart
            exact = [path for path in found if _ends_with(path, named[image])]
            if len(exact) > 1 or (not exact and namesakes[key] == 1):
                raise FileError(
                    f"{found[0]} and {found[1]} could both be the image {image}. "
                    "Give --images the folder of this split alone."
                )
            found = exact
        if found:
            pictures[image] = Picture.in_file(found[0])
    return pictures


def _ends_with(path: Path, name: PurePosixPath) -> bool:
    """Whether the file has this name and the folder before it, if the name has one."""
    wanted = name.parts[-2:]
    return wanted in (path.parts[-len(wanted) :], path.with_suffix("").parts[-len(wanted) :])
