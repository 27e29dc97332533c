"""Results go to standard output or a file, and notes to standard error."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from vqabench.errors import UsageError
from vqabench.evaluation.protection import protect_inputs
from vqabench.evaluation.result import Result
from vqabench.evaluation.scoring import score_runs
from vqabench.io.storage import write_file
from vqabench.progress import note, printable
from vqabench.report.document import Renderable

_FORMAT_OF_SUFFIX = {
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
}


def score_with_notes(
    runs: Sequence[str], outputs: Iterable[Path | None], overwrite: bool = False, **options: Any
) -> list[Result]:
    """Score the runs, once it is certain that no output would replace an input."""
    results = score_runs(runs, **options)
    protect_inputs(outputs, results, others=[options.get("subset")], overwrite=overwrite)
    for result in results:
        for message in result.all_notes():
            note(message)
    return results


def emit(result: Renderable, format_: str | None = None, out: Path | None = None) -> None:
    implied = out and _FORMAT_OF_SUFFIX.get(out.suffix.lower())
    if (
        out
        and not format_
        and implied not in result.formats
        and out.suffix.lower() not in ("", ".txt")
    ):
        endings = [end for end, name in _FORMAT_OF_SUFFIX.items() if name in result.formats]
        raise UsageError(
            f"{out} needs --format, or one of these endings: {', '.join(endings)}, .txt."
        )
    format_ = format_ or (implied if implied in result.formats else None) or "table"
    if out or format_ in ("json", "csv"):
        document = result.document()
        for line in (document.title, *document.remarks):
            note(line)
    if out:
        write_file(out, result.render(format_))
        note(f"Wrote {out}")
    elif format_ == "table":
        from vqabench.report.terminal import show

        show(result.document())
    elif format_ == "csv":
        click.echo(printable(result.render(format_).replace("\r\n", "\n")), nl=False)
    else:
        click.echo(result.render(format_).encode(errors="replace"), nl=False)
