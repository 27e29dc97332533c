"""Where vqabench keeps things, and writes that are either whole or absent."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vqabench.errors import FileError
from vqabench.io.scratch import remove_abandoned, scratch_folder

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
        with scratch_folder(target.parent) as folder:
            scratch = folder / target.name
            yield scratch
            if durable:
                with scratch.open("r+b") as written:
                    os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, which must be absent or empty."""
    with reporting_write_errors(path):
        # A folder that exists may be the working directory or a mount point, so it stays.
        path, stays = path.resolve(), path.is_dir()
        with scratch_folder(path if stays else path.parent) as folder:
            scratch = folder / "new"
            scratch.mkdir()
            yield scratch
            if stays:
                for part in list(scratch.iterdir()):
                    part.replace(path / part.name)
            else:
                scratch.replace(path)


def remove_folder(path: Path) -> None:
    """The folder is gone at once, even if the deletion of its files is interrupted."""
    with reporting_write_errors(path), scratch_folder(path.parent) as folder:
        path.rename(folder / "old")


def refuse_occupied(folder: Path) -> None:
    remove_abandoned(folder)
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
