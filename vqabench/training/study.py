"""The whole study: train models over seeds, then write their tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vqabench.catalog import loading
from vqabench.catalog.run_info import PREDICTIONS, read_run_info
from vqabench.errors import UsageError, listed
from vqabench.evaluation.comparison import compare
from vqabench.evaluation.result import Result, mean_and_spread
from vqabench.evaluation.scoring import score_runs
from vqabench.io.storage import PathLike, write_file
from vqabench.launch import refuse_torchrun
from vqabench.layouts.recognition import TASK_NAMES
from vqabench.priors.analysis import analyze_priors
from vqabench.progress import note
from vqabench.report.document import Cell, Document, Table, interval, number, p_value
from vqabench.report.formats import latex, markdown
from vqabench.stats.inference import holm
from vqabench.training.catalogue import ABLATIONS, REFERENCE, ablation_name, entry_of
from vqabench.training.runs import check_data, predict, train

from .board import Leaderboard, rank

COMPARED = ("prior", "dlstm-q", "dlstm-qi", "san", "mcb", "updn", "updn-adv", REFERENCE)
ABLATED = {ablation_name(letter): letter for letter in ABLATIONS}
_ALIASES = {"reference": REFERENCE} | {
    alias: name
    for name, letter in ABLATED.items()
    for alias in (letter.lower(), f"ablation-{letter.lower()}")
}
_RECIPE_OPTIONS = ("recipe", "epochs", "glove", "settings")


def reproduce(
    models: Sequence[str] = (),
    *,
    seeds: int = 3,
    out: PathLike = "runs/study",
    in_domain: PathLike | None = None,
    **options: Any,
) -> Leaderboard:
    """Finished runs are kept and unfinished ones continue. `options` are those of `train`."""
    chosen = [_ALIASES.get(model.lower(), model.lower()) for model in listed(models)]
    names, out = list(dict.fromkeys(chosen or (*COMPARED, *ABLATED))), Path(out)
    entries = list(map(entry_of, names))
    if seeds < 1:
        raise UsageError("Give at least one seed.")
    refuse_torchrun("reproduce")
    if not (tasks := set(TASK_NAMES).intersection(*(entry.by_task for entry in entries))):
        raise UsageError(f"{', '.join(names)} can't all be scored on one benchmark.")
    is_default_data = not (options.get("train") or options.get("benchmark"))
    if in_domain is None and is_default_data and "vqa" in tasks:
        in_domain = "shapes-val"
    domain = None if in_domain is None else loading.load_benchmark(in_domain)
    check_data(names, domain, **options)
    missing = options.get("missing") or "error"

    def domain_file(name: str, seed: int) -> Path:
        assert domain
        return out / "in-domain" / domain.annotations.digest / name / f"seed-{seed}.json"

    for position, (name, entry) in enumerate(zip(names, entries, strict=True)):
        own = {k: v for k, v in options.items() if entry.is_trained or k not in _RECIPE_OPTIONS}
        for seed in range(seeds):
            note(f"Run {position * seeds + seed + 1} of {len(names) * seeds}: {name}, seed {seed}")
            folder = train(name, out=out / name / f"seed-{seed}", seed=seed, resume=True, **own)
            if domain and _is_older(domain_file(name, seed), folder / PREDICTIONS):
                predict(
                    folder,
                    domain,
                    out=domain_file(name, seed),
                    missing=missing,
                    device=options.get("device"),
                )

    def scored(files: Any, benchmark: Any) -> dict[str, list[Result]]:
        return {
            name: score_runs(
                [files(name, seed) for seed in range(seeds)], benchmark, missing=missing
            )
            for name in names
        }

    board = rank(
        scored(lambda name, seed: out / name / f"seed-{seed}", None),
        published=True,
        missing=missing,
    )
    at_home = rank(scored(domain_file, domain), missing=missing) if domain else None
    _write_tables(out, board, at_home, out / names[0] / "seed-0")
    return replace(board, why_not_published="")


def _is_older(file: Path, other: Path) -> bool:
    return not file.exists() or file.stat().st_mtime_ns < other.stat().st_mtime_ns


def _write_tables(out: Path, board: Leaderboard, at_home: Leaderboard | None, run: Path) -> None:
    for stem, full in (("comparison", board), ("comparison-in-domain", at_home)):
        if full is None:
            continue
        results = {row.name: row.result for row in full.rows}
        others = [result for name, result in results.items() if name not in ABLATED]
        table = replace(rank(others or list(results.values())), published=full.published)
        for suffix, format_ in (
            ("md", "markdown"),
            ("tex", "latex"),
            ("json", "json"),
            ("html", "html"),
        ):
            write_file(out / f"{stem}.{suffix}", table.render(format_))
        if REFERENCE in results and results.keys() & ABLATED:
            document, name = _ablation_table(results), stem.replace("comparison", "ablations")
            write_file(out / f"{name}.md", markdown(document))
            write_file(out / f"{name}.tex", latex(document))
    info = read_run_info(run)
    if info.task == "vqa" and info.train:
        runs = [row.result for row in board.rows]
        homes = {row.name: row.result for row in at_home.rows} if at_home else {}
        priors = analyze_priors(
            loading.load_recorded(info.train, run),
            runs[0].benchmark,
            runs,
            in_domain=[homes[result.name] for result in runs if homes],
        )
        write_file(out / "priors.md", priors.render("markdown"))
        write_file(out / "priors.json", priors.render("json"))
        priors.plot(out / "priors.png")
    note(f"The tables are in {out}")


def _ablation_table(results: dict[str, Result]) -> Document:
    full, names = results[REFERENCE], [name for name in ABLATED if name in results]
    gaps = [compare(results[name], full).overall for name in names]
    adjusted = holm([1.0 if gap.p_value is None else gap.p_value for gap in gaps])

    def figures(result: Result) -> list[str]:
        return [mean_and_spread(m.estimate) for m in result.measures if m.estimate]

    rows: list[list[str | Cell]] = [["", REFERENCE, *figures(full), "", "", ""]]
    for name, gap, p in zip(names, gaps, adjusted, strict=True):
        significant = replace(gap, p_adjusted=p).significant
        change = Cell(number(gap.difference, "+"), significant, "*" * significant)
        rows.append(
            [
                ABLATED[name],
                name,
                *figures(results[name]),
                change,
                interval(gap.ci, "+"),
                p_value(p),
            ]
        )
    header = ["", "Model", *(m.label for m in full.measures), "Change", "95% interval", "p"]
    caption = "Change is against the full model; * marks a Holm-adjusted p < 0.05."
    return Document(
        f"Ablations on {full.scope()}",
        [Table(header, rows, caption, (0, 1))],
        signature=full.signature,
    )
