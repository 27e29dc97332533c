"""The only way in which vqabench reads a pickle."""

import io
import pickle
import pickletools
from typing import Any, NoReturn

from vqabench.errors import FileError, shorten
from vqabench.io.source import reporting_read_errors


class _PlainDataUnpickler(pickle.Unpickler):
    """With no globals there is nothing to call: only lists, dicts, strings and numbers load."""

    source = ""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise FileError(
            f"{self.source} is a pickle that refers to {shorten(f'{module}.{name}')}. Only plain "
            "data is read, since anything else could run code. Save it as JSON."
        )


def load_plain_pickle(source: str, content: bytes) -> Any:
    unpickler = _PlainDataUnpickler(io.BytesIO(content), encoding="latin-1")
    unpickler.source = source
    damage = (ValueError, TypeError, LookupError, AttributeError, OverflowError, MemoryError)
    with reporting_read_errors(source, pickle.UnpicklingError, *damage):
        for code, number, _ in pickletools.genops(content):
            # The unpickler would allocate a table as long as this number.
            if code.name.endswith("PUT") and (number or 0) > len(content):
                raise ValueError("it numbers more objects than it could hold")
        return unpickler.load()
