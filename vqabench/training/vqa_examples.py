"""VQA questions for models that pick an answer, and for models that write one."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqabench.answers.humans import METRICS, credit
from vqabench.core.benchmark import Benchmark
from vqabench.errors import UsageError
from vqabench.io.columns import Floats, Ints, index_of, look_up
from vqabench.tasks.vqa import VqaBenchmark, require_vqa
from vqabench.training.examples import Arrays, Examples, Request
from vqabench.training.vocabulary import (
    END,
    PAD,
    SPECIAL_WORDS,
    Vocabulary,
    commonest,
    word_counts,
)

IGNORED = -1


class _Questions(Examples):
    benchmark: VqaBenchmark

    @cached_property
    def _tokens(self) -> Ints:
        text = self.benchmark.questions()
        return self.vocabulary.encode(text.labels, self.settings.question_length)[text.codes]

    def inputs(self, request: Request) -> Arrays:
        return {"question": request.trimmed(self._tokens[request.units])}

    def records(self, units: Ints, outputs: NDArray[Any]) -> list[dict[str, Any]]:
        pairs = zip(self.benchmark.ids[units].tolist(), self.answers_of(outputs), strict=True)
        return [{"question_id": key, "answer": answer} for key, answer in pairs]

    def answers_of(self, outputs: NDArray[Any]) -> list[str]:
        return [self.vocabulary.answers[label] for label in outputs.tolist()]


def answer_list(benchmark: Benchmark, rows: Ints, settings: Any) -> list[str]:
    given = Counter(require_vqa(benchmark, "Training").humans.most_common.take(rows).tolist())
    often = Counter({text: n for text, n in given.items() if n >= settings.min_answer_count})
    if not often:
        raise UsageError(
            f"No answer occurs {settings.min_answer_count} times in {benchmark.name}. "
            "Lower that with --set min_answer_count=1."
        )
    return commonest(often, settings.answers)


class PickedAnswers(_Questions):
    """Targets: `label`, the commonest answer, and `candidates` with their VQA `accuracies`."""

    @classmethod
    def build_vocabulary(
        cls, benchmark: Benchmark, rows: Ints, settings: Any, inherited: Vocabulary | None
    ) -> Vocabulary:
        first = inherited.words if inherited else SPECIAL_WORDS
        words = commonest(word_counts(benchmark.questions().take(rows)), settings.vocabulary, first)
        return Vocabulary(words, answer_list(benchmark, rows, settings))

    @cached_property
    def _targets(self) -> tuple[Ints, Ints, Floats]:
        humans, answers = self.benchmark.task.humans, self.vocabulary.answers
        rows, codes, votes, _ = humans.tally()
        labels = look_up(index_of(answers), humans.answers.standard.labels)[codes]
        rows, labels, votes = (part[labels != IGNORED] for part in (rows, labels, votes))
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        candidates = np.zeros((len(self.benchmark), slots.max() + 1), np.int64)
        accuracies = np.zeros(candidates.shape, np.float32)
        candidates[rows, slots] = labels
        accuracies[rows, slots] = credit(votes, humans.counts[rows], METRICS[0])
        return humans.most_common.codes_in(answers).astype(np.int64), candidates, accuracies

    def arrays(self, request: Request) -> Arrays:
        if not request.training:
            return self.inputs(request)
        targets = zip(("label", "candidates", "accuracies"), self._targets, strict=True)
        return self.inputs(request) | {name: part[request.units] for name, part in targets}


class WrittenAnswers(_Questions):
    """Target: `answer`, its words and the end token."""

    @classmethod
    def build_vocabulary(
        cls, benchmark: Benchmark, rows: Ints, settings: Any, inherited: Vocabulary | None
    ) -> Vocabulary:
        humans = require_vqa(benchmark, "Training").humans.take(rows)
        counts = word_counts(benchmark.questions().take(rows))
        for word, times in word_counts(humans.answers.standard, str.split).items():
            counts[word] += times * len(rows) / int(humans.counts.sum())  # type: ignore[assignment]
        first = inherited.words if inherited else SPECIAL_WORDS
        return Vocabulary(commonest(counts, settings.vocabulary, first))

    @cached_property
    def _answer_tokens(self) -> Ints:
        spoken = self.benchmark.task.humans.answers.standard.labels
        words = self.vocabulary.encode(spoken, self.settings.answer_length, str.split)
        tokens = np.pad(words, ((0, 0), (0, 1)))
        tokens[np.arange(len(tokens)), (words != PAD).sum(axis=1)] = END
        return tokens

    @cached_property
    def _is_open(self) -> NDArray[np.bool_]:
        return np.asarray(self.benchmark.task.answer_types.codes_in(["other"]) == 0)

    def arrays(self, request: Request) -> Arrays:
        arrays = self.inputs(request) | {"draws": request.draws}
        if request.training:
            humans, units = self.benchmark.task.humans, request.units
            one_human = humans.starts[units] + (request.draws * humans.counts[units]).astype(int)
            drawn = humans.answers.standard.codes[one_human]
            codes = np.where(self._is_open[units], drawn, humans.most_common.codes[units])
            arrays["answer"] = request.trimmed(self._answer_tokens[codes])
        return arrays

    def answers_of(self, outputs: NDArray[Any]) -> list[str]:
        words = self.vocabulary.words
        return [" ".join(words[token] for token in row if token > END) for row in outputs.tolist()]
