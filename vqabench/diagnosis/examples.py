"""The examples of an error report, and their photos."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from PIL import Image

from vqabench.errors import FileError
from vqabench.evaluation.result import Result
from vqabench.features.photos import open_photo
from vqabench.io.columns import Column, Ints, Mask, image_key
from vqabench.progress import progress
from vqabench.shapes.drawing import picture_of

_TEXT_CHARACTERS = 300
_PHOTO_SIDE, _PHOTO_BYTES = 256, 8 * 2**20
_TEXT_BYTES = 4 * 2**20


def cut(text: str) -> str:
    return text if len(text) <= _TEXT_CHARACTERS else text[: _TEXT_CHARACTERS - 1] + "…"


class Photos:
    """Thumbnails as data addresses, for as long as their share of the page lasts."""

    def __init__(self, files: dict[str, Path], is_synthetic: bool) -> None:
        self._files, self._is_synthetic = files, is_synthetic
        self.addresses: dict[str, str] = {}
        self._bytes = 0

    def exist_for(self, images: Column) -> Mask:
        keys = map(image_key, images.labels)
        return np.array([self._is_synthetic or key in self._files for key in keys])[images.codes]

    def add(self, image: str) -> None:
        if image in self.addresses or self._bytes > _PHOTO_BYTES:
            return
        photo, content = None, io.BytesIO()
        if path := self._files.get(image_key(image)):
            with suppress(FileError):  # a damaged photo costs only its thumbnail
                photo = open_photo(path)
        elif self._is_synthetic and (scene := picture_of(image)) is not None:
            photo = Image.fromarray(scene)
        if photo:
            photo.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
            kind = "jpeg" if path else "png"
            photo.save(content, kind, quality=70)
            self.addresses[image] = (
                f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
            )
            self._bytes += len(self.addresses[image])


def sample_examples(
    results: Sequence[Result], types: Column, photos: Photos, most: int, seed: int
) -> tuple[list[dict[str, Any]], str]:
    """The examples, and a sentence on how they were drawn."""
    first, benchmark = results[0], results[0].benchmark
    text, images = benchmark.column("question"), benchmark.column("image_id")
    order: Ints = np.argsort(benchmark.ids[first.rows])
    order = order[np.random.default_rng(seed).permutation(len(order))]
    pictured = photos.exist_for(images)[first.rows] if images else np.zeros(len(order), bool)
    order = order[np.argsort(~pictured[order], kind="stable")][:most]

    examples, size = [], 0
    with progress("Collecting examples", len(order)) as advance:
        for item, row in zip(order.tolist(), first.rows[order].tolist(), strict=True):
            humans = [cut(answer) for answer in benchmark.task.humans.of_question(row)]
            example = {
                "id": cut(str(benchmark.ids[row])),
                "image": images[row] if images else "",
                "question": cut(text[row]) if text else "",
                "type": cut(types[row]),
                "answerType": cut(benchmark.task.answer_types[row]),
                "humans": Counter(humans).most_common(),
                "answers": [cut(result.outputs[0].replies[item]) for result in results],
                "scores": [round(float(result.scores[0, item]), 3) for result in results],
            }
            if (size := size + len(htmlsafe_json_dumps(example))) > _TEXT_BYTES:
                break
            examples.append(example)
            if images:
                photos.add(images[row])
            advance(1)
    return examples, _how_sampled(len(examples), len(first.rows), int(pictured.sum()), seed)


def _how_sampled(shown: int, total: int, pictured: int, seed: int) -> str:
    if shown == total:
        return (
            f"All {total:,} questions are here, in random order with those that have a photo first."
        )
    sentence = f"These {shown:,} of the {total:,} questions are a random sample (seed {seed})"
    sentence += ", drawn without regard to any score"
    if 0 < pictured < total:
        sentence += f" and first from the {pictured:,} that have a photo"
    return f"{sentence}. The tables above count all questions."
