"""Hidden folders for work in progress, which are cleared away even after a process is killed.

A folder's owner holds a lock on it, which the system drops when the owner ends. The next write
to the same place removes the folders that nobody holds.
"""

import os
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_SUFFIX = ".vqabench-partial"
# A folder is locked just after it is made, and stays empty until then.
_SECONDS_TO_LOCK = 60
# Another machine's locks may not show on a shared disk, and Windows has none for folders.
_SECONDS_UNTOUCHED = 7 * 24 * 3600


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    folder = parent / f".{_machine()}-{os.urandom(6).hex()}{_SUFFIX}"
    folder.mkdir()
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with suppress(OSError):  # where the disk has no locks
            stack.enter_context(_locked(folder))
        yield folder


def remove_abandoned(parent: Path) -> None:
    with suppress(OSError):
        for name in os.listdir(parent):  # noqa: PTH208, since a Path for each entry is slow
            if name.endswith(_SUFFIX) and _is_abandoned(parent / name):
                shutil.rmtree(parent / name, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    try:
        parts = list(folder.iterdir())
        idle_seconds = time.time() - max(path.stat().st_mtime for path in (folder, *parts))
    except OSError:  # another user's, or gone by now
        return False
    if folder.name.startswith(f".{_machine()}-") and (parts or idle_seconds > _SECONDS_TO_LOCK):
        try:
            with _locked(folder):
                return True
        except BlockingIOError:
            return False
        except OSError:
            pass
    return idle_seconds > _SECONDS_UNTOUCHED


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        raise OSError("folders can't be locked")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _machine() -> str:
    name = "" if sys.platform == "win32" else os.uname().nodename
    return f"{zlib.crc32(os.fsencode(name)):08x}"
