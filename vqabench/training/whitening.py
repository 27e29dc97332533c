"""Region features in a form that a model can learn from with few examples.

A backbone's features share a large mean and a few strong directions, which drown what tells one
region from another. Whitening removes the mean and evens out the principal components.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from vqabench.features.store import FeatureStore
from vqabench.io.columns import Ints, ragged_positions
from vqabench.progress import progress

_SAMPLED_REGIONS = 30_000
_CHUNK_REGIONS = 2**13
_POSITION_WIDTH = 16


class Whitening(nn.Module):
    """Each region becomes its leading principal components, followed by where it lies."""

    mean: Tensor
    basis: Tensor

    def __init__(self, feature_width: int, components: int) -> None:
        super().__init__()
        components = min(components, feature_width)
        self.width = components + _POSITION_WIDTH
        self.register_buffer("mean", torch.zeros(feature_width))
        self.register_buffer("basis", torch.zeros(feature_width, components))

    def fit(self, store: FeatureStore, images: Ints) -> None:
        """From the regions of the training images, at these rows of the store."""
        regions = ragged_positions(store.counts, np.unique(images))
        if len(regions) > _SAMPLED_REGIONS:
            regions = np.sort(
                np.random.default_rng(0).choice(regions, _SAMPLED_REGIONS, replace=False)
            )
        sample = torch.from_numpy(store.features[regions]).float()
        self.mean.copy_(mean := sample.mean(dim=0))
        sample -= mean
        variances, directions = torch.linalg.eigh((sample.T @ sample).double() / len(sample))
        components = self.basis.shape[1]
        variances, directions = variances[-components:], directions[:, -components:]
        # The floor keeps directions that hold only rounding error from being blown up.
        variances = variances.clamp_min(0) + 1e-3 * variances.mean() + 1e-12
        # Halfway to full whitening, so that the weakest components stay the quietest.
        scales = variances**-0.25
        self.basis.copy_(directions * scales / (variances * scales**2).mean().sqrt())

    def apply_to(self, store: FeatureStore, images: Ints) -> FeatureStore:
        """A store in memory with the same rows, of which only these images have regions."""
        images = np.unique(images)
        regions = ragged_positions(store.counts, images)
        counts = np.zeros_like(store.counts)
        counts[images] = store.counts[images]
        boxes, sizes = store.boxes[regions], np.repeat(store.sizes, counts, axis=0)
        features = torch.empty(len(regions), self.width, dtype=torch.float16)
        mean, basis = self.mean.cpu(), self.basis.cpu()
        with progress("Whitening regions", len(regions)) as advance:
            for start in range(0, len(regions), _CHUNK_REGIONS):
                part = slice(start, start + _CHUNK_REGIONS)
                components = (torch.from_numpy(store.features[regions[part]]) - mean) @ basis
                places = _positions(torch.tensor(boxes[part]), torch.tensor(sizes[part]))
                features[part] = torch.cat([components, places], dim=1)
                advance(len(places))
        labels = store.labels[regions]
        return replace(store, counts=counts, features=features.numpy(), boxes=boxes, labels=labels)


def _positions(boxes: Tensor, sizes: Tensor) -> Tensor:
    """Four cosines of each edge of a box, or zeros where the image's size is unknown."""
    edges = boxes / sizes.repeat(1, 2).clamp_min(1)
    waves = torch.cos(torch.pi * edges[:, :, None] * torch.arange(1, 5)).flatten(1)
    return 2**0.5 * waves * (sizes > 0).all(dim=1, keepdim=True)
