"""Score RUN arguments, finding their benchmark if none is named."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from vqabench.catalog import loading, registry
from vqabench.catalog.run_files import RunFiles, find_run
from vqabench.core.benchmark import Benchmark, Origin
from vqabench.core.run import Run
from vqabench.errors import (
    MatchError,
    MissingPredictions,
    UsageError,
    VqabenchError,
    counted,
    listed,
)
from vqabench.evaluation.result import Result
from vqabench.io.columns import locate
from vqabench.io.reading import as_records, paused_collector, read_records
from vqabench.io.storage import PathLike
from vqabench.layouts import recognition as layouts
from vqabench.progress import progress
from vqabench.shapes import catalogue
from vqabench.tasks.vqa import VqaBenchmark, VqaResult, require_vqa_result


def score(run: Any, benchmark: PathLike | Benchmark | None = None, **options: Any) -> Result:
    """Score one run. The options are those of `Benchmark.score` and `load_benchmark`."""
    return score_runs([run], benchmark, **options)[0]


def score_runs(
    runs: Sequence[Any],
    benchmark: PathLike | Benchmark | None = None,
    *,
    questions: PathLike | None = None,
    dense: PathLike | None = None,
    **options: Any,
) -> list[Result]:
    """Score several runs on one benchmark, all on the same items."""
    found = [find_run(run) if isinstance(run, str | Path) else None for run in runs]
    names = _distinct_names(found, options.pop("name", None))
    if benchmark is None and (recorded := _recorded_benchmark(filter(None, found))):
        benchmark = recorded
        if (questions or dense) and recorded.origin.record:
            benchmark = recorded.origin.record.location
    if benchmark is None:
        runs = [_read(run, files, options) for run, files in zip(runs, found, strict=True)]
        seeds = [seed for run in runs for seed in run]
        benchmark = _embedded_benchmark(seeds) or _registered_benchmark(seeds, options)
    box_format = options.get("box_format")
    loaded = loading.load_benchmark(benchmark, questions, dense=dense, box_format=box_format)

    results, coverage, gaps = [], [], []
    with progress("Scoring", len(runs), shown=len(runs) > 2) as advance:
        for run, name in zip(runs, names, strict=True):
            try:
                results.append(loaded.score(run, name=name, **options))
                coverage.append(f"{name} has {len(results[-1].rows):,}")
            except MissingPredictions as gap:
                gaps.append(gap)
                coverage.append(f"{name} has {gap.answered:,}")
            advance(1)
    if gaps and len(runs) == 1:
        raise gaps[0]
    if gaps:
        raise MatchError(
            f"The runs don't all cover the benchmark: {', '.join(coverage)}. {gaps[0]}"
        )
    return on_shared_items(results, options.get("missing"))


def vqa_results(
    runs: Any, benchmark: PathLike | Benchmark | None, job: str, **options: Any
) -> list[VqaResult]:
    """Results on the same VQA questions, from results or from anything that `score` takes."""
    runs = listed(runs)
    if not all(isinstance(run, Result) for run in runs):
        runs = score_runs(runs, benchmark, **options)
    elif late := sorted(options.keys() - {"missing"}):
        raise UsageError(f"These runs are scored already. Give {late[0]} when you score them.")
    return [require_vqa_result(run, job) for run in on_shared_items(runs, options.get("missing"))]


def on_shared_items(results: Sequence[Result], missing: str | None = None) -> list[Result]:
    """The results under one signature, or an error that says why they have none."""
    first = results[0]
    for other in results[1:]:
        for what, values in (
            ("benchmarks", [r.benchmark.annotations.digest for r in (first, other)]),
            ("protocols", [r.settings.protocol for r in (first, other)]),
            ("metrics", [r.settings.metric for r in (first, other)]),
        ):
            if values[0] != values[1]:
                raise MatchError(
                    f"{first.name} and {other.name} were scored with different {what} "
                    f"({values[0]} and {values[1]}). Score both the same way."
                )
    results = [_in_order_of(first.benchmark, result) for result in results]
    if all(np.array_equal(first.rows, other.rows) for other in results[1:]):
        return list(results)
    noun = first.benchmark.item_noun
    rows = reduce(np.intersect1d, (result.rows for result in results))
    counts = ", ".join(f"{result.name} has {len(result.rows):,}" for result in results)
    if not len(rows):
        raise MatchError(f"The runs share no {noun}: {counts}.")
    if missing != "skip":
        raise MatchError(
            f"The runs cover different {noun}s: {counts}, and they share {len(rows):,}. "
            "Use --missing skip to score them on those."
        )
    note = f"Scored on the {counted(len(rows), noun)} that all runs share ({counts})."
    shared = [result.on_rows(rows) for result in results]
    return [replace(shared[0], notes=[*first.notes, note]), *shared[1:]]


def pooled(seeds: Result | Sequence[Result], missing: str | None = None) -> Result:
    """Several results of one method as a single result over seeds."""
    if isinstance(seeds, Result):
        return seeds
    if not (isinstance(seeds, Sequence) and seeds and all(isinstance(s, Result) for s in seeds)):
        raise UsageError("Expected a result of `Benchmark.score`, or a list of them, one per seed.")
    shared = on_shared_items(seeds, missing)
    outputs = [outputs for seed in shared for outputs in seed.outputs]
    return replace(shared[0], outputs=outputs, files=[f for seed in shared for f in seed.files])


def _in_order_of(benchmark: Benchmark, result: Result) -> Result:
    """Two loads of one benchmark may list its items in different orders."""
    if result.benchmark is benchmark:
        return result
    rows = locate(result.benchmark.ids[result.rows], benchmark.ids)
    order = np.argsort(rows)
    outputs = [seed.take(order) for seed in result.outputs]
    return replace(result, benchmark=benchmark, rows=rows[order], outputs=outputs)


def _distinct_names(found: list[RunFiles | None], given: str | None) -> list[str]:
    plain = [given or (files.name if files else "run") for files in found]
    names = []
    for name, files in zip(plain, found, strict=True):
        if plain.count(name) > 1 and files:
            folder = next(p.name for p in files.seeds[0].resolve().parents if p.name != name)
            name = f"{folder}/{name}"
        names.append(name)
    return distinct(names)


def distinct(names: Iterable[str]) -> list[str]:
    """A repeated name gains a number."""
    taken: dict[str, None] = {}
    for name in names:
        options = chain([name], (f"{name} ({number})" for number in count(2)))
        taken[next(option for option in options if option not in taken)] = None
    return list(taken)


def _read(run: Any, files: RunFiles | None, options: dict[str, Any]) -> list[Run]:
    with paused_collector():
        tables = map(read_records, files.seeds) if files else [as_records("predictions", run)]
        column, box_format = options.get("column"), options.get("box_format")
        return [layouts.read_run(table, column, box_format, True) for table in tables]


def _recorded_benchmark(runs: Iterable[RunFiles]) -> Benchmark | None:
    records = {r.digest: (r, run.name) for run in runs for r in run.recorded_benchmarks()}
    if len(records) > 1:
        uses = ", ".join(f"{name} on {record.location}" for record, name in records.values())
        raise MatchError(f"The runs were scored on different benchmarks: {uses}.")
    return loading.load_recorded(*next(iter(records.values()))) if records else None


def _embedded_benchmark(runs: list[Run]) -> Benchmark | None:
    benchmarks = []
    for run in runs:
        if run.references:
            annotations = loading.prepare(run.source, run.references)
            origin = Origin(f"the references in {Path(run.source).name}")
            benchmarks.append(loading.BENCHMARK_CLASSES[run.task](annotations, origin))
    fullest = max(benchmarks, key=lambda b: (len(b), b.annotations.digest), default=None)
    for other in benchmarks:
        if fullest and other.annotations.digest != fullest.annotations.digest:
            _refuse_other_references(fullest, other)
    return fullest


def _refuse_other_references(one: Benchmark, other: Benchmark) -> None:
    def truth(benchmark: Benchmark, row: int) -> object:
        if isinstance(benchmark, VqaBenchmark):
            return sorted(benchmark.humans.of_question(row))
        return benchmark.annotations.arrays["truth"][row].round(3).tolist()

    for other_row, row in enumerate(locate(other.ids, one.ids).tolist()):
        if row >= 0 and truth(one, row) != truth(other, other_row):
            raise MatchError(
                f"At id {one.ids[row]}, {one.name} differ from {other.name}. "
                "Name the benchmark that both runs are for with -b."
            )


def _registered_benchmark(runs: list[Run], options: dict[str, Any]) -> str:
    run = runs[0]
    covered, touched = [], {}
    for name in [*catalogue.names_for(run), *registry.registered_names()]:
        with suppress(VqabenchError):
            if name in catalogue.BUILT_IN or registry.manifest_of(name).task == run.task:
                benchmark = loading.load_benchmark(name)
                answered = [benchmark.match(seed).answered for seed in runs]
                touched[name] = f"{name} ({int(answered[0].sum()):,} of {len(benchmark):,} ids)"
                if any(mask[benchmark.wanted_items(mask)].all() for mask in answered):
                    covered.append(name)
    partial_is_fine = (
        options.get("missing", "error") != "error" or options.get("subset") is not None
    )
    fitting = covered or (list(touched) if partial_is_fine else [])
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise MatchError(
            f"{run.source} fits several benchmarks: {', '.join(fitting)}. "
            f"Choose one, as in: -b {fitting[0]}"
        )
    if touched:
        raise MatchError(
            f"{run.source} covers no benchmark whole, only part of {', '.join(touched.values())}. "
            f"To score that part, add: -b {next(iter(touched))} --missing skip"
        )
    raise MatchError(
        f"No registered benchmark has the ids of {run.source}, such as {run.keys[0]}. Give the "
        "annotations with -b FILE, or register them once with `vqabench data add NAME FILE` or "
        "`vqabench data fetch NAME`."
    )
