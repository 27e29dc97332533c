"""Collect answers batch by batch in a training loop, and score them at its end."""

from collections.abc import Iterable
from typing import Any

from vqabench.catalog.loading import load_benchmark
from vqabench.errors import UsageError
from vqabench.evaluation.result import Result
from vqabench.evaluation.scoring import score
from vqabench.io.columns import as_id

# A sampler pads with fewer items than there are processes. More than this is another epoch.
_MOST_REPEATED = 0.5


class Accumulator:
    """`options` are those of `score`."""

    def __init__(self, benchmark: Any, **options: Any) -> None:
        self.benchmark, self._options = load_benchmark(benchmark), options
        self.reset()

    def reset(self) -> None:
        self._records: dict[str, dict[str, Any]] = {}
        self._repeated: set[str] = set()
        self._has_changed = False

    def update(
        self, ids: Iterable[Any], answers: Iterable[Any], confidences: Iterable[Any] | None = None
    ) -> None:
        """Add a batch, as lists, arrays or tensors. A repeated id keeps its first answer."""
        columns = {"question_id": _listed(ids), "answer": _listed(answers)}
        if confidences is not None:
            columns["confidence"] = _listed(confidences)
        if len(set(map(len, columns.values()))) > 1:
            sizes = " and ".join(f"{len(cells)} of {title}" for title, cells in columns.items())
            raise UsageError(f"A batch needs as many answers as ids, and this has {sizes}.")
        for cells in zip(*columns.values(), strict=True):
            record = dict(zip(columns, cells, strict=True))
            try:
                key = as_id(record["question_id"])
            except ValueError as problem:
                raise UsageError(f"In this batch, {problem}.") from problem
            if (first := self._records.setdefault(key, record)) is not record:
                self._repeated.add(key)
                self._has_changed |= first["answer"] != record["answer"]

    def compute(self) -> Result:
        if not self._records:
            raise UsageError("There is nothing to score. Call `update` first.")
        if self._has_changed and len(self._repeated) > _MOST_REPEATED * len(self._records):
            raise UsageError(
                "Most ids came twice, with other answers. Call `reset` between epochs."
            )
        return score(list(self._records.values()), self.benchmark, **self._options)


def _listed(batch: Any) -> list[Any]:
    if isinstance(batch, str):
        raise UsageError("Give a batch as a list, even if it has one item.")
    return list(batch.tolist() if hasattr(batch, "tolist") else batch)
