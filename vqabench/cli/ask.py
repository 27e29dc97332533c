from pathlib import Path
from typing import Any

import click

from vqabench.cli import options, training_options
from vqabench.evaluation.protection import protect_inputs
from vqabench.progress import note, printable
from vqabench.report.plots import require_plot_suffix
from vqabench.training.catalogue import require_training_extra


@click.command("ask")
@click.argument("run_dir", type=options.FOLDER)
@click.argument("image")
@click.argument("question")
@click.option("--plot", type=options.FILE, help="Draw where the model looked for each word.")
@training_options.features
@options.device
def command(run_dir: Path, image: str, question: str, plot: Path | None, **settings: Any) -> None:
    """Answer QUESTION about IMAGE: a picture's file, or an image id in the run's features."""
    require_training_extra()
    from vqabench.predictors.trained import ask

    if plot:
        require_plot_suffix(plot)
        protect_inputs([plot], others=[image])
    reply = ask(run_dir, image, question, **settings)
    click.echo(printable(reply.answer))
    if plot:
        reply.plot(plot)
        note(f"Wrote {plot}")
