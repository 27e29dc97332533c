"""A folder of Parquet shards, as Hugging Face stores a split."""

import re
from pathlib import Path

from vqabench.errors import FileError, a_few
from vqabench.io.source import reporting_read_errors

_NUMBERED = re.compile(r"(?P<split>.*?)-?(?P<number>[0-9]+)-of-(?P<total>[0-9]+)")


def parquet_shards(folder: Path) -> list[Path]:
    """The shards in order. They must be of one split, and all there if their names count them."""
    with reporting_read_errors(folder):
        found = list(folder.glob("[!._]*.parquet")) or list(folder.glob("data/[!._]*.parquet"))
    if not found:
        raise FileError(f"{folder} is a folder that holds no Parquet files. Name a file in it.")
    shards = sorted(found, key=_natural_order)
    names = [_NUMBERED.match(shard.name) for shard in shards]
    splits = {
        name["split"] if name else re.sub(r"[\W_]*[0-9].*", "", shard.stem)
        for name, shard in zip(names, shards, strict=True)
    }
    if len(splits) > 1:
        raise FileError(
            f"{folder} holds the Parquet files of several splits ({a_few(sorted(splits), 10)}). "
            "Name one file, or put one split's shards in a folder of their own."
        )
    if other_totals := {int(name["total"]) for name in names if name} - {len(shards)}:
        raise FileError(
            f"{folder} holds {len(shards)} Parquet files, and their names say that there are "
            f"{max(other_totals)}. Fetch them all, once each."
        )
    return shards


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
