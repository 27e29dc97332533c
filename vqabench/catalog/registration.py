"""Add, fetch and list benchmarks. Nothing is registered before it has been read whole."""

import tempfile
from dataclasses import replace
from pathlib import Path

from vqabench.catalog import loading, registry
from vqabench.catalog.downloads import DOWNLOADS
from vqabench.catalog.registry import BenchmarkFiles, Manifest
from vqabench.errors import FileError, UsageError, VqabenchError
from vqabench.io.storage import reporting_write_errors
from vqabench.layouts.recognition import TASK_NAMES
from vqabench.report.document import Document, Table
from vqabench.shapes import catalogue


def add(
    name: str,
    annotations: Path,
    questions: Path | None = None,
    dense: Path | None = None,
    box_format: str | None = None,
) -> Manifest:
    files = loading.files_beside(annotations)
    return _register(
        name, replace(files, questions=questions or files.questions, dense=dense), box_format
    )


def _register(name: str, files: BenchmarkFiles, box_format: str | None = None) -> Manifest:
    if name in catalogue.BUILT_IN:
        raise UsageError(f"{name} is built in. Choose another name.")
    registry.refuse_taken(name)
    for path in (files.annotations, files.questions, files.dense):
        if path and not path.is_file():
            raise FileError(f"Cannot register {path}: it is not a file.")
    benchmark = loading.load_files(name, files, box_format)
    if files.questions:
        benchmark.questions()
    task = benchmark.annotations.task
    manifest = Manifest(registry.FORMAT_VERSION, {}, task, len(benchmark), box_format)
    registry.register(name, files, manifest)
    return manifest


def fetch(name: str) -> list[str]:
    """Download and register one split, or all splits of a benchmark. Returns their names."""
    names = [known for known in DOWNLOADS if name in (known, known.rpartition("-")[0])]
    if not names:
        raise UsageError(
            f"There is no download named {name!r}. Choose from: {', '.join(DOWNLOADS)}."
        )
    wanted = [split for split in names if not registry.is_registered(split)]
    for split in wanted:
        with reporting_write_errors("the download"), tempfile.TemporaryDirectory() as folder:
            try:
                _register(split, DOWNLOADS[split].fetch(Path(folder)))
            except VqabenchError as error:
                DOWNLOADS[split].forget()
                remedy = f"If you have the files, register them: vqabench data add {split} FILE"
                raise FileError(f"{error} {remedy}") from error
    for split in wanted:
        DOWNLOADS[split].forget()
    return names


def listing() -> Document:
    rows = [
        [name, TASK_NAMES[task], "built in, synthetic", ""]
        for name, task in catalogue.BUILT_IN.items()
    ]
    for name in registry.registered_names():
        try:
            manifest = registry.manifest_of(name)
            task = TASK_NAMES.get(manifest.task, manifest.task)
            rows.append([name, task, "registered", f"{manifest.items:,}"])
        except FileError:
            rows.append([name, "", "unreadable", ""])
    rows += [[n, "VQA", "can be fetched", ""] for n in DOWNLOADS if not registry.is_registered(n)]
    table = Table(["Name", "Task", "State", "Items"], rows, text_columns=(0, 1, 2))
    return Document("Benchmarks", [table])
