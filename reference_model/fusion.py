"""Step 6: how what was seen meets the decoder's state."""

import torch
from torch import Tensor, nn

from vqabench.training.layers import Product

from .settings import Seq2SeqSettings


class Concatenation(nn.Module):
    def forward(self, seen: Tensor, state: Tensor) -> Tensor:
        return torch.cat([seen, state], dim=-1)


class Mutan(nn.Module):
    """z = Σᵣ (Aᵣ x + aᵣ) ∘ (Bᵣ y + bᵣ), with x = tanh(linear(v)) and y = tanh(linear(q))."""

    def __init__(self, width: int, inner: int, outer: int, rank: int) -> None:
        super().__init__()
        self.outer = outer
        self.of_seen, self.of_state = (
            nn.Sequential(nn.Linear(width, inner), nn.Tanh(), nn.Linear(inner, rank * outer))
            for _ in range(2)
        )

    def forward(self, seen: Tensor, state: Tensor) -> Tensor:
        terms: Tensor = self.of_seen(seen) * self.of_state(state)
        return terms.view(len(terms), -1, self.outer).sum(dim=1)


def make_fusion(settings: Seq2SeqSettings) -> tuple[nn.Module, int]:
    """The layer, and the width of its result."""
    if settings.ablation == "G":
        return Concatenation(), 2 * settings.width
    if settings.ablation == "H":
        inner, outer = settings.mutan_widths
        return Mutan(settings.width, inner, outer, settings.mutan_rank), outer
    return Product(shortcuts=settings.shortcuts), settings.width
