"""VisDial v1.0 dialogs, dense annotations and rank submissions."""

from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from vqabench.core.annotations import Annotations, digest_of, refuse_repeated_ids
from vqabench.core.run import Run
from vqabench.errors import FileError, MatchError, counted
from vqabench.io.columns import Column, Floats, Ids, Ints, json_id, locate
from vqabench.io.json_files import decode
from vqabench.io.list_cells import as_list
from vqabench.io.records import Records

OPTIONS = 100


class Round(msgspec.Struct, gc=False):
    question: int
    answer: int | None = None
    gt_index: int | None = None
    # Left as JSON until training asks: these are nine tenths of the file.
    answer_options: msgspec.Raw = msgspec.Raw()


class Dialog(msgspec.Struct, gc=False):
    image_id: int | str
    dialog: list[Round]
    caption: str = ""


class Dialogs(msgspec.Struct):
    questions: list[str]
    answers: list[str]
    dialogs: list[Dialog]


class _DialogFile(msgspec.Struct):
    data: Dialogs


def read_dialogs(records: Records) -> Dialogs:
    data: Dialogs = decode(records.source, records.content or b"", _DialogFile).data
    for dialog in data.dialogs:
        for number, turn in enumerate(dialog.dialog, 1):
            if not (
                0 <= turn.question < len(data.questions)
                and 0 <= (turn.answer or 0) < len(data.answers)
                and 0 <= (turn.gt_index or 0) < OPTIONS
            ):
                raise FileError(
                    f"{records.source}, image {dialog.image_id}, round {number}: "
                    "question, answer or gt_index is out of range."
                )
    return data


def is_ranked(turn: Round) -> bool:
    return len(turn.answer_options) > 0 or turn.gt_index is not None


def read_annotations(records: Records) -> Annotations:
    """One item per ranked round. A test split has no `truth` array."""
    data = read_dialogs(records)
    rounds = [
        (str(dialog.image_id), number, turn)
        for dialog in data.dialogs
        for number, turn in enumerate(dialog.dialog, 1)
        if is_ranked(turn)
    ]
    if not rounds:
        raise FileError(f"{records.source} has no round with answer options.")
    images, numbers, turns = zip(*rounds, strict=True)
    columns = {
        "image_id": Column.of(images),
        "round_id": Column.of(map(str, numbers)),
        "question": Column.of(data.questions[turn.question] for turn in turns),
    }
    annotations = Annotations("dialog", round_ids(images, numbers), columns)
    refuse_repeated_ids(records.source, annotations.ids)
    truth = [turn.gt_index for turn in turns]
    if None in truth:
        return annotations.seal()
    annotations.arrays["truth"] = np.array(truth, np.int64)
    return annotations.seal(annotations.arrays["truth"][annotations.id_order()])


def add_dense(annotations: Annotations, records: Records) -> None:
    ids = _round_ids_of(records)
    refuse_repeated_ids(records.source, ids)
    relevance = np.array(records.convert(records.require("gt_relevance", "relevance"), _relevance))
    rows = locate(ids, annotations.ids)
    if (rows < 0).all():
        raise MatchError(f"{records.source} annotates none of these dialogs. Check its split.")
    by_id = np.argsort(ids)
    kept = by_id[rows[by_id] >= 0]
    annotations.arrays |= {"dense_rows": rows[kept], "relevance": relevance[kept]}
    if empty := int((~relevance[kept].any(axis=1)).sum()):
        annotations.notes.append(f"NDCG skips {counted(empty, 'round')} with no relevant option.")
    annotations.digest = digest_of([annotations.digest], ids[kept], relevance[kept])


def read_run(records: Records) -> Run:
    ids = _round_ids_of(records)
    ranks = np.frombuffer(b"".join(records.convert("ranks", _ranks)), np.uint8)
    ranks = ranks.reshape(-1, OPTIONS)
    wrong = (np.sort(ranks, axis=1, kind="stable") != np.arange(1, OPTIONS + 1)).any(axis=1)
    if wrong.any():
        row = int(wrong.argmax())
        hint = "ranks count from 1, not 0" if ranks[row].min() == 0 else "use each rank once"
        raise records.error(row, f"the ranks are no permutation of 1 to {OPTIONS}: {hint}")
    return Run(records.source, "dialog", ids, ranks)


def round_ids(images: Any, numbers: Any) -> Ids:
    return np.array([f"{image}/{n}" for image, n in zip(images, numbers, strict=True)], object)


def submission(ids: Ids, ranks: Ints) -> list[dict[str, Any]]:
    parts = (key.rpartition("/") for key in ids.tolist())
    return [
        {"image_id": json_id(image), "round_id": int(n), "ranks": row}
        for (image, _, n), row in zip(parts, ranks.tolist(), strict=True)
    ]


def _round_ids_of(records: Records) -> Ids:
    numbers = records.numbers("round_id")
    if len(wrong := np.flatnonzero((numbers < 1) | (numbers % 1 != 0))):
        problem = f"round_id is {numbers[wrong[0]]:g}, and rounds count from 1"
        raise records.error(int(wrong[0]), problem)
    return round_ids(records.ids("image_id").tolist(), map(int, numbers.tolist()))


def _ranks(cell: Any) -> bytes:
    ranks = as_list(cell)
    if len(ranks) != OPTIONS:
        raise ValueError(f"expected {OPTIONS} ranks, found {len(ranks)}")
    with suppress(TypeError, ValueError):
        return bytes(ranks)
    with suppress(TypeError, ValueError):
        if all(float(rank).is_integer() for rank in ranks):
            return bytes(int(float(rank)) for rank in ranks)
    raise ValueError(f"the ranks are no permutation of 1 to {OPTIONS}: give ranks, not scores")


def _relevance(cell: Any) -> Floats:
    relevance = np.array(as_list(cell), float)
    if relevance.shape != (OPTIONS,) or not (np.isfinite(relevance) & (relevance >= 0)).all():
        raise ValueError(f"expected {OPTIONS} numbers, none below 0")
    return relevance
