"""VCR annotations and its CSV of probabilities."""

from typing import Any

import numpy as np

from vqabench.core.annotations import Annotations, refuse_repeated_ids, slice_columns
from vqabench.core.run import Run
from vqabench.io.columns import Column, Ints
from vqabench.io.list_cells import as_list
from vqabench.io.records import Records

CHOICES = 4
PROBABILITY_COLUMNS = [
    *(f"answer_{i}" for i in range(CHOICES)),
    *(f"rationale_conditioned_on_a{i}_{j}" for i in range(CHOICES) for j in range(CHOICES)),
]
_LABELS = ("answer_label", "rationale_label")


def read_annotations(records: Records) -> Annotations:
    """A test split has no `truth` array."""
    columns = slice_columns(records, {"annot_id", "question", *_LABELS})
    annotations = Annotations("vcr", records.ids("annot_id"), columns)
    refuse_repeated_ids(records.source, annotations.ids)
    objects = records.convert("objects", as_list) if "objects" in records else [[]] * records.length

    def words_of(name: str, several: bool) -> Column:
        names = iter(objects)
        cells = records.convert(name, lambda cell: _sentences(cell, next(names), several))
        return Column.of(sentence for cell in cells for sentence in cell)

    if "question" in records:
        columns["question"] = words_of("question", several=False)
    for name in filter(records.__contains__, ("answer_choices", "rationale_choices")):
        annotations.texts[name] = words_of(name, several=True)
    if not records.find(*_LABELS):
        return annotations.seal()
    truth = np.array([records.convert(name, _choice) for name in _LABELS], np.int64).T
    annotations.arrays["truth"] = truth
    return annotations.seal(truth[annotations.id_order()])


def read_run(records: Records) -> Run:
    """Each row is the chosen answer, then the chosen rationale given each answer."""
    probabilities = np.stack([records.numbers(name) for name in PROBABILITY_COLUMNS], axis=1)
    choices: Ints = probabilities.reshape(-1, 1 + CHOICES, CHOICES).argmax(axis=2)
    return Run(records.source, "vcr", records.ids("annot_id"), choices)


def _choice(cell: Any) -> int:
    if float(cell) not in range(CHOICES):
        raise ValueError(f"expected 0 to {CHOICES - 1}, found {cell}")
    return int(float(cell))


def _sentences(cell: Any, objects: list[Any], several: bool) -> list[str]:
    sentences = as_list(cell) if several else [cell]
    if several and len(sentences) != CHOICES:
        raise ValueError(f"expected {CHOICES} choices, found {len(sentences)}")

    def word(token: Any) -> str:
        if not isinstance(token, list):
            return str(token)
        names = (objects[n] if 0 <= n < len(objects) else "object" for n in token)
        return " and ".join(f"{name} {n}" for name, n in zip(names, token, strict=True))

    return [s if isinstance(s, str) else " ".join(map(word, s)) for s in sentences]
