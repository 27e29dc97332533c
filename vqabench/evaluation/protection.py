"""No output may take the place of something that was read, or of a part of a run folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from vqabench.catalog.run_info import is_part_of_a_run
from vqabench.errors import FileError
from vqabench.io.storage import PathLike, refuse_overwriting

if TYPE_CHECKING:
    from vqabench.core.benchmark import Benchmark
    from vqabench.evaluation.result import Result


def protect_inputs(
    outputs: Iterable[PathLike | None],
    results: Iterable["Result"] = (),
    benchmarks: Iterable["Benchmark"] = (),
    others: Iterable[PathLike | None] = (),
) -> None:
    results, targets = list(results), [Path(output) for output in outputs if output]
    benchmarks = [*benchmarks, *(result.benchmark for result in results)]
    files = [file for result in results for file in result.files]
    files += [file for benchmark in benchmarks for file in benchmark.origin.files]
    refuse_overwriting(targets, [*files, *filter(None, others)])
    for target in filter(is_part_of_a_run, targets):
        raise FileError(f"{target} is part of a run folder. Write to another file.")
