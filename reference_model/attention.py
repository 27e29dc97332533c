"""Step 5: where the decoder looks."""

import torch
from torch import Tensor, nn

from vqabench.training.layers import RealPositions


class DotProductScores(nn.Module):
    """hₜ V₁ᵀ / √d, computed as (hₜ W₁) Vᵀ so that V₁ is never built."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.keys = nn.Linear(width, width, bias=False)

    def forward(self, states: Tensor, steps: RealPositions, regions: Tensor) -> Tensor:
        queries = states @ self.keys.weight * states.shape[-1] ** -0.5
        return steps.spread(queries) @ regions.mT


class GatedScores(nn.Module):
    """Ablation E: a gated tanh layer over [region; query], then a linear score."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_region = nn.Linear(width, 2 * width, bias=False)
        self.of_query = nn.Linear(width, 2 * width)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, steps: RealPositions, regions: Tensor) -> Tensor:
        items = torch.arange(len(regions), device=regions.device)[:, None].expand_as(steps.mask)
        own_regions = self.of_region(regions).index_select(0, steps.pick(items))
        value, gate = (own_regions + self.of_query(states)[:, None]).chunk(2, dim=-1)
        return steps.spread(self.score(value.tanh() * gate.sigmoid())[..., 0])
