"""VQA accuracy."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from vqabench import limits
from vqabench.answers.humans import METRICS, Answers, HumanAnswers, credit
from vqabench.answers.normalize import full, split_question
from vqabench.answers.protocols import DEFAULT_PROTOCOL, PROTOCOLS
from vqabench.core.annotations import Annotations
from vqabench.core.benchmark import Benchmark, Origin
from vqabench.errors import UsageError, counted, require_choice
from vqabench.evaluation.join import Outputs
from vqabench.evaluation.result import Measure, Metric, Result, Settings
from vqabench.io.columns import Column, Floats, Ids, Ints, Mask, as_text, ragged_positions
from vqabench.io.records import column_key
from vqabench.tasks import references as vqa_annotations

TYPE_LABELS = {"yes/no": "Yes/No", "number": "Number", "other": "Other"}
Judge = Callable[[str], dict[str, Floats]]
NOTABLE_POINTS = 0.1
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_OPENERS = frozenset(
    ("what", "how", "is", "are", "does", "do", "where", "which", "who", "why", "can", "was", "has")
)


def accuracy(
    prediction: object,
    answers: Iterable[object],
    *,
    protocol: str = DEFAULT_PROTOCOL,
    metric: str = METRICS[0],
) -> float:
    """The accuracy of one answer, from 0 to 1."""
    require_choice("protocol", protocol, PROTOCOLS)
    require_choice("metric", metric, METRICS)
    try:
        listed = [answers] if isinstance(answers, str) else answers
        given, predicted = Column.of(map(vqa_annotations.answer_text, listed)), as_text(prediction)
    except (ValueError, TypeError) as problem:
        raise UsageError(f"Cannot score this answer: {problem}.") from problem
    if not 0 < len(given) <= limits.HUMAN_ANSWERS:
        raise UsageError(f"Give 1 to {limits.HUMAN_ANSWERS:,} human answers.")
    humans = HumanAnswers(Answers(given), np.array([len(given)]))
    matches, _ = humans.matches(Answers(Column.of([predicted])), protocol)
    return float(credit(matches, humans.counts, metric)[0])


def prepare(source: str, annotations: Annotations) -> Annotations:
    """Add what every scoring needs, so that the cache keeps it."""
    vqa_annotations.seal(source, annotations)
    humans = HumanAnswers(
        Answers(annotations.texts["answers"]), annotations.arrays["answer_counts"]
    )
    annotations.texts["normalized"] = humans.answers.table(full)
    if "answer_type" not in annotations.columns:
        annotations.texts["derived_types"] = humans.most_common.sorted().map(_answer_type)
    return annotations


def _answer_type(answer: str) -> str:
    if answer in ("yes", "no"):
        return "yes/no"
    return "number" if _NUMBER.fullmatch(answer) else "other"


def _opening_words(question: str) -> str:
    return " ".join(split_question(question[:200])[:2])


class VqaBenchmark(Benchmark):
    item_noun = "question"
    metrics: ClassVar = dict.fromkeys(METRICS, Metric("Overall"))

    @cached_property
    def humans(self) -> HumanAnswers:
        texts = self.annotations.texts
        answers = Answers(texts["answers"], {full: texts["normalized"]})
        return HumanAnswers(answers, self.annotations.arrays["answer_counts"])

    @property
    def types_are_derived(self) -> bool:
        return "derived_types" in self.annotations.texts

    @property
    def answer_types(self) -> Column:
        if self.types_are_derived:
            return self.annotations.texts["derived_types"]
        return self.annotations.columns["answer_type"]

    @cached_property
    def labelled_types(self) -> Column | None:
        """The annotations' question types, if those are opening words as VQA's are."""
        if (types := self.annotations.column("question_type")) is None:
            return None
        types = types.map(str.lower)
        opens = np.array([label.partition(" ")[0] in _OPENERS for label in types.labels])
        return types if opens[types.codes].mean() > 0.5 else None

    @cached_property
    def opening_words(self) -> Column:
        return self.questions().map(_opening_words)

    @classmethod
    def from_columns(
        cls,
        origin: Origin,
        ids: Ids,
        columns: dict[str, Column],
        answers: Column,
        counts: Ints,
        rows: Ints,
    ) -> "VqaBenchmark":
        """A benchmark of the questions at `rows`."""
        columns = {name: column.take(rows) for name, column in columns.items()}
        texts = {"answers": answers.take(ragged_positions(counts, rows)).sorted()}
        part = Annotations("vqa", ids[rows], columns, {"answer_counts": counts[rows]}, texts)
        return cls(prepare(origin.name, part), origin)

    def only(self, kept: Mask) -> "VqaBenchmark":
        if kept.all():
            return self
        parts = self.ids, self.annotations.columns, self.humans.answers.raw, self.humans.counts
        return self.from_columns(self.origin, *parts, np.flatnonzero(kept))

    def question_types(self) -> Column:
        return self.opening_words if self.labelled_types is None else self.labelled_types

    def slices(self, name: str) -> Column:
        if column_key(name) == "answertype":
            return self.answer_types
        if column_key(name) == "questiontype":
            types = self.annotations.column(name)
            return self.question_types() if types is None or len(types.labels) == 1 else types
        return super().slices(name)

    def choose(self, protocol: str | None, metric: str | None) -> tuple[str, str]:
        protocol = protocol or DEFAULT_PROTOCOL
        metric = metric or self.annotations.default_metric or METRICS[0]
        require_choice("protocol", protocol, PROTOCOLS)
        require_choice("metric", metric, METRICS)
        return protocol, metric

    def item_values(self, outputs: Outputs, rows: Ints, settings: Settings) -> dict[str, Floats]:
        return self.judge(Answers(outputs.text()), outputs, rows)(str(settings.protocol))

    def judge(self, answers: Answers, outputs: Outputs, rows: Ints) -> Judge:
        """Each metric's values under a protocol, sharing the work between protocols."""
        answers, hopeful = self.humans.without_hopeless(answers, rows)

        def values(protocol: str) -> dict[str, Floats]:
            humans = self.humans.take(rows)
            matches = humans.matches(answers, protocol)[0] * (outputs.answered & hopeful)
            return {metric: credit(matches, humans.counts, metric) for metric in METRICS}

        return values

    def result(self, *parts: Any) -> "VqaResult":
        return VqaResult(*parts)


