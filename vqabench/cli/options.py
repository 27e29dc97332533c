"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from vqabench.answers.protocols import PROTOCOLS
from vqabench.core.benchmark import MISSING_POLICIES
from vqabench.report.document import FORMATS
from vqabench.tasks.boxes import BOX_FORMATS

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(path_type=Path, dir_okay=False, readable=False)
FOLDER = click.Path(path_type=Path, file_okay=False)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def choice(values: Any) -> click.Choice[str]:
    return click.Choice(list(values), case_sensitive=False)


benchmark = click.option(
    "-b", "--benchmark", metavar="NAME|FILE", help="A name or an annotation file."
)
questions = click.option(
    "--questions", type=FILE, help="The questions file, if not beside the annotations."
)
train_questions = click.option(
    "--train-questions", type=FILE, help="The questions file of --train."
)
dense = click.option("--dense", type=FILE, help="Visual Dialog's dense annotations, for NDCG.")
column = click.option("--column", metavar="NAME", help="The column that holds the predictions.")
box_format = click.option(
    "--box-format",
    type=choice(BOX_FORMATS),
    help="How to read boxes, where the layout does not say.",
)
device = click.option("--device", help="cpu, cuda or cuda:N.  [default: cuda when present]")
summary_format = click.option("--format", "format_", type=choice(FORMATS), help="[default: table]")
by = click.option(
    "--by", metavar="FIELD", help="Also slice by question_type or any annotation column."
)

scoring = together(
    benchmark,
    questions,
    dense,
    click.option(
        "--protocol",
        type=choice(PROTOCOLS),
        help="How answers are normalized.  [default: standard]",
    ),
    click.option(
        "--metric",
        metavar="NAME",
        help="leave-one-out (default) or plain; for other tasks, the headline metric.",
    ),
    click.option(
        "--subset", metavar="IDS", help="Score only these ids: a file, or a comma-separated list."
    ),
    click.option(
        "--missing",
        type=choice(MISSING_POLICIES),
        default="error",
        show_default=True,
        help="What to do about questions without a prediction.",
    ),
    column,
    box_format,
)


def resampling(default: int) -> Callable[[F], F]:
    return together(
        click.option(
            "--resamples", default=default, show_default=True, help="Bootstrap resamples."
        ),
        click.option("--seed", default=0, show_default=True, help="The bootstrap's seed."),
    )


def output(formats: tuple[str, ...] = FORMATS) -> Callable[[F], F]:
    return together(
        click.option(
            "--format", "format_", type=choice(formats), help="[default: table, or as --out ends]"
        ),
        click.option("--out", type=FILE, help="Write to this file, not to standard output."),
    )
