"""Recognize which task a file belongs to, and hand it to that task's reader."""

from pathlib import Path

from vqabench.core.annotations import Annotations
from vqabench.core.run import Run
from vqabench.errors import FileError
from vqabench.io.reading import read_records
from vqabench.io.records import KEY, VALUE, Records, names_an_id
from vqabench.layouts import generic as vqa_predictions
from vqabench.tasks import boxes as refexp_files
from vqabench.tasks import dialog as dialog_files
from vqabench.tasks import references as vqa_annotations
from vqabench.tasks import vcr as vcr_files

TASK_NAMES = {
    "vqa": "VQA",
    "dialog": "Visual Dialog",
    "vcr": "VCR",
    "refexp": "referring expressions",
}


def with_ids_and_answers(records: Records) -> Records:
    """An object's keys are ids, and its plain values answers."""
    if VALUE in records:
        records = records.with_column("answer", records.values(VALUE)).without(VALUE)
    is_id = records.container == "mapping" or not names_an_id(records.titles)
    if KEY in records and is_id and "question_id" not in records:
        records = records.with_column("question_id", records.values(KEY))
    return records.without(KEY)


def task_of(records: Records) -> str:
    if records.find("dialogs", "ranks", "gt_relevance"):
        return "dialog"
    if "annot_id" in records:
        return "vcr"
    if "sentences" in records and "ann_id" in records:
        return "refexp"
    # VQA files may carry a box beside their answers.
    if records.find("answer", "prediction", "text", *vqa_annotations.ANSWER_LIST_COLUMNS):
        return "vqa"
    if "extracted_answer" in records:
        boxes = records.values("extracted_answer")[:20]
        return "refexp" if any(isinstance(box, list) for box in boxes) else "vqa"
    return "refexp" if records.find(*refexp_files.BOX_COLUMNS, "x1") else "vqa"


def read_annotations(
    records: Records,
    dense: Path | None = None,
    instances: Path | None = None,
    box_format: str | None = None,
) -> Annotations:
    """VQA annotations come back unsealed, since scoring adds to them first."""
    records = with_ids_and_answers(records)
    task = task_of(records)
    if dense and task != "dialog":
        raise FileError(f"--dense is for Visual Dialog, and {records.source} is not.")
    if task == "vqa":
        return vqa_annotations.read_annotations(records)
    if task == "refexp":
        return refexp_files.read_annotations(records, instances, box_format)
    if (task == "vcr" and "answer_0" in records) or (task == "dialog" and "dialogs" not in records):
        raise FileError(
            f"{records.source} is not a {TASK_NAMES[task]} annotation file. "
            f"It has: {records.listing()}. Are the files swapped?"
        )
    if task == "vcr":
        return vcr_files.read_annotations(records)
    annotations = dialog_files.read_annotations(records)
    if dense:
        dialog_files.add_dense(annotations, read_records(dense))
    return annotations


def read_run(
    records: Records,
    column: str | None = None,
    box_format: str | None = None,
    with_references: bool = False,
) -> Run:
    records = with_ids_and_answers(records)
    task = "vqa" if column else task_of(records)
    if records.find("dialogs", "gt_relevance", "answer_choices", "sentences") and task != "vqa":
        raise FileError(
            f"{records.source} holds annotations, not predictions. "
            "Are the run and the benchmark swapped?"
        )
    if task == "dialog":
        return dialog_files.read_run(records)
    if task == "vcr":
        return vcr_files.read_run(records)
    if task == "refexp":
        return refexp_files.read_run(records, box_format, with_references)
    return vqa_predictions.read_run(records, column, with_references)
