"""Pictures on disk."""

import os
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from vqabench.errors import FileError
from vqabench.io.columns import IMAGE_SUFFIXES, image_key
from vqabench.io.source import reporting_read_errors


def visible_files(folder: Path) -> list[Path]:
    """Through linked folders too, but not hidden ones, where editors keep their copies."""
    files, entered = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files)


def picture_files(folder: Path) -> list[Path]:
    named = (path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES)
    if not (files := [path for path in named if path.is_file()]):
        raise FileError(f"{folder} is no folder of pictures ({', '.join(IMAGE_SUFFIXES)}).")
    return files


def photos_in(folder: Path) -> dict[str, Path]:
    """Each picture under the folder, by its image id."""
    photos: dict[str, Path] = {}
    for path in picture_files(folder):
        key = image_key(path.name)
        if (other := photos.setdefault(key, path)) != path:
            raise FileError(f"{other} and {path} both have the image id {key}. Rename one.")
    return photos


def open_photo(path: Path, content: bytes | None = None) -> Image.Image:
    """Upright and in RGB, with white behind any transparency. `content` stands in for the file."""
    source = path if content is None else BytesIO(content)
    damage = (ValueError, SyntaxError, Image.DecompressionBombError)
    with reporting_read_errors(path, *damage), Image.open(source) as stored:
        photo = ImageOps.exif_transpose(stored)
        if photo.mode.startswith("I;16"):  # converting would clip it to white
            photo = photo.convert("I").point(lambda level: level / 257).convert("L")
        if photo.has_transparency_data:
            white = Image.new("RGBA", photo.size, "white")
            photo = Image.alpha_composite(white, photo.convert("RGBA"))
        return photo.convert("RGB")
