"""The public benchmarks that `vqabench data fetch` knows, and their download."""

import hashlib
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vqabench.catalog import declarations
from vqabench.catalog.registry import BenchmarkFiles
from vqabench.core.declaration import Address, Split
from vqabench.errors import FileError
from vqabench.io.scratch import scratch_folder
from vqabench.io.source import data_members, open_zip, reporting_read_errors
from vqabench.io.storage import cache_home
from vqabench.plugins import import_object

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Remote:
    url: str
    sha256: str | None = None
    member: str | None = None

    def download(self) -> Path:
        """The file in the download cache, where it comes only once it is whole."""
        import pooch

        pooch.get_logger().setLevel("ERROR")
        address = hashlib.sha256(f"{self.url} {self.sha256}".encode()).hexdigest()[:16]
        target = _downloads() / f"{address}-{PurePosixPath(self.url).name}"
        if target.is_file():
            return target
        downloader = pooch.HTTPDownloader(
            progressbar=True, chunk_size=2**20, timeout=_TIMEOUT_SECONDS
        )
        try:
            with scratch_folder(_downloads()) as folder:
                whole = pooch.retrieve(self.url, self.sha256, path=folder, downloader=downloader)
                return Path(whole).replace(target)
        except ValueError as error:
            raise FileError(f"{self.url} does not have its known SHA-256.") from error
        except OSError as error:
            reason = error.strerror or type(error).__name__
            if (response := getattr(error, "response", None)) is not None:
                reason = f"HTTP {response.status_code}"
            raise FileError(f"Cannot download {self.url} ({reason}).") from error

    def place_in(self, folder: Path) -> Path:
        archive = self.download()
        target = folder / PurePosixPath(self.member or self.url).name
        if self.member is None:
            return Path(shutil.copyfile(archive, target))
        with reporting_read_errors(self.url, tarfile.TarError, StopIteration):
            if self.url.endswith(".zip"):
                with open_zip(self.url, archive) as zipped, target.open("wb") as file:
                    member = next(n for n in data_members(zipped) if n.endswith(self.member))
                    shutil.copyfileobj(zipped.open(member), file)
                return target
            with tarfile.open(archive) as packed, target.open("wb") as file:
                found = (m for m in packed if PurePosixPath(m.name).name == self.member)
                shutil.copyfileobj(next(filter(None, map(packed.extractfile, found))), file)
        return target


def _downloads() -> Path:
    return cache_home() / "downloads"


def known_splits() -> dict[str, Split]:
    known = [*declarations.built_in(), *declarations.installed()]
    splits = {f"{each.name}-{key}": own for each in known for key, own in each.downloads.items()}
    return dict(sorted(splits.items()))


def splits_named(name: str) -> dict[str, Split]:
    """One split, such as vqa-v2-val, or all of a benchmark, as vqa-v2."""
    return {k: own for k, own in known_splits().items() if name in (k, k.rpartition("-")[0])}


def _remote(address: Address) -> Remote:
    return Remote(address.url, address.sha256, address.member)


def fetch(split: Split, folder: Path) -> BenchmarkFiles:
    if split.convert:
        files: BenchmarkFiles = import_object(split.convert)(
            _remote(split.annotations).download(), folder
        )
        return files
    annotations = _remote(split.annotations).place_in(folder)
    questions = _remote(split.questions).place_in(folder) if split.questions else None
    return BenchmarkFiles(annotations, questions)


def forget(split: Split) -> None:
    """Drop the downloads, so that an error page in their place is never trusted again."""
    for address in filter(None, (split.annotations, split.questions)):
        for file in _downloads().glob(f"*-{PurePosixPath(address.url).name}"):
            file.unlink(missing_ok=True)
