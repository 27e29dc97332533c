"""The public benchmarks that `vqabench data fetch` knows, and their download."""

import hashlib
import shutil
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from vqabench.catalog.registry import BenchmarkFiles
from vqabench.errors import FileError
from vqabench.io.scratch import scratch_folder
from vqabench.io.source import data_members, open_zip, reporting_read_errors
from vqabench.io.storage import cache_home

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


@dataclass(frozen=True)
class Download:
    annotations: Remote
    questions: Remote | None = None
    convert: Callable[[Path, Path], BenchmarkFiles] | None = None

    def fetch(self, folder: Path) -> BenchmarkFiles:
        if self.convert:
            return self.convert(self.annotations.download(), folder)
        annotations = self.annotations.place_in(folder)
        questions = self.questions.place_in(folder) if self.questions else None
        return BenchmarkFiles(annotations, questions)

    def forget(self) -> None:
        """Drop the downloads, so that an error page in their place is never trusted again."""
        for remote in filter(None, (self.annotations, self.questions)):
            for file in _downloads().glob(f"*-{PurePosixPath(remote.url).name}"):
                file.unlink(missing_ok=True)


def _easy_vqa(split: str) -> Download:
    def convert(wheel: Path, folder: Path) -> BenchmarkFiles:
        files = BenchmarkFiles(folder / "questions.jsonl", images=folder / "images")
        (folder / "images").mkdir()
        with open_zip(wheel, wheel) as archive:
            triples = msgspec.json.decode(archive.read(f"easy_vqa/data/{split}/questions.json"))
            # Both splits number their pictures from 0, and one feature store must hold them all.
            for image in {image for _, _, image in triples}:
                picture = archive.read(f"easy_vqa/data/{split}/images/{image}.png")
                (folder / "images" / f"{split}_{image}.png").write_bytes(picture)
        records = [
            {"question_id": f"{split}_q{n}", "image_id": f"{split}_{image}"}
            | {"question": question, "answer": answer}
            for n, (question, answer, image) in enumerate(triples)
        ]
        files.annotations.write_bytes(msgspec.json.Encoder().encode_lines(records))
        return files

    wheel = Remote(
        "https://files.pythonhosted.org/packages/32/e7/"
        "dbdd733ea110ff04c8b0b7ce7d49acce06f1dd18ed304d9f8f9b3f26c1a3/"
        "easy_vqa-1.0-py3-none-any.whl",
        "fcb51b309b78c7b00f97b64cdbcbcf5c105f94da1b39c0796cee5a787c4f650f",
    )
    return Download(wheel, convert=convert)


_VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/v2_"
_VQA_CP = "https://computing.ece.vt.edu/~aish/vqacp/vqacp_v2_"
_OK_VQA = "https://okvqa.allenai.org/static/data/"
_A_OKVQA = "https://prior-datasets.s3.us-east-2.amazonaws.com/aokvqa/aokvqa_v1p0.tar.gz"
_VIZWIZ = "https://vizwiz.cs.colorado.edu/VizWiz_final/vqa_data/Annotations.zip"
_TEXTVQA = "https://dl.fbaipublicfiles.com/textvqa/data/TextVQA_0.5.1_"
_GQA = "https://downloads.cs.stanford.edu/nlp/data/gqa/questions1.2.zip"
_VQA_HASHES = {
    "Annotations_Train": "fb101bcefe91422c543c2bb6d70af11eb3119d0ff745ae283d09acdf66250853",
    "Questions_Train": "05a64b6e2582d06d7585f5429674a9a33851878be1bff9f8668cdcf792df611e",
    "Annotations_Val": "0caae7c8d1dafd852727f5ac046bc1efca9b72026bd6ffa34fc489f3a7b3291e",
    "Questions_Val": "e71f6c5c3e97a51d050f28243e262b28cd0c48d11a6b4632d769d30d3f93222a",
}


def _catalogue() -> dict[str, Download]:
    known = {}
    for split in ("train", "val"):
        parts = (f"{kind}_{split.title()}" for kind in ("Annotations", "Questions"))
        annotations, questions = (Remote(f"{_VQA}{p}_mscoco.zip", _VQA_HASHES[p]) for p in parts)
        known[f"vqa-v2-{split}"] = Download(annotations, questions)
        known[f"ok-vqa-{split}"] = Download(
            Remote(f"{_OK_VQA}mscoco_{split}2014_annotations.json.zip"),
            Remote(f"{_OK_VQA}OpenEnded_mscoco_{split}2014_questions.json.zip"),
        )
        known[f"a-okvqa-{split}"] = Download(Remote(_A_OKVQA, member=f"aokvqa_v1p0_{split}.json"))
        known[f"vizwiz-{split}"] = Download(Remote(_VIZWIZ, member=f"{split}.json"))
        known[f"textvqa-{split}"] = Download(Remote(f"{_TEXTVQA}{split}.json"))
    for split in ("train", "test"):
        known[f"vqa-cp-v2-{split}"] = Download(
            Remote(f"{_VQA_CP}{split}_annotations.json"), Remote(f"{_VQA_CP}{split}_questions.json")
        )
        known[f"easy-vqa-{split}"] = _easy_vqa(split)
    known["gqa-testdev"] = Download(Remote(_GQA, member="testdev_balanced_questions.json"))
    return dict(sorted(known.items()))


DOWNLOADS = _catalogue()
