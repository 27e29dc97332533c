"""easy-VQA comes as a Python wheel, which holds its questions and pictures."""

from functools import partial
from pathlib import Path

import msgspec

from vqabench.catalog.registry import BenchmarkFiles
from vqabench.io.source import open_zip


def _unpack(split: str, wheel: Path, folder: Path) -> BenchmarkFiles:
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


unpack_train, unpack_test = partial(_unpack, "train"), partial(_unpack, "test")
