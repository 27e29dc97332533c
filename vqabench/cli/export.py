from pathlib import Path

import click

from vqabench.cli import options
from vqabench.errors import counted
from vqabench.evaluation.submission import export
from vqabench.progress import note


@click.command("export")
@click.argument("run")
@click.option(
    "--questions", "-b", metavar="FILE", required=True, help="The questions, or VisDial's dialogs."
)
@click.option("--out", type=options.FILE, required=True, help="The submission to write.")
@click.option("--pad", is_flag=True, help="Give questions without a prediction a blank answer.")
@click.option(
    "--missing",
    type=options.choice(("error", "zero")),
    default="error",
    help="zero is the same as --pad.",
)
@options.column
def command(
    run: str, questions: str, out: Path, pad: bool, missing: str, column: str | None
) -> None:
    """Turn RUN into an EvalAI submission that answers every question exactly once."""
    written = export(run, questions, out, pad=pad or missing == "zero", column=column)
    if written.ignored:
        note(f"Left out {counted(written.ignored, 'prediction')} for other {written.noun}s.")
    padding = f", {written.padded:,} of them padded" * bool(written.padded)
    note(f"Wrote {out}: valid and complete, with {counted(written.items, written.noun)}{padding}.")
