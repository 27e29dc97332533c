"""One module for each tool's way of writing predictions."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from vqabench.core.layout import Layout
from vqabench.core.run import Run
from vqabench.errors import FileError, UsageError
from vqabench.io.records import Records
from vqabench.plugins import Plugins

# The first that recognizes a file reads it. Installed layouts come next, and `generic` last.
LAYOUTS = Plugins(
    "layout",
    {
        "vqabench": "vqabench.layouts.own:Own",
        "official": "vqabench.layouts.official:Official",
        "mapping": "vqabench.layouts.official:IdToAnswer",
        "vizwiz": "vqabench.layouts.vizwiz:VizWiz",
        "gqa": "vqabench.layouts.gqa:Gqa",
        "a-okvqa": "vqabench.layouts.a_okvqa:AOkVqa",
        "llava": "vqabench.layouts.llava:Llava",
        "lmms-eval": "vqabench.layouts.lmms_eval:LmmsEval",
        "vlmevalkit": "vqabench.layouts.vlmevalkit:VlmEvalKit",
        "r1": "vqabench.layouts.r1:R1",
        "visdial": "vqabench.layouts.visdial:VisDial",
        "vcr": "vqabench.layouts.vcr:VcrTable",
        "mattnet": "vqabench.layouts.boxes:MAttNet",
        "boxes": "vqabench.layouts.boxes:OwnBoxes",
        "generic": "vqabench.layouts.generic:Generic",
    },
)
GENERIC = "generic"
# Where JSON wraps several lists of records, these keys say which is the run, or the benchmark.
RUN_WRAPPERS = (
    "predictions",
    "preds",
    "results",
    "outputs",
    "logs",
    "samples",
    "data",
    "annotations",
)
BENCHMARK_WRAPPERS = ("annotations", "data", "questions")


def layout_named(name: str) -> Layout:
    kind = LAYOUTS.load(name)
    if not (isinstance(kind, type) and issubclass(kind, Layout)):
        raise UsageError(f"{name} is not a layout. Make it a subclass of vqabench.Layout.")
    return kind()


def read_run(records: Records, layout: str | None = None, column: str | None = None) -> Run:
    """`layout` and `column` are the user's word, where the file alone does not settle them."""
    name = layout or _recognized(records)
    reader = layout_named(name)
    if layout and not reader.recognizes(records):
        raise FileError(
            f"{records.source} is not in the layout {name}. It has: {records.listing()}."
        )
    run = reader.read_column(records, column) if column else reader.read(records)
    return replace(run, layout=name)


def is_byproduct(file: Path) -> bool:
    return any(layout_named(name).is_byproduct(file) for name in LAYOUTS.names())


def _recognized(records: Records) -> str:
    def first_of(names: Iterable[str]) -> str | None:
        others = (name for name in names if name != GENERIC)
        return next((name for name in others if layout_named(name).recognizes(records)), None)

    return first_of(LAYOUTS.built_in) or first_of(LAYOUTS.installed()) or GENERIC
