"""Find a task, layout, extractor, metric, model or benchmark by name, importing it only then."""

import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from vqabench.errors import UsageError, shorten

_IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*")


class Plugins:
    """The things of one kind: a built-in table, then the entry points of `vqabench.<kind>s`."""

    def __init__(
        self, kind: str, built_in: Mapping[str, str], keywords: Sequence[str] = ()
    ) -> None:
        """`keywords` are further choices, which stand for no object and are never loaded."""
        self.kind, self.built_in, self.keywords = kind, built_in, keywords

    def installed(self) -> dict[str, str]:
        """The import path of each name that another package offers."""
        offered = _entry_points(f"vqabench.{self.kind}s")
        return {name: path for name, path in offered.items() if name not in self.built_in}

    def names(self) -> list[str]:
        return [*self.built_in, *self.installed()]

    def load(self, name: str) -> Any:
        """`name` is a known name or a `module:Object` from the user, never from a stored file."""
        if name in self.built_in:
            return resolve_name(self.built_in[name])
        if is_import_path(name):
            return import_object(name)
        if name in self.installed():
            return import_object(self.installed()[name])
        choices = ", ".join([*self.keywords, *self.names()])
        raise UsageError(
            f"Unknown {self.kind} {shorten(name)}. Choose from: {choices}; "
            "or name your own as module:Object."
        )


def is_import_path(name: str) -> bool:
    return bool(_IMPORT_PATH.fullmatch(name))


def import_object(path: str) -> Any:
    """The module may be installed, or lie in the working directory."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that it can't stand in for an installed module
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Cannot import {path}: {error}.") from error


@cache
def _entry_points(group: str) -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=group)}
