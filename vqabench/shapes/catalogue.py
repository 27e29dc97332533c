"""The names of the built-in benchmarks. Each is made in a public layout and read like a file."""

from typing import Any

import msgspec

from vqabench.core.annotations import Annotations
from vqabench.core.run import Run
from vqabench.io.reading import parse_records
from vqabench.io.records import Records
from vqabench.layouts import recognition as layouts
from vqabench.tasks import dialog as dialog_files

BUILT_IN = {
    **{f"shapes-{split}": "vqa" for split in ("train", "val", "test")},
    **{
        f"shapes-{task}-{split}": task
        for task in ("dialog", "vcr", "refexp")
        for split in ("train", "val")
    },
}


def _content(name: str) -> Any:
    from vqabench.shapes import descriptions, dialogs, questions

    makers = {
        "vqa": questions.vqa_records,
        "dialog": dialogs.dialog_file,
        "vcr": descriptions.vcr_records,
        "refexp": descriptions.refexp_records,
    }
    return makers[BUILT_IN[name]](name.rpartition("-")[2])


def records(name: str) -> Records:
    return parse_records(name, msgspec.json.encode(_content(name)))


def annotations(name: str) -> Annotations:
    made = layouts.read_annotations(records(name))
    if name == "shapes-dialog-val":
        from vqabench.shapes.dialogs import dense_records

        dialog_files.add_dense(made, Records.from_rows(name, dense_records(_content(name))))
    return made


def names_for(run: Run) -> list[str]:
    """The built-in benchmarks that a run may be for, told from its first id without making any."""
    from vqabench.shapes.scenes import FIRST_IMAGE_IDS

    key = str(run.keys[0])
    splits = [split for split, first in FIRST_IMAGE_IDS.items() if key[:5] == str(first)[:5]]
    suffixes = tuple(splits) if len(key) > 10 else ()
    return [name for name, task in BUILT_IN.items() if task == run.task and name.endswith(suffixes)]
