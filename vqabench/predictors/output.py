"""A run's file, and the answers that are saved on the way to it.

Until FILE is written, each process appends its answers to a file of its own in `FILE.partial/`.
The first line of such a file is the run's description, and each later line is a record.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from vqabench.core.predictor import Record
from vqabench.errors import FileError, UsageError, shorten
from vqabench.io.source import reporting_read_errors
from vqabench.io.storage import reporting_write_errors, write_file
from vqabench.layouts.own import DESCRIPTION_KEY, RunDescription, read_description

ENDINGS = (".jsonl", ".json")
_SETTING_NAMES = {
    "images": "folder of pictures",
    "new_tokens": "--new-tokens",
    "processor": "--processor",
    "questions": "set of questions (-b, --limit, --seed or --subset)",
    "request": "--request",
}


class Output:
    """Without a path, the records are only kept in memory."""

    def __init__(
        self,
        path: Path | None,
        description: RunDescription,
        *,
        overwrite: bool,
        reuse: bool,
        still_holds: Callable[[Record], bool] = lambda _: True,
    ) -> None:
        """Take up the saved records that `still_holds` accepts.

        Those of a finished file count only with `reuse`, which says that the model is the same.
        """
        self.path, self.overwrite = path, overwrite
        # Through JSON, so that it compares equal to one that is read back.
        self.description = read_description("", msgspec.json.decode(_encode(description)))
        self.records: dict[str, Record] = {}
        self._journal: Path | None = None
        self._must_equal: dict[str, Record] = {}
        if path is None:
            return
        if path.suffix.lower() not in ENDINGS or path.is_dir():
            raise UsageError(
                f"{path} must be a file that ends in {' or '.join(ENDINGS)}, which can hold the "
                "run's settings."
            )
        self._folder = path.with_name(f"{path.name}.partial")
        saved: list[Record] = []
        if path.exists() and path.stat().st_size and not overwrite:
            if reuse:
                saved += self._finished_records(path).values()
            else:
                self._must_equal = self._finished_records(path)
        if overwrite and not reuse:  # the model may have changed since it was interrupted
            self._remove_journals()
        for journal in sorted(self._folder.glob("*.part")):
            saved += self._read_journal(journal)
        for record in filter(still_holds, saved):
            self.records.setdefault(str(record["question_id"]), record)

    def _finished_records(self, path: Path) -> dict[str, Record]:
        with reporting_read_errors(path):
            content = path.read_bytes()
        try:
            if path.suffix.lower() == ".jsonl":
                records = msgspec.json.Decoder(Record).decode_lines(content)
            else:
                records = msgspec.json.decode(content, type=list[Record])
            stored = records[0].pop(DESCRIPTION_KEY)
            by_id = {str(record["question_id"]): record for record in records}
        except (msgspec.DecodeError, ValueError, LookupError):
            raise FileError(
                f"{path} exists. Write to another file, or replace it with --overwrite."
            ) from None
        self._refuse_other_run(path, read_description(str(path), stored))
        return by_id

    def _read_journal(self, journal: Path) -> list[Record]:
        with suppress(FileNotFoundError), journal.open("rb") as file:  # a peer may remove it
            lines = filter(None, map(_whole_line, file))
            if (stored := next(lines, None)) is None:
                return []
            earlier = read_description(str(journal), stored)
            if self.overwrite and earlier.settings != self.description.settings:
                journal.unlink()
                return []
            self._refuse_other_run(self._folder, earlier)
            return list(lines)
        return []

    def _refuse_other_run(self, place: Path, earlier: RunDescription) -> None:
        now = self.description.settings
        for name in now | earlier.settings:
            if (was := earlier.settings.get(name)) != now.get(name):
                values = f": {shorten(was, 100)}, and now {shorten(now.get(name), 100)}"
                raise FileError(
                    f"{place} holds a run with another {_SETTING_NAMES.get(name, name)}"
                    f"{'' if name == 'questions' else values}. Repeat that run's command to "
                    "continue it, choose another --out, or replace it with --overwrite."
                )

    def add(self, record: Record) -> None:
        """Once this returns, the answer outlives the process."""
        self.records[str(record["question_id"])] = record
        if self.path is None:
            return
        lines = _encode(record) + b"\n"
        with reporting_write_errors(self._folder):
            if self._journal is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._journal = self._folder / f"{os.urandom(6).hex()}.part"
                lines = _encode(self.description) + b"\n" + lines
            with self._journal.open("ab") as file:
                file.write(lines)

    def in_order(self, ids: list[Any]) -> list[Record]:
        return [self.records[key] for key in map(str, ids) if key in self.records]

    def write(self, records: list[Record]) -> None:
        if self.path is None or not records:
            return
        if any(self.records.get(key) != old for key, old in self._must_equal.items()):
            self._remove_journals()  # by the next try, the model may have changed again
            raise FileError(
                f"{self.path} holds other answers than the model gives now. Write to another "
                "file, or replace it with --overwrite."
            )
        described = [records[0] | {DESCRIPTION_KEY: self.description}, *records[1:]]
        if self.path.suffix.lower() == ".jsonl":
            write_file(self.path, b"".join(_encode(record) + b"\n" for record in described))
        else:
            write_file(self.path, _encode(described))
        self._remove_journals()

    def _remove_journals(self) -> None:
        for journal in self._folder.glob("*.part"):
            journal.unlink(missing_ok=True)
        with suppress(OSError):
            self._folder.rmdir()


def _whole_line(line: bytes) -> Record | None:
    """A process that was killed may have left half a line."""
    try:
        return msgspec.json.decode(line, type=Record)
    except (msgspec.DecodeError, ValueError):
        return None


def _encode(value: Any) -> bytes:
    """numpy's and torch's numbers are written as plain ones."""

    def plain(other: Any) -> Any:
        if not hasattr(other, "tolist"):
            raise UsageError(f"Cannot write {shorten(other)} to a JSON file.")
        return other.tolist()

    return msgspec.json.encode(value, enc_hook=plain)
