"""Get one model's answers for one run or several, and save each answer as it comes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vqabench.errors import ModelError, counted, shorten
from vqabench.launch import is_first_process
from vqabench.predictors.job import Job
from vqabench.predictors.processes import from_every_process, own_share
from vqabench.predictors.trained import RunFolder
from vqabench.predictors.vision_language import (
    Failure,
    VisionLanguageModel,
    in_batches,
    record_of,
)
from vqabench.progress import note, progress

_FAILURES_BEFORE_A_FIRST_ANSWER = 64


def complete(jobs: Sequence[Job]) -> None:
    """Ask what the outputs still lack, and write them. The jobs have one model."""
    model = jobs[0].assignment.model
    total = sum(len(job.assignment.rows) for job in jobs)
    if (saved := total - sum(job.unanswered() for job in jobs)) and is_first_process():
        rest = "nothing is asked again" if saved == total else "continuing with the rest"
        note(f"{saved:,} of {counted(total, 'answer')} are already saved; {rest}.")
    from_every_process(None)  # processes meet now, while they are still in step
    failures: Counter[str] = Counter()
    if isinstance(model, VisionLanguageModel):
        failures = _show_pictures(model, jobs)
    else:
        for job in jobs:
            _predict_rows(job)
    shares = from_every_process((failures, [job.output.records for job in jobs]))
    for _, records in shares:
        for job, share in zip(jobs, records, strict=True):
            job.output.records |= share
    failures = sum((each for each, _ in shares), Counter())
    if not any(job.output.records for job in jobs):
        raise ModelError(f"The model answered nothing. {_commonest(failures)}".strip())
    if is_first_process():
        if failures:
            note(f"{counted(failures.total(), 'question')} got no answer. {_commonest(failures)}")
        _note_cut_off_replies(jobs[0])
        for job in jobs:
            job.output.write(job.records())
    from_every_process(None)  # nobody goes on before the files are there


def _note_cut_off_replies(job: Job) -> None:
    records = job.output.records.values()
    if cut_off := sum("cut_off" in record for record in records):
        note(
            f"{cut_off:,} of {len(records):,} replies were cut off at the limit of "
            f"{counted(job.assignment.new_tokens, 'token')}, which --new-tokens sets."
        )


def _commonest(failures: Counter[str]) -> str:
    return " ".join(f"{reason} ({count:,})" for reason, count in failures.most_common(3))


def _show_pictures(model: VisionLanguageModel, jobs: Sequence[Job]) -> Counter[str]:
    """All jobs' prompts about a picture go together, and a repeated one is asked once."""
    asked: dict[tuple[str, str], None] = {}
    waiting: dict[tuple[str, str], list[tuple[Job, Any]]] = defaultdict(list)
    for job in jobs:
        items = job.assignment
        pairs = zip(items.images().tolist(), items.prompts().tolist(), strict=True)
        for key, pair in zip(items.ids(), pairs, strict=True):
            asked[pair] = None
            if str(key) not in job.output.records:
                waiting[pair].append((job, key))

    # Batches are cut from the whole run, so that stopping it or sharing it changes no number.
    first, batches = jobs[0].assignment, []
    for batch in own_share(in_batches(asked, first.pictures, model.batch_size)):
        rest = [
            replace(request, prompts=prompts)
            for request in batch
            if (prompts := [each for each in request.prompts if (request.image, each) in waiting])
        ]
        if rest:
            batches.append(rest)
    failures: Counter[str] = Counter()
    if not batches:
        return failures

    has_answered = any(job.output.records for job in jobs)
    count = sum(len(request.prompts) for batch in batches for request in batch)
    outcomes = model.answer(batches, first.new_tokens)
    with progress("Asking", count, shown=is_first_process()) as advance:
        for number, outcome in enumerate(outcomes, 1):
            targets = waiting.pop((outcome.image, outcome.prompt))
            if isinstance(outcome.reply, Failure):
                failures[outcome.reply.reason] += len(targets)
            else:
                has_answered = True
                for job, key in targets:
                    job.output.add(job.labelled(record_of(key, outcome.reply)))
            if number == _FAILURES_BEFORE_A_FIRST_ANSWER and not has_answered:
                raise ModelError(f"The first {number} questions all failed. {_commonest(failures)}")
            advance(1)
    return failures


def _predict_rows(job: Job) -> None:
    items, output = job.assignment, job.output
    if isinstance(items.model, RunFolder):  # it is quick, and shares its work by itself
        for record in items.model.predict(items.benchmark, items.rows):
            output.records[str(record["question_id"])] = job.labelled(record)
        return
    images, keys = items.images().sorted(), np.array(list(map(str, items.ids())))
    is_own = np.isin(images.codes, list(own_share(range(len(images.labels)))))
    is_wanted = is_own & np.array([key not in output.records for key in keys])
    if not is_wanted.any():
        return
    wanted = set(keys[is_wanted].tolist())
    with progress("Asking", len(wanted), shown=is_first_process()) as advance:
        for record in items.model.predict(items.benchmark, items.rows[is_wanted]):
            is_record = isinstance(record, dict) and record.get("answer") is not None
            if not is_record or str(record.get("question_id")) not in wanted:
                raise ModelError(
                    f"{type(items.model).__name__}.predict gave {shorten(record)}. It must give "
                    "at most one dict for each of `rows`, with its question_id and an answer."
                )
            wanted.remove(str(record["question_id"]))
            output.add(job.labelled(record))
            advance(1)
