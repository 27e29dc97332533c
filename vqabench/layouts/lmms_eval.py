"""lmms-eval's sample logs: `doc_id`, `filtered_resps`, and the rest wherever a task left it."""

import re
from pathlib import Path
from typing import Any

from vqabench.core.annotations import first_repeated
from vqabench.core.column_names import ID_COLUMNS, REFERENCE_LIST_COLUMNS, question_column
from vqabench.core.layout import Layout
from vqabench.core.run import Run
from vqabench.errors import FileError
from vqabench.io.columns import IMAGE_SUFFIXES
from vqabench.io.records import Records
from vqabench.layouts.roles import run_with

_REPLIES = "filtered_resps"
_SUMMARY = re.compile(r"([0-9]{8}_[0-9]{6}_)?results\.json")
_FIELD_NAME = re.compile(r"\w*(answer|label|target|solution|caption|gt)\w*", re.IGNORECASE)
_SAMPLE = 50


class LmmsEval(Layout):
    def recognizes(self, records: Records) -> bool:
        return _REPLIES in records

    def read(self, records: Records) -> Run:
        records = _with_nested_fields(records)
        fixed: dict[str, Any] = {"id": "doc_id", "by_position": True}
        if name := records.find(*ID_COLUMNS):
            fixed |= _use_of_id(records, name)
        fixed["question"] = question_column(records)
        fixed["references"] = _references(records)
        return run_with(records, _REPLIES, **fixed)

    def is_byproduct(self, file: Path) -> bool:
        return bool(_SUMMARY.fullmatch(file.name)) and b'"configs"' in file.read_bytes()


def _with_nested_fields(records: Records) -> Records:
    """Old logs hold the item as `doc`. Newer ones keep some of it in each metric's record."""
    nested = [
        title
        for title in records.titles.values()
        if any(isinstance(cell, dict) for cell in records.sample(title, _SAMPLE))
    ]
    for title in sorted(nested, key=lambda title: title != "doc"):
        if title == "submission" and "doc" not in records:  # its `answer` is the prediction
            records = records.lifted(title).without("answer")
        else:
            records = records.lifted(title)
    # Where items have one metric's record or another's, as in MME, a field is in either.
    for title in list(records.titles.values()):
        holder, _, name = title.partition(".")
        if holder in nested and name in records and None in (cells := records.values(name)):
            pairs = zip(cells, records.values(title), strict=True)
            records = records.with_column(name, [b if a is None else a for a, b in pairs])
    return records


def _use_of_id(records: Records, name: str) -> dict[str, Any]:
    try:
        ids = records.ids(name)
    except FileError:
        return {}
    positions = records.ids("doc_id") if "doc_id" in records else ids
    is_unique = first_repeated(ids) is None or len(set(ids)) == len(set(positions))
    if is_unique:
        return {"id": name, "by_position": False}
    return {"image": name} if str(ids[0]).lower().endswith(IMAGE_SUFFIXES) else {}


def _references(records: Records) -> str | None:
    """`target`, unless the task left there the name of a field, or nothing."""
    if listed := records.find(*REFERENCE_LIST_COLUMNS):
        return listed
    if "target" in records:
        targets = set(map(str, records.sample("target", _SAMPLE))) - {"", "None"}
        if len(targets) > 1 or (targets and not _FIELD_NAME.fullmatch(targets.pop())):
            return "target"
    return records.find("answer") if "doc" in records else None
