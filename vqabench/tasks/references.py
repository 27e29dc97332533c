"""Annotation and question files for VQA, in every layout of docs/files.md."""

from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from vqabench import limits
from vqabench.core.annotations import Annotations, refuse_repeated_ids, slice_columns
from vqabench.errors import FileError, NoAnswers, counted, shorten
from vqabench.io.columns import Column, Mask, TextLists, as_text, ragged_positions
from vqabench.io.list_cells import as_list, looks_like_list
from vqabench.io.records import ID_COLUMNS, IMAGE_COLUMNS, KEY, Records

ANSWER_LIST_COLUMNS = ("answers", "direct_answers", "gt_answers", "human_answers", "references")
SINGLE_ANSWER_COLUMNS = ("gt_answer", "ground_truth", "gt", "reference", "answer")
ANSWER_TYPES = ("yes/no", "number", "other", "unanswerable")
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}


def read_annotations(records: Records, humans: str | None = None) -> Annotations:
    """`humans` names the column of human answers, in a run that carries its own."""
    if humans is None:
        _refuse_other_files(records)
        humans = records.require(*ANSWER_LIST_COLUMNS, *SINGLE_ANSWER_COLUMNS)
    id_column = records.require(*ID_COLUMNS, "doc_id", *IMAGE_COLUMNS)
    if "types" in records:
        records = records.lifted("types")
    given = _human_answers(records, humans)
    answers, counts = given.flat, given.counts
    if counts.max() > limits.HUMAN_ANSWERS:
        problem = f"a question may have at most {limits.HUMAN_ANSWERS:,} human answers"
        raise records.error(int(counts.argmax()), problem)
    used = {humans, "full_answer", "semantic_str"} | ({id_column} - set(IMAGE_COLUMNS))
    annotations = Annotations("vqa", records.ids(id_column), slice_columns(records, used))
    _settle_answer_types(annotations.columns)

    kept = np.ones(records.length, bool)
    if "difficult_direct_answer" in records or "direct_answers" in records:
        annotations.default_metric = "plain"
    for flag, wanted, reason in (
        ("difficult_direct_answer", False, "flagged difficult_direct_answer"),
        ("is_balanced", True, "not balanced"),
    ):
        if flag in records and (left_out := _flags(records, flag) != wanted).any():
            kept &= ~left_out
            annotations.notes.append(
                f"Left out {counted(int(left_out.sum()), 'question')} {reason}."
            )
    if len(unanswered := np.flatnonzero(kept & (counts == 0))):
        raise records.error(int(unanswered[0]), "the question has no human answers")
    if not kept.any():
        raise FileError(f"{records.source} has no question to score. {annotations.notes[0]}")
    if not kept.all():
        rows = np.flatnonzero(kept)
        answers, counts = answers.take(ragged_positions(counts, rows)), counts[rows]
        annotations.ids = annotations.ids[rows]
        annotations.columns = {name: c.take(rows) for name, c in annotations.columns.items()}
        annotations.arrays["file_position"] = rows

    annotations.texts["answers"] = answers.sorted()
    annotations.arrays["answer_counts"] = counts
    return annotations


def seal(source: str, annotations: Annotations) -> Annotations:
    refuse_repeated_ids(source, annotations.ids)
    answers, counts = annotations.texts["answers"], annotations.arrays["answer_counts"]
    order = annotations.id_order()
    codes = answers.codes[ragged_positions(counts, order)]
    return annotations.seal(counts[order], codes, answers.labels)


def read_questions(records: Records) -> Annotations:
    """A questions file, or any other file that gives ids and has no need of answers."""
    id_column = records.require(*ID_COLUMNS, KEY, *IMAGE_COLUMNS)
    ids = records.ids(id_column)
    refuse_repeated_ids(records.source, ids)
    used = {"answer", "full_answer"} | ({id_column} - set(IMAGE_COLUMNS))
    columns = slice_columns(records, used)
    if "question" not in columns and (text := records.find("text", "prompt")):
        columns["question"] = records.text(text)
    if "question" not in columns:
        raise FileError(
            f"{records.source} is not a questions file: it has no question column. "
            f"It has: {records.listing()}."
        )
    return Annotations("questions", ids, columns)


def _refuse_other_files(records: Records) -> None:
    if records.find(*ANSWER_LIST_COLUMNS, *SINGLE_ANSWER_COLUMNS[:-1]):
        return
    if "answer" not in records and "question" in records:
        raise NoAnswers(
            f"{records.source} holds questions but no human answers. Give the annotations file "
            "as the benchmark; test splits can only be scored by their server."
        )
    bare = records.container in ("list", "mapping") and len(records.titles) == 2
    if "answer" not in records or (bare and not looks_like_list(records.values("answer")[0])):
        raise FileError(
            f"{records.source} has no `answers` column and looks like predictions, not "
            f"annotations. It has: {records.listing()}. Are the two files swapped?"
        )


def _settle_answer_types(columns: dict[str, Column]) -> None:
    types = columns.get("answer_type")
    if types is None and "question_type" in columns:  # a common conversion of VizWiz
        candidate = columns["question_type"]
        types = candidate if {t.lower() for t in candidate.labels} <= set(ANSWER_TYPES) else None
    if types is not None and any(types.labels):
        columns["answer_type"] = types.map(str.lower)
    else:
        columns.pop("answer_type", None)


def _flags(records: Records, name: str) -> Mask:
    def as_flag(cell: Any) -> bool:
        flag = _FLAGS.get(as_text(cell).strip().lower().removesuffix(".0"))
        if flag is None:
            raise ValueError(f"expected true or false, found {shorten(cell)}")
        return flag

    return np.array(records.convert(name, as_flag))


def _human_answers(records: Records, name: str) -> TextLists:
    lists = records.values(name)
    if isinstance(lists, TextLists):
        return lists
    sample = lists[:100]
    listed = name in ANSWER_LIST_COLUMNS or 2 * sum(map(looks_like_list, sample)) > len(sample)
    if set(map(type, lists)) != {list}:
        lists = records.convert(name, as_list if listed else _single_answer)
    counts = np.fromiter(map(len, lists), np.int32, len(lists))
    with suppress(TypeError):
        answers = Column.of(chain.from_iterable(lists))
        if set(map(type, answers.labels)) == {str}:
            return TextLists(answers, counts)
    records = records.with_column(name, lists)
    texts = records.convert(name, lambda items: list(map(answer_text, items)))
    return TextLists(Column.of(chain.from_iterable(texts)), counts)


def _single_answer(cell: Any) -> list[Any]:
    if isinstance(cell, list):
        return cell
    return [text] if (text := as_text(cell)).strip() else []


def answer_text(item: Any) -> str:
    if type(item) is str:
        return item
    if isinstance(item, dict):
        item = item.get("answer", ...)
        if not isinstance(item, str | int | float):
            raise ValueError('each human answer needs its text under the key "answer"')
    if item is None:
        raise ValueError("a human answer is null")
    return as_text(item)
