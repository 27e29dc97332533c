"""Visual Dialog's retrieval metrics and NDCG."""

from typing import ClassVar

import numpy as np

from vqabench.core.benchmark import Benchmark
from vqabench.errors import UsageError
from vqabench.evaluation.join import Outputs
from vqabench.evaluation.result import Metric, Settings
from vqabench.io.columns import Floats, Ints, locate
from vqabench.tasks.dialog import OPTIONS

_RECALL_AT = (1, 5, 10)


def ndcg(ranks: Ints, relevance: Floats) -> Floats:
    """NDCG cut at K, the number of relevant options; NaN where there are none."""
    cut = (relevance > 0).sum(axis=1, keepdims=True)

    def gain(places: Ints, gains: Floats) -> Floats:
        total: Floats = (gains / np.log2(places + 1.0) * (places <= cut)).sum(axis=1)
        return total

    best = gain(np.arange(1, OPTIONS + 1), -np.sort(-relevance, axis=1))
    return gain(ranks, relevance) / np.where(best > 0, best, np.nan)


class DialogBenchmark(Benchmark):
    item_noun = "round"
    metrics: ClassVar = {
        **{f"r@{k}": Metric(f"R@{k}") for k in _RECALL_AT},
        "mean_rank": Metric("Mean rank", factor=1, lower_is_better=True),
        "mrr": Metric("MRR"),
        "ndcg": Metric("NDCG"),
    }

    def default_metric(self) -> str:
        return "ndcg" if "relevance" in self.annotations.arrays else "mrr"

    def choose(self, protocol: str | None, metric: str | None) -> tuple[str | None, str]:
        if metric == "ndcg" and "relevance" not in self.annotations.arrays:
            raise UsageError("NDCG needs the dense annotations. Give --dense FILE.")
        return super().choose(protocol, metric)

    def item_values(self, outputs: Outputs, rows: Ints, settings: Settings) -> dict[str, Floats]:
        arrays, answered = self.annotations.arrays, outputs.answered
        rank = outputs.values[np.arange(len(rows)), arrays["truth"][rows]].astype(float)
        rank[~answered] = OPTIONS
        values = {f"r@{k}": (rank <= k).astype(float) for k in _RECALL_AT}
        values |= {"mean_rank": rank, "mrr": answered / rank, "ndcg": np.full(len(rows), np.nan)}
        if "relevance" in arrays:
            items = locate(arrays["dense_rows"], rows)
            items, relevance = items[items >= 0], arrays["relevance"][items >= 0]
            values["ndcg"][items] = ndcg(outputs.values[items], relevance) * answered[items]
        return values
