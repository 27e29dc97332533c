from pathlib import Path
from typing import Any

import click

from vqabench.cli import options
from vqabench.cli.output import emit, score_with_notes
from vqabench.errors import UsageError
from vqabench.stats.inference import SCORE_RESAMPLES


@click.command("score")
@click.argument("run")
@options.scoring
@options.by
@options.resampling(SCORE_RESAMPLES)
@options.output()
@click.option(
    "--per-question",
    type=options.FILE,
    help="Write each question's score: .csv, .tsv, .json, .jsonl or .parquet.",
)
def command(
    run: str, format_: str | None, out: Path | None, per_question: Path | None, **settings: Any
) -> None:
    """Score RUN: a prediction file, a run folder, or a folder of seeds."""
    if out and per_question and out.resolve() == per_question.resolve():
        raise UsageError("--out and --per-question need different files.")
    [result] = score_with_notes([run], [out, per_question], **settings)
    if per_question:
        result.save_items(per_question, overwrite=settings["overwrite"])
    emit(result, format_, out)
