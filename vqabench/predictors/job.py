"""One run under way: what is asked, and the records that have been saved for it."""

import zlib
from pathlib import Path
from typing import Any

from vqabench.core.predictor import Record
from vqabench.errors import FileError
from vqabench.io.columns import json_id
from vqabench.predictors.assignment import Assignment
from vqabench.predictors.output import Output
from vqabench.predictors.selection import image_ids

_CHECKSUM = "picture_crc"
_LABELS = ("image_id", "question", _CHECKSUM)


class Job:
    def __init__(
        self, assignment: Assignment, path: Path | None, *, overwrite: bool, **settings: Any
    ) -> None:
        """`settings` are stored with the run, beside the assignment's own."""
        self.assignment = assignment
        self._row_of = dict(zip(map(str, assignment.ids()), assignment.rows.tolist(), strict=True))
        self._shown = image_ids(assignment.benchmark)
        self._checksums: dict[str, str | None] = {}
        self.output = Output(
            path,
            assignment.description(**settings),
            overwrite=overwrite,
            reuse=assignment.model.is_fixed_by_settings,
            # A photo that was replaced since is asked about again.
            still_holds=lambda record: record.get(_CHECKSUM) == self._checksum(record),
        )

    def labelled(self, record: Record) -> Record:
        """An answer with its image and question, since a table's row numbers may shift."""
        benchmark = self.assignment.benchmark.original or self.assignment.benchmark
        row = self._row_of[str(record["question_id"])]
        labelled = {"question_id": record["question_id"]}
        if images := benchmark.column("image_id"):
            labelled["image_id"] = json_id(images[row])
        if questions := benchmark.column("question"):
            labelled["question"] = questions[row]
        labelled |= record
        if checksum := self._checksum(record):
            labelled[_CHECKSUM] = checksum
        return labelled

    def records(self) -> list[Record]:
        return self.output.in_order(self.assignment.ids())

    def predictions(self, ids: list[Any]) -> list[Record]:
        """The records as the model gave them, without what `labelled` added."""
        return [
            {key: value for key, value in record.items() if key not in _LABELS}
            for record in self.output.in_order(ids)
        ]

    def unanswered(self) -> int:
        return sum(key not in self.output.records for key in self._row_of)

    def _checksum(self, record: Record) -> str | None:
        """Of the picture that the record's item is shown, if there is one."""
        row = self._row_of.get(str(record["question_id"]))
        if row is None or (image := self._shown[row]) not in self.assignment.pictures:
            return None
        if image not in self._checksums:
            try:
                content = self.assignment.pictures[image].read()
            except FileError:
                return None
            self._checksums[image] = f"{zlib.crc32(content):08x}"
        return self._checksums[image]
