"""What a user may say about a training run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vqabench.core.benchmark import Benchmark
from vqabench.io.storage import PathLike


@dataclass(frozen=True)
class TrainOptions:
    """None leaves the choice to the defaults, or to the run that is resumed."""

    train: PathLike | Benchmark | None = None
    benchmark: PathLike | Benchmark | None = None
    train_questions: PathLike | None = None
    questions: PathLike | None = None
    dense: PathLike | None = None
    box_format: str | None = None
    features: PathLike | None = None
    missing: str | None = None
    out: PathLike | None = None
    seed: int | None = None
    device: str | None = None
    recipe: PathLike | None = None
    epochs: int | None = None
    glove: PathLike | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    init: PathLike | None = None
    resume: bool = False
