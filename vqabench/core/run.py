"""One model's predictions, read but not yet matched to a benchmark."""

from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from vqabench.core.annotations import Annotations
from vqabench.io.columns import Column, Ids


@dataclass
class Run:
    source: str
    task: str
    keys: Ids
    # One row per key: codes into `labels` for VQA, and otherwise ranks, choices or boxes.
    outputs: NDArray[Any]
    labels: list[str] = field(default_factory=list)
    # `index` is an id that may turn out to be a mere row number.
    keyed_by: Literal["id", "index", "image", "position"] = "id"
    prompts: Column | None = None
    references: Annotations | None = None
