"""One method's scores on one benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from vqabench.core.annotations import digest_of
from vqabench.errors import MatchError, counted
from vqabench.evaluation.join import Outputs
from vqabench.evaluation.protection import protect_inputs
from vqabench.io.columns import Column, Floats, Ints
from vqabench.io.storage import PathLike
from vqabench.report.document import Cell, Document, Renderable, Table, interval, number
from vqabench.stats.inference import Estimate, Resampling
from vqabench.stats.scores import ItemScores
from vqabench.version import VERSION

if TYPE_CHECKING:
    import pandas as pd

    from vqabench.core.benchmark import Benchmark

NO_VALUE = "(none)"


@dataclass(frozen=True)
class Metric:
    label: str
    factor: float = 100.0
    lower_is_better: bool = False


@dataclass(frozen=True)
class Settings:
    protocol: str | None
    metric: str
    missing: str
    by: str | None
    resampling: Resampling


@dataclass(frozen=True)
class Measure:
    """One figure of a result. `section` is its place in the JSON."""

    section: str
    key: str
    label: str
    estimate: Estimate | None  # None where the benchmark can't give this metric
    lower_is_better: bool = False

    @property
    def value_key(self) -> str:
        return "value" if self.section == "metrics" else "accuracy"


@dataclass(frozen=True, repr=False, eq=False)
class Result(Renderable):
    name: str
    benchmark: "Benchmark"
    settings: Settings
    rows: Ints  # of the benchmark, rising
    outputs: list[Outputs]  # one per training seed
    notes: list[str]
    files: Sequence[Path] = ()  # that the predictions were read from

    @cached_property
    def values(self) -> dict[str, Floats]:
        """Each metric's value for every seed and item."""
        seeds = [self.benchmark.item_values(o, self.rows, self.settings) for o in self.outputs]
        return {key: np.array([seed[key] for seed in seeds]) for key in seeds[0]}

    def estimate_of(
        self, values: Floats, items: Ints | None = None, factor: float = 100
    ) -> Estimate:
        """The mean of a value for each seed and scored item, or for `items` among those."""
        rows = self.rows if items is None else self.rows[items]
        values = values if items is None else values[:, items]
        scores = ItemScores(values, self.benchmark.images[rows], factor)
        return Estimate(scores, self.settings.resampling)

    def _measure(self, key: str, place: tuple[str, str, str], items: Ints | None = None) -> Measure:
        metric, values = self.benchmark.metrics[key], self.values[key]
        absent = np.isnan(values[0] if items is None else values[0, items])
        if absent.any():
            items = np.flatnonzero(~absent) if items is None else items[~absent]
        estimate = None if absent.all() else self.estimate_of(values, items, metric.factor)
        return Measure(*place, estimate, metric.lower_is_better)

    def _slice_measures(self, section: str, column: Column) -> list[Measure]:
        groups = column.take(self.rows).groups()
        largest_first = sorted(groups, key=lambda label: (-len(groups[label]), label))
        names = [label or NO_VALUE for label in largest_first]
        return [
            self._measure(self.settings.metric, (section, name, name), groups[label])
            for label, name in zip(largest_first, names, strict=True)
        ]

    @cached_property
    def measures(self) -> list[Measure]:
        """The columns of a leaderboard."""
        metrics = self.benchmark.metrics.items()
        return [self._measure(key, ("metrics", key, metric.label)) for key, metric in metrics]

    @cached_property
    def headline(self) -> Measure:
        return next(measure for measure in self.measures if measure.key == self.settings.metric)

    @cached_property
    def slice_measures(self) -> list[Measure]:
        by = self.settings.by
        return self._slice_measures("by", self.benchmark.slices(by)) if by else []

    def _section(self, section: str) -> dict[str, Estimate]:
        measures = self.slice_measures if section == "by" else self.measures
        return {m.key: m.estimate for m in measures if m.section == section and m.estimate}

    @property
    def overall(self) -> Estimate:
        if self.headline.estimate is None:
            raise MatchError(f"None of the scored items has a value for {self.headline.label}.")
        return self.headline.estimate

    @property
    def answer_types(self) -> dict[str, Estimate]:
        return self._section("answer_types")

    @property
    def metrics(self) -> dict[str, Estimate]:
        return self._section("metrics")

    @property
    def by(self) -> dict[str, Estimate]:
        return self._section("by")

    @property
    def seeds(self) -> int:
        return len(self.outputs)

    @property
    def signature(self) -> str:
        benchmark, settings = self.benchmark, self.settings
        has_images = "image_id" in benchmark.annotations.columns
        whole = len(self.rows) == len(benchmark)
        parts = {
            "vqabench": VERSION,
            "benchmark": f"{benchmark.name}@{benchmark.annotations.digest}",
            "data": "synthetic" if benchmark.origin.synthetic else None,
            "protocol": settings.protocol,
            "metric": settings.metric,
            "ids": None if whole else digest_of(np.sort(benchmark.ids[self.rows])),
            "missing": settings.missing,
            "resample": "images" if has_images else f"{benchmark.item_noun}s",
            "resamples": settings.resampling.resamples,
            "seed": settings.resampling.seed,
        }
        return "|".join(f"{key}:{value}" for key, value in parts.items() if value is not None)

    def on_rows(self, rows: Ints) -> Self:
        """The same result on fewer items."""
        if len(rows) == len(self.rows):
            return self
        items = np.searchsorted(self.rows, rows)
        return replace(self, rows=rows, outputs=[seed.take(items) for seed in self.outputs])

    def all_notes(self) -> list[str]:
        return self.notes

    def scope(self) -> str:
        """The benchmark and the denominator."""
        total = counted(len(self.benchmark), self.benchmark.item_noun)
        part = f"{len(self.rows):,} of " if len(self.rows) < len(self.benchmark) else ""
        return f"{self.benchmark.title}, {part}{total}"

    def caveats(self) -> list[str]:
        """What holds for every run on this benchmark."""
        caveats = list(self.benchmark.annotations.notes)
        if "image_id" not in self.benchmark.annotations.columns:
            caveats.append(f"There are no image ids, so {self.benchmark.item_noun}s are resampled.")
        lacking = [measure.label for measure in self.measures if measure.estimate is None]
        return caveats + [
            f"{label} is unavailable without --dense annotations." for label in lacking
        ]

    def remarks(self) -> list[str]:
        seeds = f"Mean of {self.seeds} seeds; the intervals include the spread between them."
        return self.caveats() + ([seeds] if self.seeds > 1 else [])

    def figures(self) -> dict[str, Any]:
        """The estimates, as the JSON nests them."""
        overall = self.overall.to_dict(self.headline.value_key)
        figures: dict[str, Any] = {"overall": overall}
        for m in (*self.measures, *self.slice_measures):
            if m.section != "overall":
                estimate = m.estimate and m.estimate.to_dict(m.value_key)
                figures.setdefault(m.section, {})[m.key] = estimate
        return figures

    def to_dict(self) -> dict[str, Any]:
        head = {"signature": self.signature, "name": self.name, "benchmark": self.benchmark.name}
        return head | self.figures() | {"notes": self.all_notes() + self.remarks()}

    def summary_rows(self) -> list[dict[str, Any]]:
        rows, signature = [], self.signature
        for m in (*self.measures, *self.slice_measures):
            low, high = (m.estimate and m.estimate.ci) or (None, None)
            value, count = (m.estimate.value, m.estimate.n) if m.estimate else (None, 0)
            figures = {self.headline.value_key: value, "ci_low": low, "ci_high": high, "n": count}
            rows.append({"group": m.section, "name": m.key, **figures, "signature": signature})
        return rows

    def _table(self, first_title: str, measures: Sequence[Measure]) -> Table:
        rows: list[list[str | Cell]] = []
        for m in measures:
            if m.estimate is None:
                rows.append([m.label, "unavailable", "", "0"])
                continue
            value = Cell(mean_and_spread(m.estimate), bold=m is self.headline)
            rows.append([m.label, value, interval(m.estimate.ci), f"{m.estimate.n:,}"])
        value_title = self.headline.value_key.capitalize()
        noun = self.benchmark.item_noun.capitalize()
        return Table([first_title, value_title, "95% interval", f"{noun}s"], rows)

    def document(self) -> Document:
        tables = [self._table("", self.measures)]
        if self.settings.by:
            tables.append(self._table(self.settings.by, self.slice_measures))
        return Document(f"{self.name} on {self.scope()}", tables, self.remarks(), self.signature)

    def item_columns(self) -> dict[str, list[Any]]:
        """One row per item. With several seeds, the scores are their means."""
        id_title = "question_id" if self.benchmark.item_noun == "question" else "id"
        columns = {id_title: self.benchmark.ids[self.rows].tolist()}
        for title, column in self.benchmark.annotations.columns.items():
            columns[title] = column.take(self.rows).tolist()
        return columns | self._score_columns()

    def _score_columns(self) -> dict[str, list[Any]]:
        means = {key: values.mean(axis=0) for key, values in self.values.items()}
        return {key: np.where(np.isnan(v), np.array(None), v).tolist() for key, v in means.items()}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.item_columns())

    def save_items(self, path: PathLike) -> None:
        """Write the per-item scores as CSV, TSV, JSON, JSON Lines or Parquet."""
        from vqabench.report.formats import write_table

        protect_inputs([path], [self])
        write_table(Path(path), self.item_columns())

    def __repr__(self) -> str:
        return f"<Result {self.name} on {self.scope()}: {self.overall.value:.2f}>"


def mean_and_spread(estimate: Estimate) -> str:
    spread = estimate.scores.spread
    return number(estimate.value) + ("" if spread is None else f" ± {number(spread)}")
