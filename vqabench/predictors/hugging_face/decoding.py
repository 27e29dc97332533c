"""Greedy decoding, in which a reply leaves the batch as soon as it ends."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from vqabench.core.predictor import Reply
from vqabench.errors import ModelError
from vqabench.predictors.vision_language import CutOff

# From the rows that go on (None for all) and their newest tokens, to their next logits.
Step = Callable[[Tensor | None, Tensor], Tensor]


@dataclass
class Draft:
    """A reply as it is written."""

    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    has_ended: bool = False

    def add(self, token: int, log_probability: float, end_tokens: Collection[int]) -> None:
        if math.isnan(log_probability):
            raise ModelError("The model's output overflowed. Run it with --dtype float32.")
        self.tokens.append(token)
        self.log_probability += log_probability
        self.has_ended = token in end_tokens

    def reply(self, tokenizer: Any) -> Reply:
        text = tokenizer.decode(self.tokens, skip_special_tokens=True)
        kind = Reply if self.has_ended else CutOff
        return kind(text.strip(), math.exp(self.log_probability))


def add_likeliest(drafts: list[Draft], logits: Tensor, end_tokens: Collection[int]) -> Tensor:
    """Add each row's likeliest token to its draft, and return those tokens."""
    best, tokens = logits.float().max(dim=-1)
    log_probabilities = best - logits.float().logsumexp(dim=-1)
    for draft, token, value in zip(
        drafts, tokens.tolist(), log_probabilities.tolist(), strict=True
    ):
        if not draft.has_ended:
            draft.add(token, value, end_tokens)
    return tokens


def decode_greedily(
    logits: Tensor, step: Step, end_tokens: Collection[int], new_tokens: int
) -> list[Draft]:
    """`logits` are those of each reply's first token."""
    drafts = [Draft() for _ in range(len(logits))]
    running = drafts
    for length in range(1, new_tokens + 1):
        tokens = add_likeliest(running, logits, end_tokens)
        going_on = [row for row, draft in enumerate(running) if not draft.has_ended]
        if not going_on or length == new_tokens:
            break
        if len(going_on) == len(running):
            logits = step(None, tokens)
        else:
            kept = torch.tensor(going_on, device=tokens.device)
            running = [running[row] for row in going_on]
            logits = step(kept, tokens[kept])
    return drafts


def end_tokens_of(model: Any) -> set[int]:
    ends = model.generation_config.eos_token_id
    return set(ends) if isinstance(ends, list) else {ends} - {None}


def pictures_at_once(device: torch.device, batch_size: int) -> int:
    """One picture already fills a CPU's cores, and more would only overflow its caches."""
    return 1 if device.type == "cpu" else batch_size
