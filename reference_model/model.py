"""Grounded Seq2Seq (Nikandrou, 2019): write the answer word by word, looking before each word.

1. One embedding table serves question and answer words.
2. H = BiLSTM(question);  a = softmax(w · tanh(W Hᵀ));  e = Σ aₜ Hₜ
3. V = tanh(I Wᵥ), over L2-normalized regions I
4. hₜ = LSTM(previous word), starting from h = e and a zero cell
5. αₜ = softmax(hₜ V₁ᵀ / √d);  v̄ₜ = αₜ V₂
6. p(word) = softmax(W_d (v̄ₜ ∘ hₜ))
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vqabench.training.layers import (
    RealPositions,
    last_real,
    masked_softmax,
    reversed_real,
    weighted_sum,
)
from vqabench.training.model import Batch, Model, RegionForm, Sizes, cross_entropy
from vqabench.training.recurrent import Recurrent, State
from vqabench.training.vocabulary import END, PAD, START
from vqabench.training.vqa_examples import WrittenAnswers

from .attention import DotProductScores, GatedScores
from .fusion import make_fusion
from .settings import RECIPES, Seq2SeqSettings

_RANDOM_VECTORS = 4096
Image = tuple[Tensor, Tensor]  # V, and which of its regions are real


class Decoded(NamedTuple):
    answers: Tensor  # words, padded after their end
    confidence: Tensor  # the product of the words' probabilities
    looks: Tensor  # each word's attention weights


class GroundedSeq2Seq(Model):
    recipes = RECIPES
    examples = WrittenAnswers
    settings: Seq2SeqSettings
    noise: Tensor

    @classmethod
    def region_form(cls, settings: Seq2SeqSettings) -> RegionForm | None:
        if not settings.sees_image:
            return None
        return "raw" if settings.region_components else "unit"

    def __init__(self, settings: Seq2SeqSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        d, words = settings.width, len(sizes.vocabulary.words)
        self.words = nn.Embedding(words, settings.word_width)
        self.forwards = Recurrent(settings.word_width, d // 2)
        self.backwards = Recurrent(settings.word_width, d // 2)
        self.word_score = nn.Sequential(
            nn.Linear(d, d, bias=False), nn.Tanh(), nn.Linear(d, 1, bias=False)
        )
        self.project = nn.Linear(sizes.feature_width if settings.sees_image else d, d, bias=False)
        if self.region_form(settings) != "raw":
            # The regions have length 1, for which the usual scale would leave V near zero.
            nn.init.normal_(self.project.weight, std=0.5)
        self.decoder = Recurrent(settings.word_width, d)
        self.scores = (GatedScores if settings.ablation == "E" else DotProductScores)(d)
        self.values = nn.Linear(d, d, bias=False)
        self.fuse, fused_width = make_fusion(settings)
        self.output = nn.Linear(fused_width, words, bias=settings.output_bias)
        if not (settings.reads_question and settings.sees_image):
            self.register_buffer("noise", torch.randn(_RANDOM_VECTORS, d))

    def random_vectors(self, batch: Batch, count: int) -> Tensor:
        """Chosen by each item's draw, so that a prediction is the same in any batch."""
        first = (batch["draws"] * _RANDOM_VECTORS).long()[:, None]
        return self.noise[(first + torch.arange(count, device=first.device)) % _RANDOM_VECTORS]

    def encode_question(self, batch: Batch) -> Tensor:
        if not self.settings.reads_question:
            return self.random_vectors(batch, 1)[:, 0].tanh()
        mask, words = batch["question"] != PAD, self.drop(self.words(batch["question"]))
        ahead = self.drop(self.forwards(words, mask))
        behind = self.drop(self.backwards(reversed_real(words, mask), mask))
        if self.settings.ablation == "F":
            return torch.cat([last_real(ahead, mask), last_real(behind, mask)], dim=-1)
        states, real = torch.cat([ahead, reversed_real(behind, mask)], dim=-1), RealPositions(mask)
        scores = real.spread(self.word_score(real.pick(states))[:, 0])
        return weighted_sum(masked_softmax(scores, mask), states)

    def encode_image(self, batch: Batch) -> Image:
        if self.settings.sees_image:
            return self.drop(batch.regions(lambda i: self.project(i).tanh())), batch["mask"]
        noise = F.normalize(self.random_vectors(batch, self.settings.random_regions), dim=-1)
        all_real = torch.ones_like(noise[..., 0], dtype=torch.bool)
        return self.drop(self.project(noise).tanh()), all_real

    def look(self, states: Tensor, steps: RealPositions, image: Image) -> tuple[Tensor, Tensor]:
        """v̄ ∘ h for the real steps, and α. αV₂ is (αV)W₂ᵀ, so V₂ is never built."""
        regions, mask = image
        weights = masked_softmax(self.scores(states, steps, regions), mask[:, None])
        seen = self.values(steps.pick(weights.to(regions.dtype) @ regions))
        return self.drop(self.fuse(seen, states)), weights

    def start(self, batch: Batch) -> tuple[State, Image, Tensor | None]:
        """The decoder's first state, the image, and ablation D's only look at it."""
        hidden, image, weights = self.encode_question(batch), self.encode_image(batch), None
        if self.settings.ablation == "D":
            everyone = RealPositions(torch.ones_like(hidden[:, :1], dtype=torch.bool))
            hidden, weights = self.look(hidden, everyone, image)
        return (hidden, torch.zeros_like(hidden)), image, weights

    def with_question(self, states: Tensor, start: State) -> Tensor:
        """The shortcut from e to every hₜ, without which few questions can't teach the decoder."""
        return states + start[0][:, None] if self.settings.shortcuts else states

    def next_word(
        self, states: Tensor, steps: RealPositions, image: Image, only_look: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The logits at the real steps, and the attention weights."""
        states = steps.pick(states)
        if only_look is not None:
            return self.output(self.drop(states)), only_look
        fused, weights = self.look(states, steps, image)
        return self.output(fused), weights

    def forward(self, batch: Batch) -> Tensor:
        state, image, only_look = self.start(batch)
        answer = batch["answer"]
        previous, steps = F.pad(answer[:, :-1], (1, 0), value=START), RealPositions(answer != PAD)
        states = self.decoder(self.drop(self.words(previous)), steps.mask, state)
        logits, _ = self.next_word(self.with_question(states, state), steps, image, only_look)
        losses = cross_entropy(logits, steps.pick(answer), smoothing=self.settings.label_smoothing)
        return steps.spread(losses).sum(dim=1)

    def decode(self, batch: Batch) -> Decoded:
        """Greedy answers."""
        start, image, only_look = self.start(batch)
        state, items, length = start, len(image[1]), self.settings.answer_length
        answers = batch["question"].new_full((items, length), PAD)
        looks = torch.zeros(items, length, image[1].shape[1], device=answers.device)
        confidence = torch.ones(items, device=answers.device)
        previous = answers.new_full((items, 1), START)
        for step in range(length):
            writing = RealPositions((previous != END) & (previous != PAD))
            if not writing.mask.any():
                break
            state = self.decoder.step(self.words(previous[:, 0]), state)
            states = self.with_question(state[0][:, None], start)
            logits, looks[:, step : step + 1] = self.next_word(states, writing, image, only_look)
            first_allowed = END if step else END + 1  # no marker is a word, and no answer is empty
            best = logits[:, first_allowed:].float().log_softmax(dim=1).max(dim=1)
            confidence *= writing.spread(best.values)[:, 0].exp()
            previous = writing.spread(best.indices + first_allowed)
            answers[:, step] = previous[:, 0]
        return Decoded(answers, confidence, looks)

    def predict(self, batch: Batch) -> Tensor:
        return self.decode(batch).answers

    def predict_with_confidence(self, batch: Batch) -> tuple[Tensor, Tensor]:
        decoded = self.decode(batch)
        return decoded.answers, decoded.confidence

    def attention(self, batch: Batch) -> Tensor | None:
        return self.decode(batch).looks if self.settings.sees_image else None
