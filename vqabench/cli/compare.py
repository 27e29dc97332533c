from pathlib import Path
from typing import Any

import click

from vqabench.cli import options
from vqabench.cli.output import emit, score_with_notes
from vqabench.evaluation.comparison import compare
from vqabench.stats.inference import COMPARE_RESAMPLES


@click.command("compare")
@click.argument("run_a")
@click.argument("run_b")
@options.scoring
@options.by
@options.resampling(COMPARE_RESAMPLES)
@options.output()
def command(run_a: str, run_b: str, format_: str | None, out: Path | None, **settings: Any) -> None:
    """Test RUN_A against RUN_B. A folder of runs counts as several seeds of one method."""
    a, b = score_with_notes([run_a, run_b], [out], **settings)
    emit(compare(a, b, resamples=settings["resamples"], seed=settings["seed"]), format_, out)
