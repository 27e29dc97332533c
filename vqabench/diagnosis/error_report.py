"""One self-contained page on who wins, where, and how each run goes wrong."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vqabench.catalog.loading import load_train_split
from vqabench.core.benchmark import Benchmark
from vqabench.diagnosis import findings
from vqabench.diagnosis.by_type import LinkOf, TypeComparison, grouping_of
from vqabench.diagnosis.confusions import Confusion, confusions_of
from vqabench.diagnosis.examples import Cards, Sample
from vqabench.diagnosis.findings import Finding
from vqabench.diagnosis.thumbnails import Thumbnails, data_address
from vqabench.errors import UsageError, listed
from vqabench.evaluation.comparison import compare
from vqabench.evaluation.protection import protect_inputs
from vqabench.evaluation.ranking import RankedRuns
from vqabench.evaluation.result import Result
from vqabench.evaluation.result_tables import measure_table
from vqabench.evaluation.scoring import results_of
from vqabench.evaluation.verdicts import caveats_of
from vqabench.io.storage import PathLike, write_file
from vqabench.priors.analysis import analyze_priors
from vqabench.priors.panels import COLORS
from vqabench.report.document import Cell, Document, Table, interval, number
from vqabench.report.pages import render_page
from vqabench.report.selective_plot import draw_selective
from vqabench.stats.inference import COMPARE_RESAMPLES
from vqabench.tasks.open_ended import OpenEnded
from vqabench.tasks.vqa import VqaBenchmark, require_vqa

EXAMPLES = 3_000


def write_report(
    runs: Sequence[Any],
    out: PathLike,
    benchmark: PathLike | Benchmark | None = None,
    *,
    train: PathLike | Benchmark | None = None,
    images: PathLike | None = None,
    by: str | None = None,
    examples: int = EXAMPLES,
    **options: Any,
) -> None:
    """`runs` are results, or anything that `score` takes. `by` names the column of types."""
    runs = listed(runs)
    if not runs or examples < 0:
        raise UsageError("Give at least one run, and a number of examples from 0 up.")
    require_page_suffix(Path(out))
    results = results_of(runs, benchmark, **options)
    first = results[0]
    source = require_vqa(first.benchmark, "report")
    learned = None if train is None else load_train_split(train)
    thumbnails = Thumbnails(source, first.rows, images)
    protect_inputs([out], results, filter(None, [learned]), thumbnails.files)

    grouping = grouping_of(source, first, by or first.settings.by)
    types = TypeComparison(results, grouping)
    confusions = [confusions_of(source, result, run) for run, result in enumerate(results)]
    priors = analyze_priors(learned, source, results) if learned else None
    scores, verdict = _scores(results)
    found = [
        verdict,
        findings.where(types),
        findings.leaning(priors, len(results)),
        findings.reading_of_replies(results),
        findings.confidence(results),
        findings.collapses(source, results),
    ]
    opening = [finding for finding in found if finding]

    linked = [link for f in opening for statement in f.statements for _, link in statement.links]
    linked += [*types.selections(), *(pair.selection for own in confusions for pair in own)]
    cards = Cards(source, results, grouping, confusions)
    sample = Sample(first, cards, thumbnails, linked, examples)
    page = render_page(
        "report.html",
        title=f"Error report on {first.scope()}",
        findings=opening,
        link_of=sample.link_of,
        scores=scores,
        metric_label=first.metric.label or "Score",
        type_title=grouping.title,
        types=types.table(sample.link_of),
        upsets=types.upset_table(sample.link_of),
        leader=results[types.leader].name,
        confusions=[
            (result.name, _confusion_table(own, sample.link_of))
            for result, own in zip(results, confusions, strict=True)
        ],
        selective=_selective(results),
        priors=priors,
        colors=COLORS,
        sampling=sample.description,
        seed_note=_seed_note(results),
        signature=first.signature,
        data=_browser_data(source, results, confusions)
        | {"examples": sample.cards, "photos": thumbnails.addresses},
    )
    write_file(out, page)


def require_page_suffix(path: Path) -> None:
    """So that a forgotten name, as in `--out runs/*.json`, can't replace a run."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so {path} needs the ending .html.")


def _scores(results: Sequence[Result]) -> tuple[Document, Finding]:
    """What `score`, `compare` or `leaderboard` would show, and who wins by it."""
    first, notes = results[0], [note for result in results for note in result.all_notes()]
    if len(results) == 1:
        table = measure_table(first, "", first.measures)
        return Document("", [table], [*notes, *first.remarks()]), findings.score_of(first)
    notes += [f"{result.name}. {result.what_was_read()}" for result in results]
    if len(results) == 2:
        resampling = first.settings.resampling
        resamples = max(COMPARE_RESAMPLES, resampling.resamples)
        comparison = compare(first, results[1], resamples=resamples, seed=resampling.seed)
        title = f"A is {first.name}, and B is {results[1].name}."
        document = Document(title, [comparison.table()], [*comparison.remarks()[1:], *notes])
        return document, findings.winner_of_two(comparison)
    ranked = RankedRuns(results)
    document = Document("", [ranked.table()], [*caveats_of(results), *notes])
    return document, findings.winner_of_many(ranked)


def _confusion_table(confusions: Sequence[Confusion], link_of: LinkOf) -> Table:
    rows: list[list[str | Cell]] = [
        [
            pair.truth,
            Cell(pair.given, link=link_of(pair.selection)),
            f"{len(pair.selection.items):,}",
        ]
        for pair in confusions
    ]
    return Table(["True answer", "It said", "Times"], rows, text_columns=(0, 1))


def _selective(results: Sequence[Result]) -> dict[str, Any] | None:
    runs = {result.name: result.selective for result in results if result.selective}
    if not runs:
        return None
    labels = {key: f.label for run in runs.values() for key, f in run.figures.items()}
    rows: list[list[str | Cell]] = []
    for key, label in labels.items():
        figures = [run.figures.get(key) for run in runs.values()]
        cells = [Cell(number(f.value), detail=interval(f.ci)) if f else "n/a" for f in figures]
        rows.append([label, *cells])
    caption = (
        "In percent, above their 95% intervals. Coverage is the share of questions answered, most "
        "confident first, and risk is the error on them. Lower is better for the area and the "
        "calibration error."
    )
    with tempfile.TemporaryDirectory() as scratch:
        draw_selective(path := Path(scratch, "selective.png"), runs)
        plot = data_address(path.read_bytes(), "png")
    return {"table": Table(["", *runs], rows, caption), "plot": plot}


def _seed_note(results: Sequence[Result]) -> str:
    seeded = [f"{result.name} has {result.seeds}" for result in results if result.seeds > 1]
    return f"These show each run's first seed ({', '.join(seeded)})." if seeded else ""


def _browser_data(
    benchmark: VqaBenchmark, results: Sequence[Result], confusions: Sequence[Sequence[Confusion]]
) -> dict[str, Any]:
    first, task = results[0], benchmark.task
    # F1 and circular accuracy are not means of the questions' own scores.
    is_own_score = first.overall.scores.is_mean and first.metric.groups(benchmark) is None
    return {
        "runs": [result.name for result in results],
        "confusions": [[f"{pair.truth} → {pair.given}" for pair in own] for own in confusions],
        "areVotes": isinstance(task, OpenEnded) and task.are_votes,
        "metric": {
            "label": (first.metric.label or "Score") if is_own_score else "Accuracy",
            "factor": first.metric.factor,
            "lowerIsBetter": first.metric.lower_is_better,
        },
    }
