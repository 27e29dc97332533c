"""Baselines that only count the training answers."""

import numpy as np

from vqabench.io.columns import Column
from vqabench.priors.distributions import SplitPair
from vqabench.tasks.vqa import VqaBenchmark


def answer_random(train: VqaBenchmark, test: VqaBenchmark, seed: int) -> Column:
    """Drawn from the training answers' frequencies."""
    answers = train.task.humans.most_common.sorted()
    drawn = np.random.default_rng(seed).choice(np.sort(answers.codes), len(test))
    return Column(drawn[np.argsort(test.annotations.id_order())], answers.labels)


def answer_majority(train: VqaBenchmark, test: VqaBenchmark, seed: int) -> Column:
    answers = train.task.humans.most_common.sorted()
    return Column(np.full(len(test), np.bincount(answers.codes).argmax()), answers.labels)


def answer_prior(train: VqaBenchmark, test: VqaBenchmark, seed: int) -> Column:
    """The commonest training answer of the question's type."""
    return SplitPair(train, test).train_prior()
