"""Referring expressions: accuracy at an IoU of 0.5."""

from typing import ClassVar

import numpy as np

from vqabench.core.benchmark import Benchmark
from vqabench.evaluation.join import Outputs
from vqabench.evaluation.result import Metric, Settings
from vqabench.io.columns import Floats, Ints, Mask

IOU_THRESHOLD = 0.5
_ROUNDING = 1e-12  # an overlap of exactly a half counts, in whichever convention it was written


def iou(a: Floats, b: Floats) -> Floats:
    """Of boxes as x1, y1, x2, y2 along the last axis, with continuous areas."""

    def area(low: Floats, high: Floats) -> Floats:
        product: Floats = np.maximum(high - low, 0).prod(axis=-1)
        return product

    shared = area(np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared
    return shared / np.where(union > 0, union, 1)


class RefExpBenchmark(Benchmark):
    item_noun = "sentence"
    metrics: ClassVar = {"accuracy": Metric("Accuracy")}

    def wanted_items(self, answered: Mask) -> Mask:
        """RefCOCO keeps all its splits in one file, and a run answers only some of them."""
        if (splits := self.annotations.column("split")) is None:
            return super().wanted_items(answered)
        return np.isin(splits.codes, splits.codes[answered])

    def item_values(self, outputs: Outputs, rows: Ints, settings: Settings) -> dict[str, Floats]:
        overlap = iou(outputs.values, self.annotations.arrays["truth"][rows])
        return {"accuracy": (overlap >= IOU_THRESHOLD - _ROUNDING) * outputs.answered.astype(float)}
