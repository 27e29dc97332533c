"""Write questions and their answers as the official VQA files hold them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from vqabench.io.columns import Column, Ints, json_id, ragged_positions
from vqabench.tasks.vqa import VqaBenchmark

_ROWS_AT_A_TIME = 20_000


class _HumanAnswer(msgspec.Struct, gc=False):
    answer: str
    answer_id: int


def write_split(folder: Path, split: str, pool: VqaBenchmark, rows: Ints, seed: int) -> None:
    columns = dict(pool.annotations.columns)
    text = columns.pop("question")
    columns.setdefault("multiple_choice_answer", pool.task.humans.most_common)
    if "" in columns["multiple_choice_answer"].labels:
        columns["multiple_choice_answer"] = pool.task.humans.most_common
    images = {"image_id": columns["image_id"]} if "image_id" in columns else {}
    origin = "synthetic data" if pool.origin.synthetic else "its source benchmarks"
    head = {
        "info": {"description": f"A CP-style split of {origin}, made by vqabench with seed {seed}"},
        "license": {"name": "That of the source benchmarks"},
        "task_type": "Open-Ended",
        "data_type": "cp-style",
        "data_subtype": split,
    }

    def records(part: Ints, own: dict[str, Column], **more: list[Any]) -> list[Any]:
        cells: dict[str, list[Any]] = {"question_id": pool.ids[part].tolist()}
        cells |= {name: column.take(part).tolist() for name, column in own.items()} | more
        if "image_id" in cells:
            cells["image_id"] = list(map(json_id, cells["image_id"]))
        names = {f"field{position}": title for position, title in enumerate(cells)}
        if all(map(str.isidentifier, cells)):
            return list(
                map(msgspec.defstruct("Record", names, rename=names, gc=False), *cells.values())
            )
        return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]

    def annotations(part: Ints) -> list[Any]:
        counts = pool.task.humans.counts[part]
        given = pool.task.humans.answers.raw.take(
            ragged_positions(pool.task.humans.counts, part)
        ).tolist()
        ends = np.cumsum(counts)
        numbers = np.arange(1, len(given) + 1) - np.repeat(ends - counts, counts)
        flat = list(map(_HumanAnswer, given, numbers.tolist()))
        answers = [
            flat[end - n : end] for end, n in zip(ends.tolist(), counts.tolist(), strict=True)
        ]
        return records(part, columns, answers=answers)

    def write(kind: str, make: Callable[[Ints], list[Any]]) -> None:
        with (folder / f"{split}_{kind}.json").open("wb") as file:
            file.write(msgspec.json.encode(head | {kind: []}).removesuffix(b"]}"))
            for start in range(0, len(rows), _ROWS_AT_A_TIME):
                file.write(b"," * bool(start))
                file.write(
                    memoryview(msgspec.json.encode(make(rows[start:][:_ROWS_AT_A_TIME])))[1:-1]
                )
            file.write(b"]}\n")

    write("annotations", annotations)
    write("questions", lambda part: records(part, images | {"question": text}))
