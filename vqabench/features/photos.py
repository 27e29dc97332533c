"""Pictures on disk."""

from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from vqabench.errors import FileError
from vqabench.io.columns import IMAGE_SUFFIXES, image_key
from vqabench.io.source import reporting_read_errors


def photos_in(folder: Path) -> dict[str, Path]:
    """Each picture under the folder, by its image id."""
    photos: dict[str, Path] = {}
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
            key = image_key(path.name)
            if (other := photos.setdefault(key, path)) != path:
                raise FileError(f"{other} and {path} both have the image id {key}. Rename one.")
    if not photos:
        raise FileError(f"{folder} is no folder of pictures ({', '.join(IMAGE_SUFFIXES)}).")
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
