"""Registered benchmarks: a folder each, with a manifest and copies of the user's files."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

import msgspec

from vqabench.errors import FileError, UsageError, shorten
from vqabench.io.json_files import decode
from vqabench.io.source import read_content
from vqabench.io.storage import atomic_folder, data_home, remove_folder

FORMAT_VERSION = 1
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}")
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class BenchmarkFiles:
    annotations: Path
    questions: Path | None = None
    dense: Path | None = None
    instances: Path | None = None
    images: Path | None = None

    def by_role(self) -> dict[str, Path]:
        paths = {field.name: getattr(self, field.name) for field in fields(self)}
        return {role: path for role, path in paths.items() if path is not None}


class Manifest(msgspec.Struct):
    format_version: int
    files: dict[str, str] = {}
    task: str = "vqa"
    items: int = 0
    box_format: str | None = None


def folder_of(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{shorten(name)} is no name for a benchmark: use letters, digits, . _ + -"
        )
    return data_home() / "benchmarks" / name


def is_registered(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and name in registered_names()


def registered_names() -> list[str]:
    manifests = (data_home() / "benchmarks").glob(f"[!.]*/{_MANIFEST}")
    return sorted(manifest.parent.name for manifest in manifests)


def manifest_of(name: str) -> Manifest:
    path = folder_of(name) / _MANIFEST
    manifest: Manifest = decode(str(path), read_content(path), Manifest)
    if manifest.format_version > FORMAT_VERSION:
        raise FileError(f"{name} was registered by a newer vqabench. Upgrade to use it.")
    roles = {field.name for field in fields(BenchmarkFiles)}
    if "annotations" not in manifest.files or not roles.issuperset(manifest.files):
        raise FileError(f"{path} is damaged. Remove {name} and add it again.")
    return manifest


def files_of(name: str) -> BenchmarkFiles:
    stored = manifest_of(name).files
    return BenchmarkFiles(**{role: folder_of(name) / file for role, file in stored.items()})


def refuse_taken(name: str) -> None:
    if folder_of(name).exists():
        raise UsageError(
            f"{name} is registered already. To replace it: vqabench data remove {name}"
        )


def register(name: str, files: BenchmarkFiles, manifest: Manifest) -> None:
    refuse_taken(name)
    with atomic_folder(folder_of(name)) as folder:
        for role, path in files.by_role().items():
            manifest.files[role] = f"{role}/{path.name}" if path.is_file() else role
            copy: Callable[[Path, Path], object] = (
                shutil.copyfile if path.is_file() else shutil.copytree
            )
            (folder / manifest.files[role]).parent.mkdir(exist_ok=True)
            copy(path, folder / manifest.files[role])
        (folder / _MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))


def unregister(name: str) -> None:
    folder = folder_of(name)
    if not folder.is_dir():
        raise UsageError(f"{name} is not a registered benchmark. See: vqabench data list")
    remove_folder(folder)


def questions_beside(annotations: Path) -> Path | None:
    """The questions file that is named like these annotations, or as the official one is."""
    name = annotations.name
    renamed = name
    for word in ("annotations", "Annotations", "ANNOTATIONS"):
        question_word = "questions" if word.islower() else "Questions"
        renamed = renamed.replace(word, question_word.upper() if word.isupper() else question_word)
    if renamed == name:
        return None
    for candidate in (renamed, renamed.replace("mscoco_", "OpenEnded_mscoco_", 1)):
        bare = candidate.removesuffix(".gz").removesuffix(".zip")
        for spelling in (candidate, bare, f"{bare}.gz", f"{bare}.zip"):
            if annotations.with_name(spelling).is_file():
                return annotations.with_name(spelling)
    return None
