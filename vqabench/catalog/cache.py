"""Compiled annotations on disk. An entry is disposable: any doubt means compiling again."""

import hashlib
import os
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from vqabench.core.annotations import Annotations
from vqabench.errors import FileError
from vqabench.io.columns import Column, TextLists
from vqabench.io.storage import atomic_file, cache_home

# A file can change twice within one tick of its file system's clock, which may be this coarse.
_CLOCK_TICK_NS = 2 * 10**9
_KEPT_ENTRIES = 100
_ARRAY, _STRING_ARRAY, _COLUMN, _LISTS = range(4)


def cached(label: str, files: Sequence[Path], compile_: Callable[[], Annotations]) -> Annotations:
    """What `compile_` makes of `files`, reused for as long as they and this code stay the same."""
    if not all(file.is_file() for file in files):
        return compile_()
    identity = repr([label, *(file.resolve() for file in files)])
    entry = cache_home() / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.compiled"
    started, stamp = time.time_ns(), _stamp(files)
    settled_at = max((file.stat().st_ctime_ns for file in files), default=0) + _CLOCK_TICK_NS

    with suppress(OSError, ValueError):
        stored_stamp, checksum, fields = _read(entry)
        if stored_stamp == stamp:
            if checksum is None:
                return Annotations(**fields)
            if checksum == _checksum(files):
                if started > settled_at:
                    _write(entry, [stamp, None, fields])
                return Annotations(**fields)

    # Timestamps can't vouch for a file that was written just now, so its content has to.
    checksum = None
    with suppress(OSError):
        checksum = _checksum(files) if started <= settled_at else None
    annotations = compile_()
    _write(entry, [stamp, checksum, vars(annotations)])
    return annotations


def _stamp(files: Sequence[Path]) -> str:
    stats = map(Path.stat, files)
    return repr(
        [code_stamp(), *((s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats)]
    )


@cache
def code_stamp() -> int:
    """Changes with the readers and the normalizer, also between commits of one version."""
    package = Path(__file__).parent.parent
    folders = ("answers", "catalog", "core", "io", "shapes", "tasks")
    files = [file for folder in folders for file in os.scandir(package / folder) if file.is_file()]
    stamps = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    return zlib.crc32(repr(stamps).encode())


def _checksum(files: Sequence[Path]) -> int:
    checksum = 0
    for path in files:
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                checksum = zlib.crc32(chunk, checksum)
    return checksum


def _read(entry: Path) -> Any:
    content = np.fromfile(entry, np.uint8).data  # NumPy asks for huge pages, which fill faster
    if len(content) <= 4 or zlib.crc32(content[4:]) != int.from_bytes(content[:4]):
        raise ValueError("damaged cache entry")
    return _unpack(content[4:])


def _write(entry: Path, content: object) -> None:
    # A read-only home, a full disk or text that can't be stored only costs time.
    with suppress(FileError, OSError, UnicodeEncodeError):
        packed = _pack(content)
        with atomic_file(entry, durable=False) as scratch, scratch.open("wb") as file:
            file.write(zlib.crc32(packed).to_bytes(4))
            file.write(packed)
        entries = sorted(entry.parent.glob("*.compiled"), key=lambda path: path.stat().st_mtime)
        for old in entries[:-_KEPT_ENTRIES]:
            old.unlink()


def _pack(content: object) -> bytes:
    return msgspec.msgpack.encode(content, enc_hook=_encode_extension)


def _unpack(packed: memoryview) -> Any:
    return msgspec.msgpack.decode(packed, ext_hook=_decode_extension)


def _encode_extension(value: Any) -> msgspec.msgpack.Ext:
    if isinstance(value, Column):
        return msgspec.msgpack.Ext(_COLUMN, _pack([value.codes, value.labels]))
    if isinstance(value, TextLists):
        return msgspec.msgpack.Ext(_LISTS, _pack([value.flat, value.counts]))
    if value.dtype == object:
        return msgspec.msgpack.Ext(_STRING_ARRAY, _pack(value.tolist()))
    return msgspec.msgpack.Ext(_ARRAY, _pack([value.dtype.str, value.shape, value.tobytes()]))


def _decode_extension(kind: int, packed: memoryview) -> Any:
    if kind == _COLUMN:
        return Column(*_unpack(packed))
    if kind == _LISTS:
        return TextLists(*_unpack(packed))
    if kind == _STRING_ARRAY:
        return np.array(_unpack(packed), object)
    dtype, shape, data = msgspec.msgpack.decode(packed, type=tuple[str, list[int], memoryview])
    return np.frombuffer(data, dtype).reshape(shape).copy()  # a copy is aligned
