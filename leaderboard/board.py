"""A leaderboard of measured runs and quoted results, in every format."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from vqabench.errors import UsageError, listed
from vqabench.evaluation.result import Result, mean_and_spread
from vqabench.evaluation.scoring import distinct, on_shared_items, pooled
from vqabench.report.document import FORMATS, Cell, Document, Renderable, Table, interval, number

from .page import render_board
from .quoted import Published, QuotedRow, published_beside, published_for_name
from .ranking import Pair, Row, rank_runs

BOARD_FORMATS = (*FORMATS, "html")
_WORSE_MARK = "†"
Method = Result | Sequence[Result]


def rank(
    runs: Sequence[Method] | Mapping[str, Method],
    *,
    published: bool = False,
    missing: str | None = None,
) -> "Leaderboard":
    """Rank results, by name if given as a dict. A list of results counts as seeds of one method."""
    methods = [
        pooled(run, missing)
        for run in (runs.values() if isinstance(runs, Mapping) else listed(runs))
    ]
    if not methods:
        raise UsageError("There are no runs to rank.")
    names = distinct(map(str, runs) if isinstance(runs, Mapping) else [m.name for m in methods])
    named = [m if m.name == n else replace(m, name=n) for m, n in zip(methods, names, strict=True)]
    results = on_shared_items(named, missing)
    quoted, why_not = published_beside(results[0]) if published else (None, "")
    return Leaderboard(*rank_runs(results), quoted, why_not)


def published_board(benchmark: str | None) -> "Leaderboard":
    return Leaderboard([], [], published_for_name(benchmark))


@dataclass(frozen=True, repr=False)
class Leaderboard(Renderable):
    rows: list[Row]
    pairs: list[Pair]
    published: Published | None = None
    why_not_published: str = ""

    formats = BOARD_FORMATS

    @property
    def signature(self) -> str:
        if not self.rows:
            return f"quoted:{self.published and self.published.title}"
        return f"{self.rows[0].result.signature}|test:cluster-robust-t|correction:holm"

    def _quoted(self) -> list[tuple[QuotedRow, dict[str, float]]]:
        if not (table := self.published):
            return []
        return [
            (row, dict(zip(table.columns, row.figures, strict=True))) for row in table.best_first()
        ]

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"name": row.name, "rank": row.rank, "seeds": row.result.seeds, **row.result.figures()}
            for row in self.rows
        ]
        for quoted, figures in self._quoted():
            assert self.published
            overall, *types = (
                (k.lower(), {"accuracy": v, "ci": None, "n": None}) for k, v in figures.items()
            )
            rows.append(
                {
                    "name": quoted.name,
                    "rank": None,
                    "overall": overall[1],
                    "answer_types": dict(types),
                }
                | {
                    "quoted": True,
                    "source": f"{quoted.source}: {self.published.sources[quoted.source]}",
                }
            )
        pairs = list(map(asdict, self.pairs))
        return {"signature": self.signature, "rows": rows, "pairs": pairs, "notes": self.remarks()}

    def summary_rows(self) -> list[dict[str, Any]]:
        rows, signature = [], self.signature
        for row in self.rows:
            result, (low, high) = row.result, row.result.overall.ci or (None, None)
            figures = {m.key: m.estimate and m.estimate.value for m in result.measures}
            figures |= {f"{result.settings.by}={key}": e.value for key, e in result.by.items()}
            rows.append(
                {"rank": row.rank, "name": row.name, **figures, "ci_low": low, "ci_high": high}
                | {"seeds": result.seeds, "spread": result.overall.scores.spread}
                | {"source": "measured", "signature": signature}
            )
        return rows + [
            {"rank": None, "name": quoted.name, **{k.lower(): v for k, v in figures.items()}}
            | {"source": f"quoted from {quoted.source}"}
            for quoted, figures in self._quoted()
        ]

    def remarks(self) -> list[str]:
        remarks = self.rows[0].result.caveats() if self.rows else []
        if self.published:
            sources = "; ".join(f"{key}: {text}" for key, text in self.published.sources.items())
            remarks.append(
                f"Quoted rows were not measured here and take part in no test. {sources}."
            )
        return remarks + [self.why_not_published] * bool(self.why_not_published)

    def _caption(self) -> str:
        first = self.rows[0].result
        if any(pair.p_value is None for pair in self.pairs):
            return "There are too few images to test the differences, so all runs share a rank."
        units = "images" if "image_id" in first.benchmark.annotations.columns else "items"
        has_seeds = any(row.result.seeds > 1 for row in self.rows)
        lower = [m.label for m in first.measures if m.lower_is_better]
        return (
            f"Rank is 1 plus the number of runs with a significantly better {first.headline.label} "
            f"(two-sided t-test over {units}{' and seeds' * has_seeds}, Holm-adjusted over all "
            f"pairs, p < 0.05); {_WORSE_MARK} marks those significantly behind the first. Bold is "
            "the best of a column."
            + " ± is the standard deviation between seeds." * has_seeds
            + f" Lower is better for {' and '.join(lower)}." * bool(lower)
        )

    def _measured_cells(self, measures: list[list[Any]]) -> list[list[Cell]]:
        """A row of cells for each run, with the best of each column in bold."""
        columns = []
        for column in zip(*measures, strict=True):
            values = [m.estimate.value for m in column if m.estimate]
            best = (min if column[0].lower_is_better else max)(values, default=None)
            columns.append(
                [
                    Cell(mean_and_spread(m.estimate), bold=m.estimate.value == best)
                    if m.estimate
                    else Cell("unavailable")
                    for m in column
                ]
            )
        return list(map(list, zip(*columns, strict=True)))

    def _main_table(self) -> Table:
        first = self.rows[0].result
        at = first.measures.index(first.headline) + 1
        labels = [m.label for m in first.measures]
        behind = {pair.b for pair in self.pairs if pair.a == first.name and pair.significant}
        rows: list[list[str | Cell]] = []
        measured = self._measured_cells([row.result.measures for row in self.rows])
        for row, cells in zip(self.rows, measured, strict=True):
            cells[at - 1] = replace(cells[at - 1], mark=_WORSE_MARK * (row.name in behind))
            rows.append(
                [str(row.rank), row.name, *cells[:at], interval(row.result.overall.ci), *cells[at:]]
            )
        for quoted, figures in self._quoted():
            texts = [number(figures.get(label)) for label in labels]
            rows.append(["quoted", quoted.name, *texts[:at], quoted.source, *texts[at:]])
        spread = "95% interval" + " or source" * bool(self.published)
        header = ["Rank", "Name", *labels[:at], spread, *labels[at:]]
        return Table(header, rows, self._caption(), (1,), [len(self.rows)] * bool(self.published))

    def _slice_table(self) -> Table:
        first = self.rows[0].result
        flipped = list(
            zip(*self._measured_cells([r.result.slice_measures for r in self.rows]), strict=True)
        )
        rows = [[m.label, *cells] for m, cells in zip(first.slice_measures, flipped, strict=True)]
        return Table([str(first.settings.by), *(row.name for row in self.rows)], rows)

    def document(self) -> Document:
        if self.rows:
            first = self.rows[0].result
            tables = [self._main_table(), *([self._slice_table()] if first.settings.by else [])]
            return Document(
                f"Leaderboard on {first.scope()}", tables, self.remarks(), self.signature
            )
        assert self.published
        best = [
            max(column) for column in zip(*(r.figures for r in self.published.rows), strict=True)
        ]
        rows: list[list[str | Cell]] = [
            [
                row.name,
                *(Cell(number(v), v == top) for v, top in zip(row.figures, best, strict=True)),
                row.source,
            ]
            for row in self.published.best_first()
        ]
        header = ["Name", *self.published.columns, "Quoted from"]
        table = Table(header, rows, text_columns=(0, len(header) - 1))
        return Document(f"Published results on {self.published.title}", [table], self.remarks())

    def render(self, format: str = "table") -> str:
        if format != "html":
            return super().render(format)
        marks = [(row.name, row.result.overall.value, row.result.overall.ci) for row in self.rows]
        marks += [(f"{row.name} (quoted)", row.figures[0], None) for row, _ in self._quoted()]
        label = self.rows[0].result.headline.label if self.rows else "Overall"
        return render_board(self.document(), label, marks)

    def __repr__(self) -> str:
        return f"<Leaderboard: {', '.join(f'{row.rank}. {row.name}' for row in self.rows)}>"
