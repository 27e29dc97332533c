"""Two methods against each other."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from vqabench.evaluation.result import Measure, Result
from vqabench.evaluation.scoring import on_shared_items, pooled
from vqabench.report.document import Cell, Document, Renderable, Table, interval, number, p_value
from vqabench.stats.inference import COMPARE_RESAMPLES, Difference, Resampling, holm, paired_test

Row = tuple[Measure, Difference]


def compare(
    a: Result | Sequence[Result],
    b: Result | Sequence[Result],
    *,
    by: str | None = None,
    missing: str | None = None,
    resamples: int = COMPARE_RESAMPLES,
    seed: int = 0,
) -> "Comparison":
    """Test A against B. A list of results counts as several seeds of one method."""
    a, b = on_shared_items([pooled(a, missing), pooled(b, missing)], missing)
    settings = replace(a.settings, by=by or a.settings.by, resampling=Resampling(resamples, seed))
    names = ("A", "B") if a.name == b.name else (a.name, b.name)
    a, b = (replace(r, name=n, settings=settings) for r, n in zip((a, b), names, strict=True))

    def test(mine: Sequence[Measure], theirs: Sequence[Measure]) -> list[Row]:
        rows = [
            (
                m,
                paired_test(
                    m.estimate.scores, t.estimate.scores, settings.resampling, m.lower_is_better
                ),
            )
            for m, t in zip(mine, theirs, strict=True)
            if m.estimate and t.estimate
        ]
        family = {
            m.key: d.p_value for m, d in rows if m is not a.headline and d.p_value is not None
        }
        adjusted = dict(zip(family, holm(list(family.values())), strict=True))
        return [
            (m, d if m is a.headline else replace(d, p_adjusted=adjusted.get(m.key)))
            for m, d in rows
        ]

    a.overall  # noqa: B018, raises if the chosen metric has no items
    return Comparison(a, b, test(a.measures, b.measures), test(a.slice_measures, b.slice_measures))


@dataclass(frozen=True, repr=False)
class Comparison(Renderable):
    a: Result
    b: Result
    rows: list[Row]
    slice_rows: list[Row]

    def _section(self, section: str) -> dict[str, Difference]:
        return {m.key: d for m, d in (*self.rows, *self.slice_rows) if m.section == section}

    @property
    def overall(self) -> Difference:
        return next(d for m, d in self.rows if m is self.a.headline)

    @property
    def answer_types(self) -> dict[str, Difference]:
        return self._section("answer_types")

    @property
    def metrics(self) -> dict[str, Difference]:
        return self._section("metrics")

    @property
    def by(self) -> dict[str, Difference]:
        return self._section("by")

    @property
    def uses_seeds(self) -> bool:
        return self.a.seeds > 1 or self.b.seeds > 1

    @property
    def signature(self) -> str:
        return (
            f"{self.a.signature}|test:{'seed-aware-t' if self.uses_seeds else 'paired-bootstrap'}"
        )

    @property
    def verdict(self) -> str:
        """One sentence for a paper."""
        a, b, d, headline = self.a, self.b, self.overall, self.a.headline
        side = "above" if d.difference >= 0 else "below"
        unit = "points" if headline.section == "overall" else f"in {headline.label}"
        lead = f"{a.name} scores {abs(d.difference):.2f} {unit} {side} {b.name}"
        if not d.difference:
            lead = f"{a.name} and {b.name} score the same"
        lead += f" on {a.benchmark.title}"
        if d.p_value is None:
            return f"{lead}, but there are too few images to test the difference."
        if self.uses_seeds:
            subject, test = (
                "the two methods",
                f"t-test over images and {a.seeds} and {b.seeds} seeds",
            )
        else:
            clusters = "images" if "image_id" in a.benchmark.annotations.columns else "items"
            subject, test = "these two checkpoints", f"paired bootstrap over {clusters}"
        p = p_value(d.p_value)
        return (
            f"{lead}; the difference between {subject} is {'' if d.significant else 'not '}"
            f"significant (95% CI {interval(d.ci, '+')}, p {p if '<' in p else '= ' + p}, {test})."
        )

    def remarks(self) -> list[str]:
        a, b, d = self.a, self.b, self.overall
        remarks = [
            self.verdict,
            f"{a.name} wins on {d.wins:,} {a.benchmark.item_noun}s, loses on {d.losses:,} "
            f"and ties on {d.ties:,}.",
        ]
        if d.detectable:
            remarks.append(f"A difference of {d.detectable:.2f} could be detected with 80% power.")
        if self.uses_seeds and 1 in (a.seeds, b.seeds):
            lone, other = (a, b) if a.seeds == 1 else (b, a)
            remarks.append(f"{lone.name} has one run, so it is given {other.name}'s seed spread.")
        return remarks + a.caveats()

    def to_dict(self) -> dict[str, Any]:
        def entry(difference: Difference) -> dict[str, Any]:
            return asdict(difference) | {"ci": difference.ci and list(difference.ci)}

        content: dict[str, Any] = {"signature": self.signature, "overall": entry(self.overall)}
        for measure in (*self.a.measures, *self.a.slice_measures):
            if measure.section != "overall":
                content.setdefault(measure.section, {})[measure.key] = None
        for measure, difference in (*self.rows, *self.slice_rows):
            if measure.section != "overall":
                content[measure.section][measure.key] = entry(difference)
        sides = {"a": self.a, "b": self.b}
        return content | {
            "names": {side: result.name for side, result in sides.items()},
            "seeds": {side: result.seeds for side, result in sides.items()},
            "verdict": self.verdict,
        }

    def summary_rows(self) -> list[dict[str, Any]]:
        rows, signature = [], self.signature
        for measure, difference in (*self.rows, *self.slice_rows):
            figures = asdict(difference)
            figures["ci_low"], figures["ci_high"] = figures.pop("ci") or (None, None)
            rows.append({"group": measure.section, "name": measure.key, **figures})
        return [row | {"signature": signature} for row in rows]

    def _table(self, first_title: str, rows: list[Row]) -> Table:
        cells: list[list[str | Cell]] = [
            [
                measure.label,
                number(d.a),
                number(d.b),
                Cell(number(d.difference, "+"), bold=d.significant, mark="*" * d.significant),
                interval(d.ci, "+"),
                p_value(d.p_value if d.p_adjusted is None else d.p_adjusted),
            ]
            for measure, d in rows
        ]
        caption = "* marks p < 0.05."
        if any(d.p_adjusted is not None for _, d in rows):
            others = "" if first_title else f" other than {self.a.headline.label}"
            caption += f" The p-values{others} are Holm-adjusted."
        if lower := [m.label for m in self.a.measures if m.lower_is_better]:
            caption += f" Lower is better for {' and '.join(lower)}."
        return Table([first_title, "A", "B", "A - B", "95% interval", "p"], cells, caption)

    def document(self) -> Document:
        tables = [self._table("", self.rows)]
        if self.a.settings.by:
            tables.append(self._table(self.a.settings.by, self.slice_rows))
        title = f"{self.a.name} (A) against {self.b.name} (B) on {self.a.scope()}"
        return Document(title, tables, self.remarks(), self.signature)

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"
