"""One self-contained page on where runs go wrong."""

import base64
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqabench.catalog.loading import load_train_split
from vqabench.core.benchmark import Benchmark
from vqabench.diagnosis.examples import Photos, cut, sample_examples
from vqabench.errors import MatchError, UsageError, listed
from vqabench.evaluation.comparison import compare
from vqabench.evaluation.protection import protect_inputs
from vqabench.evaluation.result import Result
from vqabench.evaluation.result_tables import mean_and_spread
from vqabench.evaluation.scoring import results_of
from vqabench.features.photos import photos_in
from vqabench.io.columns import Column
from vqabench.io.storage import PathLike, write_file
from vqabench.priors.analysis import analyze_priors
from vqabench.priors.distributions import Counts
from vqabench.report.document import Table, interval, number
from vqabench.report.pages import render_page
from vqabench.tasks.vqa import VqaBenchmark

EXAMPLES = 3_000
_TYPES_SHOWN, _CONFUSIONS_SHOWN = 100, 15


def write_report(
    runs: Sequence[Any],
    out: PathLike,
    benchmark: PathLike | Benchmark | None = None,
    *,
    train: PathLike | Benchmark | None = None,
    images: PathLike | None = None,
    examples: int = EXAMPLES,
    **options: Any,
) -> None:
    """`runs` are results, or anything that `score` takes."""
    runs = listed(runs)
    if not runs or examples < 0:
        raise UsageError("Give at least one run, and a number of examples from 0 up.")
    results = results_of(runs, benchmark, **options)
    first, source = results[0], results[0].benchmark
    folder = images or source.origin.images
    files = photos_in(Path(folder)) if folder else {}
    learned = None if train is None else load_train_split(train)
    protect_inputs([out], results, filter(None, [learned]), files.values())
    photos = Photos(files, source.origin.synthetic)
    ids = source.column("image_id")
    if images and not (ids and photos.exist_for(ids)[first.rows].any()):
        example = f", such as {ids[0]}" if ids else ""
        raise MatchError(f"No picture in {images} is named for an image of {source.name}{example}.")
    types = _types_of(source)
    chosen, sampling = sample_examples(
        results, types, photos, examples, first.settings.resampling.seed
    )
    if any(result.seeds > 1 for result in results):
        sampling += " Where a run has several seeds, the examples show its first."
    priors, plot = None, ""
    if learned is not None:
        priors = analyze_priors(learned, source, results)
        with tempfile.TemporaryDirectory() as scratch:
            priors.plot(path := Path(scratch, "priors.png"))
            plot = base64.b64encode(path.read_bytes()).decode()
    page = render_page(
        "report.html",
        title=f"Error report on {first.scope()}",
        scores=_score_table(results),
        remarks=[compare(*results).verdict] if len(results) == 2 else [],
        caveats=first.caveats(),
        types=_type_table(results, types),
        confusions=[(result.name, _confusions(result)) for result in results],
        priors=priors and priors.document(),
        plot=plot,
        sampling=sampling,
        signature=first.signature,
        data={"runs": [r.name for r in results], "examples": chosen, "photos": photos.addresses},
    )
    write_file(out, page)


def _types_of(benchmark: VqaBenchmark) -> Column:
    has_types = (
        benchmark.task.labelled_types is not None or benchmark.column("question") is not None
    )
    return benchmark.task.question_types() if has_types else benchmark.task.answer_types


def _score_table(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        overall, *others = (mean_and_spread(m.estimate) for m in result.measures if m.estimate)
        rows.append([result.name, overall, interval(result.overall.ci), *others])
    return Table(
        ["Run", "Overall", "95% interval", *(m.label for m in results[0].measures[1:])], rows
    )


def _type_table(results: Sequence[Result], types: Column) -> Table:
    codes = types.codes[results[0].rows]
    sizes = np.bincount(codes)
    sums = [np.bincount(codes, result.scores.mean(axis=0)) for result in results]
    used = sorted(
        np.flatnonzero(sizes).tolist(), key=lambda code: (-sizes[code], types.labels[code])
    )
    rows = [
        [
            cut(types.labels[code]),
            f"{sizes[code]:,}",
            *(number(100 * s[code] / sizes[code]) for s in sums),
        ]
        for code in used[:_TYPES_SHOWN]
    ]
    caption = f"The {len(rows)} largest of {len(used):,} types." * (len(used) > len(rows))
    return Table(
        ["Question type", "Questions", *(result.name for result in results)], rows, caption
    )


def _confusions(result: Result) -> Table:
    """The commonest pairs of human answer and prediction among the questions with no credit."""
    wrong = np.flatnonzero(result.scores[0] == 0)
    truth = result.benchmark.task.humans.most_common.take(result.rows[wrong]).sorted()
    given = result.outputs[0].answers.standard.take(wrong).sorted()
    pairs = Counts.of(truth.codes, given.codes, len(truth.labels))
    top = np.argsort(-pairs.counts, kind="stable")[:_CONFUSIONS_SHOWN]
    rows = [
        [cut(truth.labels[t]), cut(given.labels[g]) or "(blank)", f"{count:,}"]
        for t, g, count in zip(pairs.types[top], pairs.answers[top], pairs.counts[top], strict=True)
    ]
    return Table(["Humans said", "It said", "Times"], rows, text_columns=(0, 1))
