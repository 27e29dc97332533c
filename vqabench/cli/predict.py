from pathlib import Path
from typing import Any

import click

from vqabench.cli import model_options, options
from vqabench.cli.output import emit, score_with_notes
from vqabench.errors import ModelError, counted
from vqabench.launch import is_first_process
from vqabench.predictors.assignment import assign
from vqabench.predictors.running import carry_out
from vqabench.predictors.trained import RunFolder
from vqabench.progress import note


@click.command("predict")
@click.argument("model")
@click.option("--out", type=options.FILE, required=True, help="The prediction file to write.")
@model_options.benchmark_and_model
@options.box_format
def command(model: str, out: Path, overwrite: bool, format_: str | None, **settings: Any) -> None:
    """Run MODEL on a benchmark, or on a file of questions without answers.

    MODEL is a Hugging Face name or folder, a server's address, a run folder, or your own code as
    module:Object. After an interruption, the same command continues.
    """
    assignment = assign(model, **settings)
    records = carry_out(assignment, out, overwrite=overwrite)
    if not is_first_process():
        return
    note(f"Wrote {counted(len(records), 'prediction')} to {out}")
    benchmark = assignment.benchmark
    if isinstance(assignment.model, RunFolder):
        if not format_:
            return
    elif missing := len(assignment.rows) - len(records):
        raise ModelError(
            f"{out} has no answer for {counted(missing, benchmark.item_noun)}. Repeat the command "
            "to ask again, or count those as wrong with `vqabench score --missing zero`."
        )
    if benchmark.has_truth:
        [result] = score_with_notes([str(out)], [], benchmark=benchmark)
        emit(result, format_)
