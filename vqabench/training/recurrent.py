"""Recurrent layers over right-padded sequences. States at the padding mean nothing."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vqabench.training import layers
from vqabench.training.layers import Dropout, RealPositions, last_real

State = tuple[Tensor, Tensor]  # hidden and cell, each items × width


class Recurrent(nn.Module):
    """One LSTM or GRU layer, in PyTorch's own weight layout."""

    def __init__(self, inputs: int, width: int, kind: type[nn.LSTM | nn.GRU] = nn.LSTM) -> None:
        super().__init__()
        self.cell = kind(inputs, width, batch_first=True)

    def forward(self, inputs: Tensor, mask: Tensor, state: State | None = None) -> Tensor:
        if layers.skips_padding(inputs):
            return self.with_cells(inputs, mask, state)[0]
        # Autocast would give cuDNN float16, whose gradients underflow without a scaler.
        with torch.autocast("cuda" if inputs.is_cuda else "cpu", enabled=False):
            start = state and (state[0][None].float(), state[1][None].float())
            states: Tensor = self.cell(inputs.float(), start)[0]
        return states

    def with_cells(self, inputs: Tensor, mask: Tensor, state: State | None = None) -> State:
        """The hidden states and the cells of all steps."""
        # With the longest first, the sequences that are still running are a leading slice.
        order = mask.sum(dim=1).argsort(descending=True, stable=True)
        real = RealPositions(mask[order].T)
        running = [len(mask)] * mask.shape[1]
        if layers.skips_padding(inputs):
            running = [count for count in real.mask.sum(dim=1).tolist() if count]
        state = state and (state[0][order], state[1][order])
        states = []
        for driven in self.drive(real.pick(inputs[order].transpose(0, 1))).split(running):
            state = self.step(driven, state and (state[0][: len(driven)], state[1][: len(driven)]))
            states.append(state)
        hidden, cells = (
            real.spread(torch.cat(part)).transpose(0, 1).index_select(0, order.argsort())
            for part in zip(*states, strict=True)
        )
        return hidden, cells

    def drive(self, inputs: Tensor) -> Tensor:
        """The input's part of the gates, which is one matrix product for all steps."""
        weight, _, bias, _ = self.cell.parameters()
        return F.linear(inputs, weight, bias)

    def step(self, driven: Tensor, state: State | None) -> State:
        _, weight, _, bias = self.cell.parameters()
        recalled = F.linear(state[0], weight, bias) if state else bias
        if isinstance(self.cell, nn.GRU):
            reset, update, new = driven.chunk(3, dim=-1)
            own_reset, own_update, own_new = recalled.chunk(3, dim=-1)
            new = (new + (reset + own_reset).sigmoid() * own_new).tanh()
            hidden = new + (update + own_update).sigmoid() * ((state[0] if state else 0) - new)
            return hidden, hidden
        write, forget, new, show = (driven + recalled).chunk(4, dim=-1)
        cell = write.sigmoid() * new.contiguous().tanh()
        cell = cell.addcmul(forget.sigmoid(), state[1]) if state else cell
        return show.sigmoid() * cell.tanh(), cell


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
        self.drop = Dropout(dropout)

    def forward(self, words: Tensor, mask: Tensor) -> list[Tensor]:
        lasts: list[Tensor] = []
        for layer in self.layers:
            words = layer(self.drop(words) if lasts else words, mask)
            lasts.append(last_real(words, mask))
        return lasts
