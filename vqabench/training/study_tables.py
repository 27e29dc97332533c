"""A study's tables: the comparison, the ablations, each method against its base, the priors."""

from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from vqabench.catalog.run_info import FREE_KEYS, read_recipe_keys, refuse_mixed_seeds
from vqabench.core.benchmark import Benchmark
from vqabench.evaluation.comparison import compare
from vqabench.evaluation.result import Result
from vqabench.evaluation.result_tables import mean_and_spread
from vqabench.evaluation.verdicts import seeds_caption
from vqabench.io.storage import write_file
from vqabench.priors.analysis import analyze_priors
from vqabench.progress import note
from vqabench.report.document import Cell, Document, Table, interval, number, p_value
from vqabench.report.formats import markdown
from vqabench.report.latex import latex
from vqabench.stats.inference import holm_adjusted
from vqabench.tasks.vqa import VqaTask
from vqabench.training.catalogue import ABLATIONS, REFERENCE, ablation_name, base_of, short_name

ABLATED = {ablation_name(letter): letter for letter in ABLATIONS}
_FORMATS = {"md": "markdown", "tex": "latex", "json": "json", "html": "html"}
_CHANGE_TITLES = ("Change", "95% interval", "p")


@dataclass(frozen=True)
class Method:
    name: str
    model: str
    runs: list[Path]
    on_test: list[Result]
    in_domain: list[Result] | None


def _rank(runs: Any, **options: Any) -> Any:
    """The leaderboard lies outside the core, which reaches it by name alone."""
    return resolve_name("vqabench.leaderboard.board:rank")(runs, **options)


def write_tables(out: Path, methods: list[Method], train: Benchmark, missing: str) -> Any:
    """Returns the leaderboard of all the methods on the test split."""
    for method in methods:
        refuse_mixed_seeds(method.runs)
    board = _rank({m.name: m.on_test for m in methods}, published=True, missing=missing)
    splits = {"": _results_of(board)}
    if methods[0].in_domain:
        at_home = _rank({m.name: m.in_domain for m in methods}, missing=missing)
        splits = {"-in-domain": _results_of(at_home), **splits}

    compared = [m.name for m in methods if m.name not in ABLATED] or list(splits[""])
    by_name = {method.name: method for method in methods}
    for suffix, results in splits.items():
        table = _rank([results[name] for name in compared], published=not suffix)
        _write_board(out / f"comparison{suffix}", replace(table, why_not_published=""))
        if REFERENCE in results and results.keys() & ABLATED:
            _write_document(out / f"ablations{suffix}", _ablations(results, by_name))
    if len(splits) > 1:
        titles = dict(zip(splits, ("In domain", "Test"), strict=True))
        both = {name: {titles[key]: splits[key][name] for key in splits} for name in compared}
        _write_board(out / "splits", _rank(both))
    bases = {m.name: short_name(base_of(m.model)) for m in methods}
    if bases := {name: base for name, base in bases.items() if base in by_name}:
        _write_document(out / "against-base", _against_base(bases, splits, by_name))
        note(f"{out / 'against-base.md'} sets each method against its base model.")
    if isinstance(train.task, VqaTask):
        _write_priors(out, train, splits[""], splits.get("-in-domain"))
    note(f"The tables are in {out}")
    return replace(board, why_not_published="")


def _results_of(board: Any) -> dict[str, Result]:
    return {row.name: row.result for row in board.rows}


def _write_board(stem: Path, board: Any) -> None:
    for suffix, format_ in _FORMATS.items():
        write_file(f"{stem}.{suffix}", board.render(format_))


def _write_document(stem: Path, document: Document) -> None:
    write_file(f"{stem}.md", markdown(document))
    write_file(f"{stem}.tex", latex(document))


def _write_priors(
    out: Path, train: Benchmark, results: dict[str, Result], at_home: dict[str, Result] | None
) -> None:
    runs = list(results.values())
    in_domain = [at_home[name] for name in results] if at_home else []
    priors = analyze_priors(train, runs[0].benchmark, runs, in_domain=in_domain)
    write_file(out / "priors.md", priors.render("markdown"))
    write_file(out / "priors.json", priors.render("json"))
    priors.plot(out / "priors.png")


def _changes(pairs: list[tuple[Result, Result]]) -> list[list[str | Cell]]:
    """For each pair, the first minus the second. The p-values are adjusted over all the pairs."""
    rows: list[list[str | Cell]] = []
    for gap in holm_adjusted([compare(result, base).overall for result, base in pairs]):
        mark = "*" if gap.significant else ""
        change = Cell(number(gap.difference, "+"), bold=gap.significant, mark=mark)
        rows.append([change, interval(gap.ci, "+"), p_value(gap.p_adjusted)])
    return rows


def _remarks(bases: dict[str, str], methods: dict[str, Method]) -> list[str]:
    """A change means less where the two sides were trained differently, or only once."""
    remarks = []
    for name, base in bases.items():
        own, other = (_training_keys(methods[side].runs[0]) for side in (name, base))
        differing = [key for key in own if key in other and own[key] != other[key]]
        if differing:
            changes = "; ".join(f"{key} {own[key]}, not {other[key]}" for key in differing)
            remarks.append(f"{name} was not trained as {base} was: {changes}.")
    seeds = {name: len(methods[name].runs) for name in (*bases, *bases.values())}
    if caption := seeds_caption(seeds):
        remarks.append(caption)
    return remarks


def _training_keys(run: Path) -> dict[str, Any]:
    keys = read_recipe_keys(run)
    names = (key.removeprefix("training.") for key in keys if key.startswith("training."))
    return {name: keys[f"training.{name}"] for name in names if name not in FREE_KEYS}


def _ablations(results: dict[str, Result], methods: dict[str, Method]) -> Document:
    full, names = results[REFERENCE], [name for name in ABLATED if name in results]

    def figures(result: Result) -> list[str]:
        return [mean_and_spread(m.estimate) for m in result.measures if m.estimate]

    rows: list[list[str | Cell]] = [["", REFERENCE, *figures(full), "", "", ""]]
    for name, change in zip(names, _changes([(results[n], full) for n in names]), strict=True):
        rows.append([ABLATED[name], name, *figures(results[name]), *change])
    header = ["", "Model", *(m.label for m in full.measures if m.estimate), *_CHANGE_TITLES]
    caption = "Change is against the full model; * marks a Holm-adjusted p < 0.05."
    return Document(
        f"Ablations on {full.scope()}",
        [Table(header, rows, caption, text_columns=(1, 0))],
        _remarks(dict.fromkeys(names, REFERENCE), methods),
        signature=full.signature,
    )


def _against_base(
    bases: dict[str, str], splits: dict[str, dict[str, Result]], methods: dict[str, Method]
) -> Document:
    tables = []
    for suffix, results in splits.items():
        pairs = [(results[name], results[base]) for name, base in bases.items()]
        rows: list[list[str | Cell]] = [
            [own.name, mean_and_spread(own.overall), base.name, mean_and_spread(base.overall), *row]
            for (own, base), row in zip(pairs, _changes(pairs), strict=True)
        ]
        caption = (
            f"{'In domain' if suffix else 'Test'}: {pairs[0][0].scope()}. Change is the method "
            "minus its base; * marks a Holm-adjusted p < 0.05."
        )
        header = ["Method", "Score", "Base", "Base's score", *_CHANGE_TITLES]
        tables.append(Table(header, rows, caption, text_columns=(0, 2)))
    signature = next(iter(splits[""].values())).signature
    title = "Each method against its base model"
    return Document(title, tables, _remarks(bases, methods), signature=signature)
