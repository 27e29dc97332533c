"""Published results, quoted from the data files in published/."""

import tomllib
from pathlib import Path

import msgspec

from vqabench.errors import UsageError
from vqabench.evaluation.result import Result
from vqabench.io.columns import image_key
from vqabench.io.records import column_key
from vqabench.tasks.vqa import VqaResult


class QuotedRow(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    figures: list[float]
    source: str


class Published(msgspec.Struct, forbid_unknown_fields=True):
    title: str
    questions: int
    columns: list[str]
    rows: list[QuotedRow]
    sources: dict[str, str]

    def best_first(self) -> list[QuotedRow]:
        return sorted(self.rows, key=lambda row: -row.figures[0])


def published_tables() -> dict[str, Published]:
    files = sorted((Path(__file__).parent / "published").glob("*.toml"))
    return {f.stem: msgspec.convert(tomllib.loads(f.read_text("utf-8")), Published) for f in files}


def published_for_name(name: str | None) -> Published:
    """`vqa-cp-v2-test`, or `vqa-cp-v2` for short."""
    tables = published_tables()
    for known, table in tables.items():
        if column_key(name) in (column_key(known), column_key(known.rpartition("-")[0])):
            return table
    raise UsageError(f"Give runs to rank, or -b with a published table: {', '.join(tables)}.")


def published_beside(result: Result) -> tuple[Published | None, str]:
    """The table that may stand beside this result, or why there is none."""
    benchmark, tables = result.benchmark, published_tables().values()
    table = next((table for table in tables if table.questions == len(benchmark)), None)
    if table is None or not isinstance(result, VqaResult) or not _has_vqa_v2_ids(result):
        splits = " or ".join(f"{t.title} ({t.questions:,} questions)" for t in tables)
        return None, f"Published results are left out: {benchmark.name} is not the whole {splits}."
    if len(result.rows) < len(benchmark):
        return None, "Published results are left out, since only part of the split is scored."
    if result.settings.metric == "plain" or result.settings.protocol == "exact":
        return None, "Published results are left out, since they use another metric or protocol."
    return table, ""


def _has_vqa_v2_ids(result: Result) -> bool:
    """There, a question's id is its COCO image's id and three more digits."""
    ids, images = result.benchmark.ids, result.benchmark.annotations.columns.get("image_id")
    if images is None or ids.dtype == object:
        return False
    return list(map(str, (ids // 1000).tolist())) == images.map(image_key).tolist()
