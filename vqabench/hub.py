"""Pretrained models, from the Hugging Face hub or a folder."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vqabench.errors import FileError, UsageError

_SAMPLES_PER_FILE, _SAMPLE_BYTES = 1024, 4096


@contextmanager
def reporting_load_errors(name: str) -> Iterator[None]:
    from safetensors import SafetensorError
    from transformers.utils import logging

    logging.set_verbosity_error()
    if not sys.stderr.isatty():  # a terminal shows how far a download has come
        logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise UsageError(
                f"{name} needs code from its own repository, which runs only if you ask. "
                "`predict`, `ask` and `probe` take --trust-remote-code."
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise FileError(f"Cannot load {name}: {reason}") from error


def load_pretrained(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """Weights come from safetensors only, since the other format is a pickle."""
    with reporting_load_errors(name):
        return load(name, **{"use_safetensors": True, "trust_remote_code": False, **options})


def exact_revision(name: str, revision: str | None) -> str:
    """The commit that a branch or tag names now. A folder has a digest of its files instead."""
    if Path(name).is_dir():
        return _folder_digest(Path(name))
    from transformers.utils import cached_file

    with reporting_load_errors(name):
        return Path(cached_file(name, "config.json", revision=revision)).parent.name


def _folder_digest(folder: Path) -> str:
    """Large files are sampled throughout, which any further training would change."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        is_setting = path.suffix == ".json" and any(
            word in path.name for word in ("config", "token", "template")
        )
        if is_setting or path.suffix in (".safetensors", ".jinja"):
            size = path.stat().st_size
            with path.open("rb") as file:
                for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES_PER_FILE)):
                    file.seek(start)
                    digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]
