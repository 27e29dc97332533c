"""The bytes of a user's file, unpacked and within limits."""

import codecs
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

from vqabench import limits
from vqabench.errors import FileError, a_few

if TYPE_CHECKING:
    import gzip
    import zipfile

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
_CHUNK_BYTES = 2**24


@contextmanager
def reporting_read_errors(path: object, *damage: type[Exception]) -> Iterator[None]:
    """Turn failures to read, and the `damage` that a format's library raises, into one message."""
    failures: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, *damage)
    try:
        yield
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from error
    except RecursionError as error:
        raise FileError(f"{path} is nested too deeply: the limit is about 1,000 levels.") from error
    except failures as error:
        if reason := getattr(error, "strerror", None):
            raise FileError(f"Cannot read {path}: {reason}.") from error
        raise FileError(f"{path} is damaged or truncated ({str(error)[:200]}).") from error


@contextmanager
def open_zip(path: object, file: Path | IO[bytes]) -> "Iterator[zipfile.ZipFile]":
    import zipfile

    # zipfile reports encryption and unknown compression as RuntimeError.
    damage = (zipfile.BadZipFile, RuntimeError, ValueError)
    with reporting_read_errors(path, *damage), zipfile.ZipFile(file) as archive:
        yield archive


def data_members(archive: "zipfile.ZipFile") -> list[str]:
    """An archive's files, less those that archivers and publishers add."""
    clutter = (".", "__macosx", "readme", "license", "licence")
    return [
        name
        for name in archive.namelist()
        if not name.endswith("/")
        and not any(part.lower().startswith(clutter) for part in PurePosixPath(name).parts)
    ]


def refuse_past(path: object, size: int, limit: int) -> None:
    if size > limit:
        raise FileError(f"{path} holds more than {limit / 2**20:,.0f} MiB, the limit for it.")


def read_content(path: Path) -> bytes:
    """A file's content, through gzip or zip. A workbook stays zipped."""
    with reporting_read_errors(path), path.open("rb") as file:
        refuse_past(path, path.stat().st_size, limits.FILE_BYTES)
        if path.is_file():
            content = file.read()
        else:  # a pipe, whose size is not known
            content = _read_stream(path, file, lambda: limits.FILE_BYTES)
        limit = limits.unpacked_bytes(len(content))
        if content.startswith(GZIP_MAGIC):
            import gzip

            # Held against what has been read so far, the limit stops a bad file at its start.
            packed = io.BytesIO(content)
            stream = gzip.GzipFile(fileobj=packed)
            content = _read_stream(path, stream, lambda: limits.unpacked_bytes(packed.tell()))
        if content.startswith(ZIP_MAGIC):
            content = _unzip(path, content, limit)
        if content.startswith(ZIP_MAGIC):  # a workbook, which may have been inside a zip
            content = _unzip(path, content, limit)
    return content.removeprefix(codecs.BOM_UTF8)


def _read_stream(
    path: Path, stream: "IO[bytes] | gzip.GzipFile", limit: Callable[[], int]
) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        content.write(chunk)
        refuse_past(path, content.tell(), limit())
    return content.getvalue()


def _unzip(path: Path, content: bytes, limit: int) -> bytes:
    with open_zip(path, io.BytesIO(content)) as archive:
        refuse_past(path, sum(member.file_size for member in archive.infolist()), limit)
        if "[Content_Types].xml" in archive.namelist():
            return content
        members = data_members(archive)
        if len(members) != 1:
            raise FileError(
                f"{path} holds {len(members)} data files ({a_few(members)}). "
                "Unzip it and name the one to read."
            )
        return _read_stream(path, archive.open(members[0]), lambda: limit)
