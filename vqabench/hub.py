"""Pretrained models, from the Hugging Face hub or a folder."""

from collections.abc import Callable
from typing import Any

from vqabench.errors import FileError


def load_pretrained(load: Callable[..., Any], name: str) -> Any:
    """Weights come from safetensors only, since the other format is a pickle."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return load(name, use_safetensors=True, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot load {name}: {str(error).splitlines()[0]}") from error
