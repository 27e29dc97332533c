"""Where vqabench keeps things, and writes that are either whole or absent."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vqabench.errors import FileError

PathLike = str | os.PathLike[str]


def data_home() -> Path:
    if home := os.environ.get("VQABENCH_HOME"):
        return Path(home).expanduser()
    import platformdirs

    return platformdirs.user_data_path("vqabench")


def cache_home() -> Path:
    if os.environ.get("VQABENCH_HOME"):
        return data_home() / "cache"
    import platformdirs

    return platformdirs.user_cache_path("vqabench")


def hidden_sibling(path: Path) -> Path:
    return path.with_name(f".{os.urandom(6).hex()}.{path.name[-100:]}")


@contextmanager
def reporting_write_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise FileError(f"Cannot write {path}: {reason}.") from error


@contextmanager
def atomic_file(path: PathLike, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block succeeds."""
    with reporting_write_errors(path):
        if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout
            yield Path(path)
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = hidden_sibling(target)
        try:
            yield scratch
            if durable:
                with scratch.open("r+b") as written:
                    os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, which must be absent or empty."""
    with reporting_write_errors(path):
        # A folder that exists may be the working directory or a mount point, so it stays.
        path, stays = path.resolve(), path.is_dir()
        scratch = hidden_sibling(path / "new" if stays else path)
        scratch.mkdir(parents=True)
        try:
            yield scratch
            for part in list(scratch.iterdir()) if stays else [scratch]:
                part.replace(path / part.name if stays else path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def refuse_occupied(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileError(f"{folder} exists and is not empty. Choose another --out.")


def write_file(path: PathLike, content: str | bytes) -> None:
    with atomic_file(path) as scratch:
        scratch.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )


def refuse_overwriting(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    existing = list(filter(os.path.isfile, inputs))
    for output in outputs:
        if output and Path(output).is_file() and any(map(Path(output).samefile, existing)):
            raise FileError(f"{output} is an input of this command. Write to another file.")
