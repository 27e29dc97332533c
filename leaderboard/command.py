from pathlib import Path
from typing import Any

import click

from vqabench.cli import options
from vqabench.cli.output import emit, score_with_notes
from vqabench.stats.inference import SCORE_RESAMPLES

from .board import BOARD_FORMATS, published_board, rank


@click.command("leaderboard")
@click.argument("runs", nargs=-1, metavar="[NAME=]RUN...")
@click.option("--published", is_flag=True, help="Add quoted results, if they are for this split.")
@options.scoring
@options.by
@options.resampling(SCORE_RESAMPLES)
@options.output(BOARD_FORMATS)
def command(
    runs: tuple[str, ...], published: bool, format_: str | None, out: Path | None, **settings: Any
) -> None:
    """Rank RUNs by significant differences. With none, print the published table for -b."""
    if runs:
        emit(rank(score_with_notes(runs, [out], **settings), published=published), format_, out)
    else:
        emit(published_board(settings["benchmark"]), format_, out)
