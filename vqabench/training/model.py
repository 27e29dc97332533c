"""What the engine asks of a model, and the batch that it hands over."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vqabench.training.examples import Examples
from vqabench.training.layers import Dropout
from vqabench.training.recipes import Recipe
from vqabench.training.vocabulary import Vocabulary
from vqabench.training.vqa_examples import IGNORED, PickedAnswers

# `unit` regions are L2-normalized, and `unit_mean` is one such vector for the whole image.
RegionForm = Literal["raw", "unit", "unit_mean", "with_boxes"]


@dataclass(frozen=True)
class Sizes:
    vocabulary: Vocabulary
    feature_width: int = 0
    region_classes: int = 0


class Batch(dict[str, Tensor]):
    """The examples' arrays, with `features` and `mask` for a model that sees the image."""

    def regions(self, encode: Callable[[Tensor], Tensor] = lambda features: features) -> Tensor:
        """Each item's regions through `encode`, which sees a repeated image only once."""
        encoded = encode(self["features"])
        return encoded[self["image_of"]] if "image_of" in self else encoded


class Model(nn.Module):
    recipes: ClassVar[dict[str, Recipe]]  # the published one first
    examples: ClassVar[type[Examples]]
    # Whether a step has the same shapes and never waits for the host, as a CUDA graph needs.
    replayable: ClassVar[bool] = True
    words: nn.Embedding  # the table that GloVe initializes

    def __init__(self, settings: Any, sizes: Sizes) -> None:
        super().__init__()
        self.settings = settings
        self.drop = Dropout(settings.dropout)

    @classmethod
    def region_form(cls, settings: Any) -> RegionForm | None:
        """None for a model that needs no features."""
        return "raw"

    def load_pretrained(self) -> None:
        """Called once, before a new run's first step."""

    def start_epoch(self, epoch: int, epochs: int) -> bool:
        """Whether the weights after this epoch may be kept as the best."""
        return True

    def forward(self, batch: Batch) -> Tensor:
        """Each unit's loss."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        """Each unit's output, in a shape that does not depend on the batch."""
        raise NotImplementedError

    def attention(self, batch: Batch) -> Tensor | None:
        """Units × output words × regions, for a model that can say where it looked."""
        return None


class Classifier(Model):
    """Picks from a list of answers."""

    examples: ClassVar[type[Examples]] = PickedAnswers

    def logits(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        return self.logits(batch).argmax(dim=1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Over the last axis; 0 where the label is IGNORED."""
    flat = logits.flatten(0, -2).float(), labels.flatten()
    return F.cross_entropy(*flat, ignore_index=IGNORED, reduction="none").view(labels.shape)


def accuracy_targets(logits: Tensor, batch: Batch) -> Tensor:
    zeros = torch.zeros_like(logits, dtype=torch.float32)
    return zeros.scatter_add(1, batch["candidates"], batch["accuracies"])


def sigmoid_cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    """Against each answer's VQA accuracy, summed over the answers."""
    targets = accuracy_targets(logits, batch)
    return F.binary_cross_entropy_with_logits(logits.float(), targets, reduction="none").sum(dim=1)
