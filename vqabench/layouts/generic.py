"""Prediction files for VQA, in every layout of docs/files.md."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

from vqabench.core.run import Run
from vqabench.errors import FileError, a_few
from vqabench.io.columns import Column, as_text
from vqabench.io.list_cells import looks_like_list
from vqabench.io.records import ID_COLUMNS, IMAGE_COLUMNS, Records, column_key
from vqabench.tasks import references as vqa_annotations
from vqabench.tasks.references import ANSWER_LIST_COLUMNS, SINGLE_ANSWER_COLUMNS

_PROMPT_COLUMNS = ("question", "prompt", "input")
# Tools fix these names, so they settle the matter whatever else the file holds.
_LAYOUT_COLUMNS = ("filtered_resps", "prediction", "direct_answer")
_SOUNDS_PREDICTED = re.compile(r"answer|^ans$|pred|output|response|generat|^text$|^result$")
_SOUNDS_HUMAN = re.compile(
    r"^gt|gt$|gold|truth|^true|human|label|target|^ref|correct|expected|annotat|answers$"
    r"|multiplechoice|^fullanswer|choices|options|rationale|solution"
)
_SOUNDS_DESCRIPTIVE = re.compile(
    r"id$|idx$|type$|path$|^unnamed|^indexlevel|score|conf|prob|accuracy|^acc$|split|categor"
    r"|^model(name)?$|metadata|answerable|difficult|balanced|time|tokens|^notes?$|^comments?$"
)


def read_run(records: Records, column: str | None, with_references: bool) -> Run:
    if "doc" in records and "filtered_resps" in records:
        records = records.lifted("doc")
    key = records.require(*ID_COLUMNS[:3], "doc_id", *ID_COLUMNS[3:], *IMAGE_COLUMNS)
    column = records.require(column) if column else _prediction_column(records)
    answers = _answers(records, column)
    run = Run(records.source, "vqa", records.ids(key), answers.codes, answers.labels)
    if key in IMAGE_COLUMNS:
        run.keyed_by = "image"
    elif key in ("doc_id", "index"):
        run.keyed_by = "position" if key == "doc_id" else "index"
    needs_text = run.keyed_by != "id" or run.keys.dtype == object or "prompt" in records
    if needs_text and (prompt := records.find(*_PROMPT_COLUMNS)):
        with suppress(FileError):  # chat logs keep a list of messages there
            run.prompts = records.text(prompt)
    if with_references and (humans := _human_column(records, column)):
        unique = _first_of_each_key(records, run)
        run.references = vqa_annotations.read_annotations(unique, humans)
    return run


def _prediction_column(records: Records) -> str:
    if found := records.find(*_LAYOUT_COLUMNS):
        return found
    taken = set(map(column_key, (*ID_COLUMNS, *IMAGE_COLUMNS, *_PROMPT_COLUMNS)))
    candidates = [
        key
        for key in records.titles
        if key not in taken and not (_SOUNDS_HUMAN.search(key) or _SOUNDS_DESCRIPTIVE.search(key))
    ]
    if "answer" in candidates and _holds_human_answers(records):
        candidates.remove("answer")
    likely = [key for key in candidates if _SOUNDS_PREDICTED.search(key)]
    humans = _human_column(records, "")
    # Beside human answers, a column with a vague name is more likely a slice than a prediction.
    if len(chosen := likely or ([] if humans else candidates)) == 1:
        return chosen[0]
    if humans and not likely:
        raise FileError(
            f"{records.source} holds human answers and no predictions; are the run and the "
            f"benchmark swapped? If one of its columns is the prediction ({records.listing()}), "
            "name it with --column."
        )
    problem = "could be any of " + a_few(map(records.titles.get, chosen), 10) if chosen else ""
    raise FileError(
        f"{records.source}: the prediction {problem or 'column is missing'}. "
        f"The columns are {records.listing()}. Pick one with --column NAME."
    )


def _holds_human_answers(records: Records) -> bool:
    if records.find("full_answer", "is_balanced"):
        return True
    sample = islice(records.stream("answer"), 20)
    return all(looks_like_list(c) and (isinstance(c, str) or len(c) > 1) for c in sample)


def _human_column(records: Records, prediction: str) -> str | None:
    names = (*ANSWER_LIST_COLUMNS, *SINGLE_ANSWER_COLUMNS)
    return records.find(*(name for name in names if column_key(name) != column_key(prediction)))


def _answers(records: Records, column: str) -> Column:
    with suppress(FileError):
        return records.text(column)
    return Column.of(records.convert(column, _only_answer))


def _only_answer(cell: Any) -> str:
    while isinstance(cell, list | tuple) and len(cell) == 1:
        cell = cell[0]
    return as_text(cell)


def _first_of_each_key(records: Records, run: Run) -> Records:
    """Padded batches repeat records, and a benchmark's ids must be distinct."""
    keys = run.keys.tolist()
    rows = sorted(dict(zip(reversed(keys), reversed(range(len(keys))), strict=True)).values())
    if len(rows) == len(keys):
        return records
    columns = {title: records.values(key) for key, title in records.titles.items()}
    kept = {title: [cells[row] for row in rows] for title, cells in columns.items()}
    return Records.from_columns(records.source, kept)
