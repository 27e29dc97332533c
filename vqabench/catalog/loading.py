"""From a name or a path to a `Benchmark`, through the cache."""

import os.path
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vqabench.catalog import registry
from vqabench.catalog.cache import cached
from vqabench.catalog.registry import BenchmarkFiles
from vqabench.catalog.run_info import BenchmarkRecord
from vqabench.core.annotations import Annotations
from vqabench.core.benchmark import Benchmark, Origin, questions_for
from vqabench.errors import FileError, MatchError, NoAnswers, a_few
from vqabench.io.reading import paused_collector, read_records
from vqabench.io.records import Records
from vqabench.io.storage import PathLike
from vqabench.layouts import recognition as layouts
from vqabench.metrics.boxes import RefExpBenchmark
from vqabench.metrics.dialog import DialogBenchmark
from vqabench.metrics.vcr import VcrBenchmark
from vqabench.shapes import catalogue
from vqabench.shapes.scenes import place_of
from vqabench.tasks import references as vqa_annotations
from vqabench.tasks import vqa

BENCHMARK_CLASSES: dict[str, Callable[[Annotations, Origin], Benchmark]] = {
    "vqa": vqa.VqaBenchmark,
    "dialog": DialogBenchmark,
    "vcr": VcrBenchmark,
    "refexp": RefExpBenchmark,
}


def load_benchmark(
    benchmark: PathLike | Benchmark,
    questions: PathLike | None = None,
    *,
    dense: PathLike | None = None,
    box_format: str | None = None,
) -> Benchmark:
    """A built-in or registered benchmark by name, or an annotation file."""
    if isinstance(benchmark, Benchmark):
        return benchmark
    name = resolve_name(benchmark) if isinstance(benchmark, str) else None
    if name in catalogue.BUILT_IN:
        return _load_built_in(name)
    if name:
        files = registry.files_of(name)
        box_format = registry.manifest_of(name).box_format
    else:
        files = files_beside(Path(benchmark))
    given = {"questions": questions, "dense": dense}
    files = replace(files, **{role: Path(path) for role, path in given.items() if path})
    for path in files.by_role().values():
        if not os.path.exists(path):  # noqa: PTH110, since Path.exists raises on a bad name
            raise FileError(_not_found(path, may_be_a_name=path == Path(benchmark)))
    loaded = load_files(name or files.annotations.name, files, box_format)
    paths = [path and str(Path(path).resolve()) for path in (questions, dense)]
    location, digest = name or str(files.annotations.resolve()), loaded.annotations.digest
    record = BenchmarkRecord(location, digest, paths[0] or None, paths[1] or None, box_format)
    loaded.origin = replace(loaded.origin, record=record)
    return loaded


def load_train_split(
    benchmark: PathLike | Benchmark, questions: PathLike | None = None, **options: Any
) -> Benchmark:
    """Like `load_benchmark`, where a name without its split stands for the training split."""
    name = resolve_name(benchmark, ("train",)) if isinstance(benchmark, str) else None
    options.pop("dense", None)  # it annotates the scored split alone
    return load_benchmark(name or benchmark, questions, **options)


def load_to_answer(
    benchmark: PathLike | Benchmark, questions: PathLike | None = None, **options: Any
) -> Benchmark:
    """Like `load_benchmark`, and also a file of questions without their answers."""
    try:
        return load_benchmark(benchmark, questions, **options)
    except NoAnswers:
        assert not isinstance(benchmark, Benchmark)
        path = Path(benchmark)
    asked = replace(load_questions(path), task="vqa").seal()
    record = BenchmarkRecord(str(path.resolve()), asked.digest)
    return vqa.VqaBenchmark(asked, Origin(path.name, [path], record))


def known_names() -> list[str]:
    return [*catalogue.BUILT_IN, *registry.registered_names()]


def resolve_name(name: str, splits: tuple[str, ...] = ("test", "val")) -> str | None:
    """The known name that is meant, if any: `easy-vqa` stands for `easy-vqa-test`."""
    known = known_names()
    if name in known or os.path.isfile(name):  # noqa: PTH113
        return name if name in known else None
    return next((f"{name}-{split}" for split in splits if f"{name}-{split}" in known), None)


def files_beside(annotations: Path) -> BenchmarkFiles:
    instances = annotations.parent / "instances.json"
    is_refcoco = annotations.name.startswith("refs") or annotations.suffix in (".p", ".pkl")
    has_instances = is_refcoco and instances.is_file()
    questions = registry.questions_beside(annotations)
    return BenchmarkFiles(annotations, questions, instances=instances if has_instances else None)


def load_files(name: str, files: BenchmarkFiles, box_format: str | None = None) -> Benchmark:
    read = partial(read_records, files.annotations)
    read_questions = partial(load_questions, files.questions) if files.questions else None

    def compile_() -> Annotations:
        with paused_collector():
            annotations = layouts.read_annotations(read(), files.dense, files.instances, box_format)
        if read_questions and "image_id" not in annotations.columns:
            images = questions_for(annotations, read_questions(), name).columns.get("image_id")
            annotations.columns |= {"image_id": images} if images else {}
        return prepare(str(files.annotations), annotations)

    paths = [path for role, path in files.by_role().items() if role != "images"]
    annotations = cached(f"annotations {box_format}", paths, compile_)
    images = annotations.columns.get("image_id")
    of_shapes = images is not None and all(map(place_of, images.labels))  # such as its resplit
    origin = Origin(name, paths, None, of_shapes, files.images, read_questions, read)
    return BENCHMARK_CLASSES[annotations.task](annotations, origin)


def load_questions(path: Path) -> Annotations:
    with paused_collector():
        return cached(
            "questions", [path], lambda: vqa_annotations.read_questions(read_records(path))
        )


def prepare(source: str, annotations: Annotations) -> Annotations:
    return vqa.prepare(source, annotations) if annotations.task == "vqa" else annotations


def load_recorded(
    record: BenchmarkRecord, run: object, load: Callable[..., Benchmark] = load_benchmark
) -> Benchmark:
    """The benchmark that a run folder records, which must not have changed since."""
    remedy = "Name the benchmark with -b."
    try:
        loaded = load(
            record.location, record.questions, dense=record.dense, box_format=record.box_format
        )
    except FileError as error:
        raise FileError(f"{run} was scored on {record.location}. {error} {remedy}") from error
    if loaded.annotations.digest != record.digest:
        raise MatchError(f"{record.location} has changed since {run} was scored on it. {remedy}")
    return loaded


def _load_built_in(name: str) -> Benchmark:
    def read() -> Records:
        return catalogue.records(name)

    def compile_() -> Annotations:
        with paused_collector():
            return prepare(name, catalogue.annotations(name))

    annotations = cached(name, [], compile_)
    record = BenchmarkRecord(name, annotations.digest)
    origin = Origin(name, record=record, synthetic=True, read_records=read)
    return BENCHMARK_CLASSES[annotations.task](annotations, origin)


def _not_found(path: Path, may_be_a_name: bool) -> str:
    if not may_be_a_name:
        return f"Cannot read {path}: no such file."
    from vqabench.catalog.downloads import DOWNLOADS

    if any(str(path) in (name, name.rpartition("-")[0]) for name in DOWNLOADS):
        return f"{path} is not registered yet. Run: vqabench data fetch {path}"
    return f"{path} is neither a file nor a known benchmark ({a_few(known_names(), 30)})."
