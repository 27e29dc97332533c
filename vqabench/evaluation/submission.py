"""A prediction file as an EvalAI submission, checked against the questions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from vqabench.catalog.loading import load_to_answer
from vqabench.catalog.run_files import find_run
from vqabench.core.benchmark import Benchmark
from vqabench.errors import MatchError, UsageError, a_few, counted
from vqabench.evaluation.protection import protect_inputs
from vqabench.io.columns import IMAGE_SUFFIXES, json_id
from vqabench.io.reading import as_records, paused_collector, read_records
from vqabench.io.storage import PathLike, write_file
from vqabench.layouts import recognition as layouts
from vqabench.tasks import dialog as dialog_files


@dataclass(frozen=True)
class Submission:
    items: int
    padded: int
    ignored: int
    noun: str


def export(
    run: Any,
    questions: PathLike | Benchmark,
    out: PathLike,
    *,
    pad: bool = False,
    column: str | None = None,
) -> Submission:
    """Write one prediction for every question. With `pad`, a missing one gets a blank answer."""
    benchmark = load_to_answer(questions)
    task, noun, ids = benchmark.annotations.task, benchmark.item_noun, benchmark.ids
    if task not in ("vqa", "dialog"):
        raise UsageError(f"export is for VQA and Visual Dialog, not {layouts.TASK_NAMES[task]}.")
    with paused_collector():
        files = find_run(run).seeds if isinstance(run, str | Path) else []
        if len(files) > 1:
            raise UsageError(f"{run} holds {len(files)} seeds, and a submission takes one.")
        protect_inputs([out], benchmarks=[benchmark], others=files)
        read = layouts.read_run(
            read_records(files[0]) if files else as_records("predictions", run), column
        )
        outputs = benchmark.match(read)
        if len(absent := ids[~outputs.answered]) and not pad:
            raise MatchError(
                f"{read.source} has no prediction for {len(absent):,} of {counted(len(ids), noun)} "
                f"in {benchmark.name} ({a_few(absent)}), and the server wants all. "
                "To fill those with blanks, pass --pad."
            )
        if task == "dialog":
            unranked = np.arange(1, dialog_files.OPTIONS + 1)
            records = dialog_files.submission(
                ids, np.where(outputs.answered[:, None], outputs.values, unranked)
            )
        else:
            keys = ids.tolist() if ids.dtype != object else list(map(json_id, ids.tolist()))
            key = (
                "image" if str(keys[0]).lower().endswith(IMAGE_SUFFIXES) else "question_id"
            )  # VizWiz
            records = [
                {key: k, "answer": a} for k, a in zip(keys, outputs.text().tolist(), strict=True)
            ]
        write_file(out, msgspec.json.encode(records))
    return Submission(len(ids), len(absent), outputs.ignored, noun)
