from typing import Any

import click

from vqabench.cli.training_options import one_run, train_and_score
from vqabench.training.catalogue import MODELS


@click.command("train-baseline", epilog=f"NAME is one of: {', '.join(MODELS)}.")
@click.argument("name")
@one_run
def command(name: str, **settings: Any) -> None:
    """Train the model NAME and print its score."""
    train_and_score(name.lower(), **settings)
