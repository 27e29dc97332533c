from typing import Any

import click

from vqabench.cli import options, training_options
from vqabench.cli.output import emit

from .board import BOARD_FORMATS
from .study import COMPARED, reproduce


@click.command("reproduce", epilog=f"By default: {', '.join(COMPARED)} and the ablations A to H.")
@click.argument("models", nargs=-1)
@click.option("--seeds", default=3, show_default=True, help="Runs of each model.")
@training_options.data_and_recipe
@click.option("--in-domain", metavar="NAME|FILE", help="Also predict this.  [default: shapes-val]")
@click.option("--out", type=options.FOLDER, default="runs/study", show_default=True)
@click.option("--resume", is_flag=True, expose_value=False, help="Implied: a study always resumes.")
@click.option("--format", "format_", type=options.choice(BOARD_FORMATS), help="Of the leaderboard.")
def command(models: tuple[str, ...], format_: str | None, **settings: Any) -> None:
    """Train MODELS over several seeds, and write the comparison, ablation and priors tables."""
    emit(reproduce(models, **settings), format_)
