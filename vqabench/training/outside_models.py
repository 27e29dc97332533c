"""Models from other packages, and the rule for when their code may be imported.

A run folder records its model by name, and anyone can write a run folder. So that name leads only
to an installed entry point, to a class that is loaded already, or to a module that the user named
in an earlier command and that still lies at the same place.
"""

import sys
from collections.abc import Collection
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vqabench.core.annotations import digest_of
from vqabench.errors import FileError, UsageError, shorten
from vqabench.io.storage import data_home, write_file
from vqabench.plugins import Plugins, import_object, is_import_path

_adopted: dict[str, type] = {}


def adopt(kind: Any, name: str | None = None) -> str:
    """Take a class that the user has given as a model. Returns its name."""
    from vqabench.training.model import Model

    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise UsageError(
            f"{name or shorten(kind)} is not a model class. Give a subclass of Model or "
            "Classifier, from vqabench.training.model; see docs/extending.md."
        )
    name = name or f"{kind.__module__}:{kind.__qualname__}"
    if not getattr(kind, "recipes", None):
        raise UsageError(f"{name} needs `recipes`, a dict from a name to a Recipe.")
    if not hasattr(getattr(kind, "examples", None), "family"):
        raise UsageError(f"{name} needs `examples`, a subclass of Examples with a `family`.")
    _adopted[name] = kind
    if mark := _mark_of(name):
        with suppress(FileError):  # then the user has to name the class again
            write_file(mark, f"{name}\n")
    return name


def adopt_by_name(name: str, built_in: Collection[str]) -> str:
    """The user has typed `name`: an entry point, or `module:Class`."""
    if name in _adopted:
        return name
    return adopt(_plugins(built_in).load(name), name)


def find(name: str, built_in: Collection[str]) -> Any:
    """The class of a name that a run folder records."""
    installed = _plugins(built_in).installed()
    if name in _adopted:
        pass
    elif name in installed:
        adopt(import_object(installed[name]), name)
    elif name in installed.values() or ((mark := _mark_of(name)) and mark.is_file()):
        adopt(import_object(name), name)
    elif loaded := _loaded_class(name):
        adopt(loaded, name)
    else:
        raise UsageError(
            f"The run is of the model {shorten(name)}, which is neither installed nor one that "
            "you have used from here, and a run folder alone never loads code. If you trust "
            "that code, name it: --model-class MODULE:CLASS"
        )
    return _adopted[name]


def _plugins(built_in: Collection[str]) -> Plugins:
    return Plugins("model", dict.fromkeys(built_in, ""))


def _loaded_class(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(sys.modules.get(module), "__dict__", {}).get(attribute)


def _mark_of(name: str) -> Path | None:
    """The file whose presence says that the user has named this class, in this very place."""
    package = name.partition(":")[0].partition(".")[0]
    if not is_import_path(name) or package == "__main__":
        return None
    try:  # for a top-level name, neither of these runs any code
        spec = find_spec(package) or PathFinder.find_spec(package, [str(Path.cwd())])
    except ValueError:
        return None
    if spec is None:
        return None
    places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
    return data_home() / "named-models" / digest_of([name, *places])
