"""VCR's three accuracies."""

from typing import ClassVar

import numpy as np

from vqabench.core.benchmark import Benchmark
from vqabench.evaluation.join import Outputs
from vqabench.evaluation.result import Metric, Settings
from vqabench.io.columns import Floats, Ints


class VcrBenchmark(Benchmark):
    item_noun = "question"
    metrics: ClassVar = {"q2a": Metric("Q→A"), "qa2r": Metric("QA→R"), "q2ar": Metric("Q→AR")}

    def item_values(self, outputs: Outputs, rows: Ints, settings: Settings) -> dict[str, Floats]:
        answer, rationale = self.annotations.arrays["truth"][rows].T
        rationale_given_true_answer = outputs.values[np.arange(len(rows)), 1 + answer]
        q2a = (outputs.values[:, 0] == answer) * outputs.answered.astype(float)
        qa2r = (rationale_given_true_answer == rationale) * outputs.answered.astype(float)
        return {"q2a": q2a, "qa2r": qa2r, "q2ar": q2a * qa2r}
