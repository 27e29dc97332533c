"""UpDn with a question-only adversary and an entropy gap (Ramakrishnan et al., 2018)."""

from typing import ClassVar

import msgspec
from torch import Tensor, nn
from torch.func import functional_call

from vqabench.training.model import Batch, Sizes, accuracy_targets, sigmoid_cross_entropy
from vqabench.training.recipes import SMALL, Amount, Count, Recipe, Training, quick_training

from .updn import SMALL_SETTINGS, UpDn, UpDnSettings


class AdversarySettings(UpDnSettings, frozen=True, kw_only=True):
    adversary_width: Count = 256
    reversal: Amount = 0.005  # λ_Q
    entropy_gap: Amount = 0.05  # λ_H


def reverse_gradient(values: Tensor, scale: float) -> Tensor:
    """The same values, whose gradient is multiplied by -scale."""
    return values.detach() - scale * (values - values.detach())


def entropy(logits: Tensor) -> Tensor:
    log_p = logits.float().log_softmax(dim=1)
    return -(log_p.exp() * log_p).sum(dim=1)


class AdversarialUpDn(UpDn):
    recipes: ClassVar = {
        "published": Recipe(Training(batch=150), AdversarySettings()),
        SMALL: Recipe(
            quick_training(), AdversarySettings(**msgspec.structs.asdict(SMALL_SETTINGS))
        ),
    }

    def __init__(self, settings: AdversarySettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.adversary = nn.Sequential(
            nn.Linear(settings.width, settings.adversary_width),
            nn.ReLU(),
            nn.Linear(settings.adversary_width, len(sizes.vocabulary.answers)),
        )

    def forward(self, batch: Batch) -> Tensor:
        question = self.encode_question(batch)
        logits = self.answer(question, batch)
        blind = self.adversary(reverse_gradient(question, self.settings.reversal))
        guessing = -(accuracy_targets(blind, batch) * blind.float().log_softmax(dim=1)).sum(dim=1)
        # The gap trains the encoder and the full model. The adversary only learns to answer.
        frozen = {name: weight.detach() for name, weight in self.adversary.named_parameters()}
        gap = entropy(functional_call(self.adversary, frozen, (question,))) - entropy(logits)
        loss: Tensor = (
            sigmoid_cross_entropy(logits, batch) + guessing - self.settings.entropy_gap * gap
        )
        return loss
