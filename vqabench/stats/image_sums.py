"""Statistics summed over each image's items. Most images are alike, so each kind is held once."""

from dataclasses import dataclass

import numpy as np

from vqabench.io.columns import Floats, Ints

_HASH_BASE = 1_000_003


@dataclass(frozen=True)
class ImageSums:
    """The order of the kinds follows from their sums alone, so that of the images can't matter."""

    kinds: Floats  # distinct rows of whole numbers
    sizes: Ints  # how many images are of each kind
    kind_of_image: Ints

    @classmethod
    def of_rows(cls, rows: Floats) -> "ImageSums":
        """From a row for each image."""
        examples, kinds, sizes = _distinct(rows.astype(np.int64) @ _hash_weights(rows.shape[1]))
        return cls(rows[examples], sizes, kinds)

    @classmethod
    def of_entries(
        cls, images: Ints, columns: Ints, amounts: Floats, shape: tuple[int, int]
    ) -> "ImageSums":
        """From the amounts that are not zero, without ever making the table of `shape`."""
        count, width = shape
        hashes = np.zeros(count, np.int64)
        np.add.at(hashes, images, amounts.astype(np.int64) * _hash_weights(width)[columns])
        examples, kinds, sizes = _distinct(hashes)
        kept = (examples[kinds] == np.arange(count))[images]
        cells = kinds[images[kept]] * width + columns[kept]
        sums = np.bincount(cells, amounts[kept], minlength=len(sizes) * width)
        return cls(np.asarray(sums, float).reshape(len(sizes), width), sizes, kinds)

    def beside(self, other: "ImageSums") -> "ImageSums":
        """The columns of both, for the same images."""
        examples, kinds, sizes = _distinct(
            self.kind_of_image * len(other.sizes) + other.kind_of_image
        )
        rows = [side.kinds[side.kind_of_image[examples]] for side in (self, other)]
        return ImageSums(np.hstack(rows), sizes, kinds)


def _hash_weights(width: int) -> Ints:
    """Sorting a 64-bit hash of each row is many times faster than sorting the rows."""
    powers = [pow(_HASH_BASE, power, 2**64) for power in reversed(range(width))]
    return np.array(powers, np.uint64).view(np.int64)


def _distinct(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """A place of each distinct key, the number of each key among those, and their counts."""
    _, kinds, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    examples = np.empty(len(sizes), np.intp)
    examples[kinds] = np.arange(len(keys))
    return examples, kinds, sizes
