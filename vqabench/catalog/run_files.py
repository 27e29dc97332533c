"""What a RUN argument names: a file, a run folder, or a folder of seeds."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from vqabench.errors import FileError, a_few
from vqabench.io.json_files import decode
from vqabench.io.source import read_content
from vqabench.io.storage import PathLike, write_file

FORMAT_VERSION = 1
PREDICTIONS = "predictions.json"
RUN_INFO = "run.json"
RECIPE = "recipe.toml"
VOCABULARY = "vocabulary.json"
WEIGHTS = "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.jsonl"
CURVE = "learning_curve.png"
_RUN_FILES = (PREDICTIONS, RUN_INFO, RECIPE, VOCABULARY, WEIGHTS, CHECKPOINT, METRICS, CURVE)
_PACKING_SUFFIXES = (".gz", ".zip")
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")


class BenchmarkRecord(msgspec.Struct, omit_defaults=True):
    """How to find a benchmark again, and the digest that shows it to be the same one."""

    location: str
    digest: str
    questions: str | None = None
    dense: str | None = None
    box_format: str | None = None


class RunInfo(msgspec.Struct):
    format_version: int
    model: str = ""
    seed: int = 0
    train: BenchmarkRecord | None = None
    benchmark: BenchmarkRecord | None = None
    features: str | None = None
    feature_source: str | None = None
    feature_width: int = 0
    task: str = "vqa"
    missing: str = "error"
    init: str | None = None
    inputs: str | None = None  # a digest of the question text and the features


def read_run_info(folder: Path) -> RunInfo:
    path = folder / RUN_INFO
    if not path.is_file():
        raise FileError(f"{folder} is not a run folder: it has no {RUN_INFO}.")
    info: RunInfo = decode(str(path), read_content(path), RunInfo)
    if info.format_version > FORMAT_VERSION:
        raise FileError(f"{folder} was written by a newer vqabench. Upgrade to use it.")
    return info


def write_run_info(folder: Path, info: RunInfo) -> None:
    write_file(folder / RUN_INFO, msgspec.json.format(msgspec.json.encode(info)) + b"\n")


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
    return RunFiles(name, seeds)


def has_run_info(folder: Path) -> bool:
    """Users also call their own prediction files run.json."""
    if not (folder / RUN_INFO).is_file():
        return False
    with (folder / RUN_INFO).open("rb") as file:
        return b'"format_version"' in file.read(2**14)


def is_part_of_a_run(path: Path) -> bool:
    path = path.resolve()
    return path.name in _RUN_FILES and has_run_info(path.parent)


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
