"""Layers that models share. On a CPU they skip padding; on a GPU they keep fixed shapes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

# Packed sequences lose the CPU's fused kernel, so they pay only for large, mostly empty input.
_PACK_BELOW_FILL, _PACK_FROM_WIDTH = 0.75, 256


def skips_padding(tensor: Tensor) -> bool:
    return not tensor.is_cuda


class RealPositions:
    """The positions where a mask is true, as the rows of a matrix."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask
        self._rows = mask.flatten().nonzero()[:, 0] if skips_padding(mask) else None

    def pick(self, values: Tensor) -> Tensor:
        flat = values.flatten(0, self.mask.ndim - 1)
        return flat if self._rows is None else flat.index_select(0, self._rows)

    def spread(self, rows: Tensor) -> Tensor:
        """Back in their places, with zeros between."""
        if self._rows is None:
            full = rows * self.mask.reshape(-1, *[1] * (rows.ndim - 1))
        else:
            full = rows.new_zeros(self.mask.numel(), *rows.shape[1:]).index_copy(
                0, self._rows, rows
            )
        return full.unflatten(0, self.mask.shape)


def masked_softmax(scores: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    return scores.float().masked_fill(~mask, -torch.inf).softmax(dim)


def weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    """Σᵢ weights[..., i] values[..., i, :]"""
    return (weights.unsqueeze(-2).to(values.dtype) @ values).squeeze(-2)


def last_real(states: Tensor, mask: Tensor) -> Tensor:
    return states[torch.arange(len(states), device=states.device), mask.sum(dim=1) - 1]


def reversed_real(values: Tensor, mask: Tensor) -> Tensor:
    """Each sequence backwards, with its padding still at the end."""
    steps = torch.arange(mask.shape[1], device=mask.device)
    order = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - steps, steps)
    return values.gather(1, order.unsqueeze(-1).expand_as(values))


def signed_root(values: Tensor) -> Tensor:
    """sign(z)√|z|, then L2 normalization."""
    values = values.float()
    return F.normalize(values.sign() * (values.abs() + 1e-8).sqrt(), dim=-1)


class Recurrent(nn.Module):
    """One LSTM or GRU layer over right-padded sequences. States at the padding mean nothing."""

    def __init__(self, inputs: int, width: int, kind: type[nn.LSTM | nn.GRU] = nn.LSTM) -> None:
        super().__init__()
        self.cell = kind(inputs, width, batch_first=True)

    def run(self, inputs: Tensor, state: object = None) -> tuple[Tensor, tuple[Tensor, ...]]:
        # Autocast would give cuDNN float16, whose gradients underflow without a scaler.
        with torch.autocast(inputs.device.type, enabled=False):
            return self.cell(inputs.float(), state)  # type: ignore[no-any-return]

    def forward(self, inputs: Tensor, mask: Tensor, state: object = None) -> Tensor:
        is_wide = self.cell.hidden_size >= _PACK_FROM_WIDTH
        if not (skips_padding(inputs) and is_wide and mask.float().mean() < _PACK_BELOW_FILL):
            return self.run(inputs, state)[0]
        packed = pack_padded_sequence(inputs, mask.sum(dim=1), True, enforce_sorted=False)
        return pad_packed_sequence(self.cell(packed, state)[0], True, total_length=mask.shape[1])[0]


class SentenceEncoder(nn.Module):
    """Stacked recurrent layers. Gives each layer's last state."""

    def __init__(
        self,
        inputs: int,
        width: int,
        layers: int = 1,
        dropout: float = 0.0,
        kind: type[nn.LSTM | nn.GRU] = nn.LSTM,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Recurrent(width if depth else inputs, width, kind) for depth in range(layers)
        )
        self.drop = nn.Dropout(dropout)

    def forward(self, words: Tensor, mask: Tensor) -> list[Tensor]:
        lasts: list[Tensor] = []
        for layer in self.layers:
            words = layer(self.drop(words) if lasts else words, mask)
            lasts.append(last_real(words, mask))
        return lasts


class FinalStates(nn.Module):
    """An LSTM layer that also gives each sequence's final cell, which nn.LSTM needs packing for."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layer = Recurrent(inputs, width)

    def forward(self, inputs: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """All hidden states, the final one and the final cell."""
        if skips_padding(inputs):
            packed = pack_padded_sequence(inputs, mask.sum(dim=1), True, enforce_sorted=False)
            states, (hidden, cell) = self.layer.cell(packed)
            return (
                pad_packed_sequence(states, True, total_length=mask.shape[1])[0],
                hidden[0],
                cell[0],
            )
        steps, cells, state = [], [], None
        for word in inputs.split(1, dim=1):
            output, state = self.layer.run(word, state)
            steps.append(output)
            cells.append(state[1][0])
        states = torch.cat(steps, dim=1)
        return states, last_real(states, mask), last_real(torch.stack(cells, dim=1), mask)
