"""Progress and notes for long work, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LOG_LINES = 15
_BAR = threading.Lock()  # a second bar, for a step of the first, would draw over it
_CONTROL_CHARACTERS = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
}
# Unicode's marks, embeddings, overrides and isolates of direction, and its line separators. They
# can reorder the text around them, such as the digits in the next cell.
LAYOUT_CODES = (0x061C, 0x200E, 0x200F, *range(0x2028, 0x202F), *range(0x2066, 0x2070))
_SPELLED_OUT = _CONTROL_CHARACTERS | {code: f"\\u{code:04x}" for code in LAYOUT_CODES}


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it can't drive a terminal."""
    if text.isprintable():
        return text
    return text.translate(_SPELLED_OUT).encode(errors="replace").decode()


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int | None, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. A terminal gets a bar, and a log gets a line now and then."""
    shown = shown and not _BAR.locked()
    if shown and sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with _BAR, Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(printable(label)), total=total)
            yield lambda steps: bar.advance(task, steps)
        return

    done, last_line = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, last_line
        done += steps
        if shown and time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            note(f"{label}: {done:,}" + (f" of {total:,}" if total else ""))

    yield advance
