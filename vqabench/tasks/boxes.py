"""Referring-expression annotations and predicted boxes. Boxes leave here as x1, y1, x2, y2."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from vqabench.core.annotations import Annotations, refuse_repeated_ids, slice_columns
from vqabench.core.run import Run
from vqabench.errors import FileError, require_choice, shorten
from vqabench.io.columns import Floats, Ids
from vqabench.io.json_files import decode
from vqabench.io.list_cells import as_list
from vqabench.io.records import Records
from vqabench.io.source import read_content

BOX_FORMATS = ("xyxy", "xywh")
CORNERS = ("x1", "y1", "x2", "y2")
BOX_COLUMNS = ("pred_box", "extracted_answer", "pred_bbox", "bbox", "box")
TEXT_COLUMNS = ("sent", "sentence", "expression", "question")
_ID_COLUMNS = ("sent_id", "question_id", "id")


class _CocoObject(msgspec.Struct, gc=False):
    id: int
    bbox: tuple[float, float, float, float]


class _CocoInstances(msgspec.Struct):
    annotations: list[_CocoObject]


def read_annotations(
    records: Records, instances: Path | None, box_format: str | None
) -> Annotations:
    if "sentences" in records:
        return _annotations(_refcoco_sentences(records, instances), "bbox", "xywh")
    if records.find("pred_box", "extracted_answer") or not records.find(*TEXT_COLUMNS):
        raise FileError(
            f"{records.source} looks like predicted boxes, not annotations, which need `sent` "
            f"and `bbox`. It has: {records.listing()}. Are the two files swapped?"
        )
    fixed = "image" in records and "sent" in records
    return _annotations(records, "bbox", "xyxy" if fixed else box_format)


def read_run(records: Records, box_format: str | None, with_references: bool) -> Run:
    column = records.find(*BOX_COLUMNS) or "bbox"
    if column == "extracted_answer":
        truth, box_format = "ground_truth", "xyxy"
    elif column == "pred_box" and ("gd_box" in records or records.container == "predictions"):
        truth, box_format = "gd_box", "xywh"
    else:
        truth = "gt_box"
    boxes = _boxes(records, column, box_format, may_be_absent=True)
    run = Run(records.source, "refexp", _ids(records), boxes)
    if not records.find(*_ID_COLUMNS):
        run.keyed_by = "position"
        run.prompts = records.text(text) if (text := records.find(*TEXT_COLUMNS)) else None
    if with_references and truth in records:
        run.references = _annotations(records, truth, box_format)
    return run


def _ids(records: Records) -> Ids:
    column = records.find(*_ID_COLUMNS)
    return records.ids(column) if column else np.arange(records.length)


def _annotations(records: Records, column: str, box_format: str | None) -> Annotations:
    used = {*_ID_COLUMNS, *CORNERS, *TEXT_COLUMNS, "model_output", "correct"}
    annotations = Annotations("refexp", _ids(records), slice_columns(records, used))
    refuse_repeated_ids(records.source, annotations.ids)
    if text := records.find(*TEXT_COLUMNS):
        annotations.columns["question"] = records.text(text)
    boxes = _boxes(records, column, box_format, may_be_absent=False)
    if len(flat := np.flatnonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1))):
        raise records.error(int(flat[0]), "the true box ends before it starts; give x1, y1, x2, y2")
    annotations.arrays["truth"] = boxes
    return annotations.seal(boxes[annotations.id_order()])


def _boxes(records: Records, column: str, box_format: str | None, may_be_absent: bool) -> Floats:
    if column not in records and "x1" in records:
        return np.stack([records.numbers(corner) for corner in CORNERS], axis=1)
    records.require(column)
    if box_format is None:
        raise FileError(
            f"{records.source} does not show whether its boxes are x1, y1, x2, y2 or x, y, width, "
            "height. Say which with --box-format xyxy or --box-format xywh."
        )
    require_choice("box format", box_format, BOX_FORMATS)

    def as_box(cell: Any) -> Floats:
        if may_be_absent and (cell is None or cell in ("", [])):  # the model gave no box
            return np.zeros(4)
        box = np.array(as_list(cell), float)
        if box.shape != (4,) or not np.isfinite(box).all():
            raise ValueError(f"expected a box of four numbers, found {shorten(cell)}")
        return box

    boxes = np.array(records.convert(column, as_box))
    if box_format == "xywh":
        boxes[:, 2:] += boxes[:, :2]
    return boxes


def _refcoco_sentences(refs: Records, instances: Path | None) -> Records:
    if instances is None:
        raise FileError(f"{refs.source} keeps its boxes in COCO's instances.json. Put it beside.")
    objects = decode(str(instances), read_content(instances), _CocoInstances).annotations
    box_of = {found.id: list(found.bbox) for found in objects}
    rows = []
    columns = (refs.values(name) for name in ("ann_id", "image_id", "split", "sentences"))
    for row, (ann_id, image, split, sentences) in enumerate(zip(*columns, strict=True)):
        if not isinstance(ann_id, int) or ann_id not in box_of:
            raise refs.error(row, f"ann_id {shorten(ann_id)} is not in {instances}")
        if not isinstance(sentences, list) or not all(isinstance(s, dict) for s in sentences):
            raise refs.error(row, "expected RefCOCO's pickled list of sentences")
        shared = {"image_id": image, "split": split, "bbox": box_of[ann_id]}
        rows += [{"sent_id": s.get("sent_id"), "sent": s.get("sent"), **shared} for s in sentences]
    return Records.from_rows(refs.source, rows)
