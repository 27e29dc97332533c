"""The items that two splits share. Training and the priors analysis both leave them out."""

import numpy as np

from vqabench.answers.normalize import split_question
from vqabench.core.benchmark import Benchmark
from vqabench.io.columns import Ints, Mask, image_key, locate
from vqabench.priors.distributions import pair_codes


def also_in(benchmark: Benchmark, other: Benchmark, among: Mask) -> Mask:
    """The items that `other` has too: on the same image, with the same id or the same words."""
    twins = locate(benchmark.ids, other.ids)
    same_id: Mask = (twins >= 0) & among[twins]
    own_images, images = (side.column("image_id") for side in (benchmark, other))
    own_image: Ints = np.zeros(len(benchmark), np.int64)
    image: Ints = np.zeros(len(other), np.int64)
    if own_images is not None and images is not None:
        images = images.map(image_key)
        own_image, image = own_images.map(image_key).codes_in(images.labels), images.codes
    same_id &= own_image == image[twins]
    if not (same_id.any() or (own_images and images and (own_image >= 0).any())):
        return same_id
    own_text, text = (side.column("question") for side in (benchmark, other))
    if own_text is None or text is None:
        return same_id
    text = text.map(_words)
    own_words = own_text.map(_words).codes_in(text.labels)
    if own_images is None or images is None:  # ids may restart in each split
        return np.asarray(same_id & (own_words == text.codes[twins]))
    pairs = pair_codes(image, text.codes)[among]
    same_words: Mask = (own_words >= 0) & np.isin(pair_codes(own_image, own_words), pairs)
    return same_words if benchmark.task.ids_may_be_rows else same_words | same_id


def _words(text: str) -> str:
    return " ".join(split_question(text))
