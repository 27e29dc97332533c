"""Grounded VQA (Agrawal et al., 2018): what is in the image, apart from what kind of answer fits.

- A visual concept classifier, a two-hop SAN, scores every concept.
- From the question alone, an LSTM tells yes-or-no questions from others, and predicts the cluster
  of the others' answers. An answer's score is its concept's plus its cluster's.
- For a yes-or-no question, a verifier compares its content words with the visual concepts.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vqabench.io.columns import Floats, Ints
from vqabench.training.layers import mean_of_real
from vqabench.training.model import Batch, Classifier, Sizes, cross_entropy
from vqabench.training.recipes import (
    COMPACT,
    SMALL,
    Count,
    Recipe,
    Training,
    compact_settings,
    compact_training,
    quick_training,
)
from vqabench.training.recurrent import SentenceEncoder
from vqabench.training.vocabulary import PAD
from vqabench.training.vqa_examples import IGNORED

from .gvqa_examples import NO_CONCEPT, VERDICTS, ConceptExamples, concepts_of
from .san import Hop, SanSettings


class GvqaSettings(SanSettings, frozen=True, kw_only=True):
    word_width: Count = 300
    glove: str = "download"
    concepts: Count = 2_000
    clusters: Count = 50
    branch_width: Count = 256  # of the question-only LSTM and the verifier


def k_means(points: Floats, clusters: int) -> Ints:
    """Each point's cluster. The first distinct points start the centres, so no seed is needed."""
    from scipy.cluster.vq import kmeans, vq

    first = np.sort(np.unique(points, axis=0, return_index=True)[1])[:clusters]
    labels: Ints = vq(points, kmeans(points, points[first])[0])[0]
    return labels


class Gvqa(Classifier):
    recipes: ClassVar = {
        "published": Recipe(Training(cpu_bfloat16=True), GvqaSettings()),
        COMPACT: Recipe(
            compact_training(),
            GvqaSettings(
                **compact_settings(), attention_width=128, branch_width=64, concepts=1_000
            ),
        ),
        SMALL: Recipe(
            quick_training(),
            GvqaSettings(
                width=128,
                word_width=64,
                attention_width=64,
                dropout=0.1,
                glove="none",
                clusters=6,
                branch_width=32,
            ),
        ),
    }
    examples = ConceptExamples
    settings: GvqaSettings
    cluster_of: Tensor  # each concept's

    def __init__(self, settings: GvqaSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        width, word, branch = settings.width, settings.word_width, settings.branch_width
        concepts = len(concepts_of(sizes.vocabulary, settings))
        self.open_answers = len(sizes.vocabulary.answers) - len(VERDICTS)
        self.words = nn.Embedding(len(sizes.vocabulary.words), word)
        self.encoder = SentenceEncoder(word, width)
        self.project = nn.Sequential(nn.Linear(sizes.feature_width, width), nn.Tanh())
        self.hops = nn.ModuleList(
            Hop(width, settings.attention_width) for _ in range(settings.hops)
        )
        self.visual_scores = nn.Linear(width, concepts)
        nn.init.constant_(self.visual_scores.bias, -3)  # most concepts of a cluster are absent
        self.blind_encoder = SentenceEncoder(word, branch)
        self.yes_no_score = nn.Linear(branch, 1)
        self.cluster_scores = nn.Linear(branch, settings.clusters)
        self.of_content, self.of_concepts = nn.Linear(word, branch), nn.Linear(concepts, branch)
        self.verdict = nn.Linear(branch, len(VERDICTS))
        self.register_buffer("cluster_of", torch.zeros(concepts, dtype=torch.int64))

    @torch.no_grad()
    def start_training(self, examples: ConceptExamples, units: Ints) -> None:
        if self.cluster_of.any():  # a resumed run has its clusters
            return
        if self.settings.glove == "none":
            # Random vectors mean nothing, so answers go by the types of the questions they answer.
            points = torch.zeros(len(self.cluster_of), len(examples.vocabulary.question_types))
            by_type = torch.from_numpy(examples.mean_targets_by_type(units))
            points[: self.open_answers] = by_type.T[len(VERDICTS) :]
        else:
            concepts = concepts_of(examples.vocabulary, self.settings)
            rows = examples.vocabulary.encode(concepts, self.settings.question_length, str.split)
            tokens = torch.from_numpy(rows).to(self.cluster_of.device)
            points = mean_of_real(self.words(tokens), tokens != PAD).cpu()
        clusters = k_means(F.normalize(points, dim=1).numpy(), self.settings.clusters)
        self.cluster_of.copy_(torch.from_numpy(clusters))

    def see_concepts(self, batch: Batch) -> Tensor:
        [query] = self.encoder(self.words(batch["question"]), batch["question"] != PAD)
        regions = batch.regions(self.project)
        for hop in self.hops:
            query = hop(query, regions, batch["mask"])
        scores: Tensor = self.visual_scores(self.drop(query)).float()
        return scores

    def verify(self, visual: Tensor, batch: Batch) -> Tensor:
        content = mean_of_real(self.words(batch["content"]), batch["content"] != PAD)
        compared = self.of_content(content).tanh() * self.of_concepts(visual.sigmoid()).tanh()
        scores: Tensor = self.verdict(compared).float()
        return scores

    def all_scores(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The answers' log probabilities, and the scores of the concepts and of the clusters."""
        visual = self.see_concepts(batch)
        [question] = self.blind_encoder(self.words(batch["question"]), batch["question"] != PAD)
        is_yes_no = self.yes_no_score(question).float()
        clusters = self.cluster_scores(self.drop(question)).float()
        others = (visual + clusters.index_select(1, self.cluster_of))[:, : self.open_answers]
        answers = [
            F.logsigmoid(is_yes_no) + self.verify(visual, batch).log_softmax(dim=1),
            F.logsigmoid(-is_yes_no) + others.log_softmax(dim=1),
        ]
        return torch.cat(answers, dim=1), visual, clusters

    def logits(self, batch: Batch) -> Tensor:
        return self.all_scores(batch)[0]

    def concept_loss(self, visual: Tensor, concepts: Tensor) -> Tensor:
        """Only the clusters of a question's own concepts supply negatives."""
        is_real, concepts = (concepts != NO_CONCEPT).float(), concepts.clamp(min=0)
        targets = torch.zeros_like(visual).scatter_add(1, concepts, is_real).clamp(max=1)
        own_clusters = visual.new_zeros(len(visual), self.settings.clusters).scatter_add(
            1, self.cluster_of[concepts], is_real
        )
        is_counted = own_clusters.index_select(1, self.cluster_of) > 0
        losses = F.binary_cross_entropy_with_logits(visual, targets, reduction="none")
        return (losses * is_counted).sum(dim=1)

    def forward(self, batch: Batch) -> Tensor:
        answers, visual, clusters = self.all_scores(batch)
        answer = batch["concepts"][:, 0]
        cluster = torch.where(answer == NO_CONCEPT, IGNORED, self.cluster_of[answer])
        return (
            self.loss(answers, batch)
            + self.concept_loss(visual, batch["concepts"])
            + cross_entropy(clusters, cluster)
        )
