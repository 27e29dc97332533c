"""What a RUN argument names: a file, a run folder, or a folder of seeds."""

from dataclasses import dataclass
from pathlib import Path

from vqabench.catalog.run_info import (
    PREDICTIONS,
    BenchmarkRecord,
    RunInfo,
    has_run_info,
    is_part_of_a_run,
    read_run_info,
    refuse_mixed_seeds,
)
from vqabench.errors import FileError, a_few
from vqabench.io.storage import PathLike

_PACKING_SUFFIXES = (".gz", ".zip")
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True)
class RunFiles:
    name: str
    seeds: list[Path]

    def recorded_benchmarks(self) -> list[BenchmarkRecord]:
        return [info.benchmark for info in _infos_of(self.seeds) if info.benchmark]


def _infos_of(seeds: list[Path]) -> list[RunInfo]:
    return [read_run_info(seed.resolve().parent) for seed in filter(is_part_of_a_run, seeds)]


def find_run(argument: PathLike) -> RunFiles:
    path, name = Path(argument), ""
    if isinstance(argument, str) and "=" in argument and not _exists(path):
        # Names and paths may both hold "=", so cut where the rest is a path.
        cuts = [cut for cut, character in enumerate(argument) if character == "=" and cut]
        cut = next((cut for cut in cuts if _exists(Path(argument[cut + 1 :]))), None)
        if cut is not None:
            name, path = argument[:cut], Path(argument[cut + 1 :]).expanduser()
    if not path.is_dir():
        return RunFiles(name or _name_of(path), [path])
    name = name or path.resolve().name
    if _is_run_folder(path):
        return RunFiles(name, [_predictions_in(path)])
    entries = sorted(path.glob("[!.~]*"))
    seeds = [_predictions_in(entry) for entry in entries if _is_run_folder(entry)]
    seeds += [e for e in entries if e.is_file() and _unpacked(e).suffix.lower() in _DATA_SUFFIXES]
    if not seeds:
        raise FileError(f"{path} holds no prediction files and no run folders.")
    if len(models := sorted({info.model for info in _infos_of(seeds)})) > 1:
        raise FileError(
            f"{path} holds runs of different models ({a_few(models)}), so it is no folder of "
            f"seeds. To take each as its own run, give {path}/*"
        )
    refuse_mixed_seeds(seed.parent for seed in seeds if is_part_of_a_run(seed))
    return RunFiles(name, seeds)


def _exists(path: Path) -> bool:
    try:
        return path != Path() and path.expanduser().exists()
    except (OSError, RuntimeError):
        return False


def _is_run_folder(path: Path) -> bool:
    return path.is_dir() and ((path / PREDICTIONS).is_file() or has_run_info(path))


def _predictions_in(folder: Path) -> Path:
    if not (folder / PREDICTIONS).is_file():
        raise FileError(f"{folder} has no {PREDICTIONS} yet. Finish its training with --resume.")
    return folder / PREDICTIONS


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _PACKING_SUFFIXES else path


def _name_of(file: Path) -> str:
    return file.resolve().parent.name if file.name == PREDICTIONS else _unpacked(file).stem