class VqaResult(Result):
    benchmark: VqaBenchmark

    @cached_property
    def answers(self) -> list[Answers]:
        """Each seed's answers to the scored questions."""
        return [Answers(seed.text()) for seed in self.outputs]

    @cached_property
    def _judges(self) -> list[Judge]:
        seeds = zip(self.answers, self.outputs, strict=True)
        return [self.benchmark.judge(answers, outputs, self.rows) for answers, outputs in seeds]

    def values_under(self, protocol: str) -> dict[str, Floats]:
        seeds = [judge(protocol) for judge in self._judges]
        return {metric: np.array([seed[metric] for seed in seeds]) for metric in METRICS}

    @cached_property
    def values(self) -> dict[str, Floats]:
        return self.values_under(str(self.settings.protocol))

    @property
    def scores(self) -> Floats:
        """Each seed's accuracy on each question, from 0 to 1."""
        return self.values[self.settings.metric]

    @cached_property
    def headline(self) -> Measure:
        return self._measure(self.settings.metric, ("overall", "overall", "Overall"))

    @cached_property
    def measures(self) -> list[Measure]:
        types = {
            m.key: m for m in self._slice_measures("answer_types", self.benchmark.answer_types)
        }
        keys = [key for key in TYPE_LABELS if key in types] + sorted(types.keys() - TYPE_LABELS)
        labels = [TYPE_LABELS.get(key, key.capitalize()) for key in keys]
        typed = [replace(types[key], label=label) for key, label in zip(keys, labels, strict=True)]
        return [self.headline, *typed]

    @property
    def plain(self) -> float:
        """The overall accuracy by min(k/3, 1)."""
        return self.estimate_of(self.values["plain"]).value

    @property
    def leave_one_out(self) -> float:
        return self.estimate_of(self.values["leave-one-out"]).value

    @cached_property
    def other_protocol(self) -> dict[str, Any]:
        """The same run under the protocol that it is most likely to be mistaken for."""
        name = "official-2021" if self.settings.protocol == DEFAULT_PROTOCOL else DEFAULT_PROTOCOL
        other = self.values_under(name)[self.settings.metric]
        affected = int((other != self.scores).any(axis=0).sum())
        return {"protocol": name, "accuracy": self.estimate_of(other).value, "affected": affected}

    def all_notes(self) -> list[str]:
        blanks = 0
        for seed in self.outputs:
            is_blank = ~np.fromiter(map(bool, map(str.strip, seed.labels)), bool)
            blanks += int((is_blank[seed.values] & seed.answered).sum())
        return self.notes + [f"{self.name} has {counted(blanks, 'blank answer')}."] * bool(blanks)

    def caveats(self) -> list[str]:
        derived = "Answer types are derived from the most common human answer."
        exact = "Each question has one reference answer, so accuracy is an exact match."
        caveats = super().caveats() + [derived] * self.benchmark.types_are_derived
        return caveats + [exact] * int(self.benchmark.humans.counts.max() == 1)

    def remarks(self) -> list[str]:
        if self.settings.metric == "plain":
            remarks = [f"This is min(#humans/3, 1); leave-one-out gives {self.leave_one_out:.2f}."]
        else:
            remarks = [f"This is leave-one-out; plain min(#humans/3, 1) gives {self.plain:.2f}."]
        other = self.other_protocol
        if abs(other["accuracy"] - self.overall.value) >= NOTABLE_POINTS - 1e-9:
            is_official = other["protocol"] != DEFAULT_PROTOCOL
            scorer = "The official 2021 script" if is_official else "The default protocol"
            remarks.append(
                f"{scorer} (--protocol {other['protocol']}) would give {other['accuracy']:.2f}, "
                f"differing on {counted(other['affected'], 'question')}."
            )
        return remarks + super().remarks()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "plain": self.plain,
            "leave_one_out": self.leave_one_out,
            "other_protocol": self.other_protocol,
            "answer_types_derived": self.benchmark.types_are_derived,
        }

    def _score_columns(self) -> dict[str, list[Any]]:
        columns = {"answer_type": self.benchmark.answer_types.take(self.rows).tolist()}
        for seed, answers in enumerate(self.answers, 1):
            columns["prediction" + f"_{seed}" * (self.seeds > 1)] = answers.raw.tolist()
        scores = {"accuracy": self.scores, "plain": self.values["plain"]}
        return columns | {title: values.mean(axis=0).tolist() for title, values in scores.items()}


def require_vqa(benchmark: Benchmark, job: str) -> VqaBenchmark:
    if not isinstance(benchmark, VqaBenchmark):
        raise UsageError(f"{job} needs a VQA benchmark, and {benchmark.name} is for another task.")
    return benchmark


def require_vqa_result(result: Result, job: str) -> VqaResult:
    require_vqa(result.benchmark, job)
    assert isinstance(result, VqaResult)
    return result
