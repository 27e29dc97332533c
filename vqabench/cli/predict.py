from pathlib import Path
from typing import Any

import click

from vqabench.cli import options, training_options
from vqabench.errors import counted
from vqabench.predictors.trained import predict
from vqabench.progress import note


@click.command("predict")
@click.argument("run_dir", type=options.FOLDER)
@options.benchmark
@options.questions
@options.box_format
@training_options.features
@training_options.missing_features
@options.device
@click.option("--out", type=options.FILE, required=True, help="The prediction file to write.")
def command(run_dir: Path, out: Path, missing: str | None, **settings: Any) -> None:
    """Run the model in RUN_DIR on a benchmark, or on a file of questions without answers."""
    records = predict(run_dir, out=out, missing=missing or "error", **settings)
    note(f"Wrote {counted(len(records), 'prediction')} to {out}")
