"""The arithmetic behind one question's score."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqabench.answers.humans import METRICS, NO_RULE, Answers, HumanAnswers, credit
from vqabench.answers.protocols import PROTOCOLS
from vqabench.core.benchmark import Benchmark
from vqabench.errors import MatchError, UsageError
from vqabench.evaluation.result import Result
from vqabench.evaluation.scoring import score
from vqabench.io.columns import Column, as_id, as_ids, locate
from vqabench.io.storage import PathLike
from vqabench.report.document import Cell, Document, Renderable, Table
from vqabench.tasks.vqa import require_vqa_result


@dataclass(frozen=True)
class Judgement:
    prediction: str
    humans: list[str]
    matches: int
    scores: dict[str, float]


def _judge(prediction: str, answers: list[str], protocol: str) -> Judgement:
    humans = HumanAnswers(Answers(Column.of(answers)), np.array([len(answers)]))
    matches, judged_by = humans.matches(Answers(Column.of([prediction])), protocol)
    rule = PROTOCOLS[protocol][0 if judged_by[0] == NO_RULE else int(judged_by[0])]
    scores = {metric: float(credit(matches, humans.counts, metric)[0]) for metric in METRICS}
    return Judgement(
        rule.prediction(prediction), list(map(rule.humans, answers)), int(matches[0]), scores
    )


def explain(
    run: Any, question_id: object, benchmark: PathLike | Benchmark | None = None, **options: Any
) -> "Explanation":
    """`run` is a result, or anything that `score` takes."""
    if not isinstance(run, Result):
        run = score(run, benchmark, **options | {"missing": "skip"})
    result = require_vqa_result(run, "explain")
    if result.seeds > 1:
        raise UsageError(f"{result.name} holds {result.seeds} seeds. Name one of them to explain.")
    source = result.benchmark
    try:
        key = as_id(question_id)
    except ValueError as problem:
        raise UsageError(f"Cannot explain this question: {problem}.") from problem
    if (row := int(locate(as_ids([key]), source.ids)[0])) < 0:
        raise MatchError(f"{source.name} has no question {key}. Its ids look like {source.ids[0]}.")
    item = int(locate(np.array([row]), result.rows)[0])
    if item < 0 or not result.outputs[0].answered[item]:
        raise MatchError(f"{result.name} has no prediction for question {key}.")
    prediction, humans = result.answers[0].raw[item], source.task.humans.of_question(row)
    text, images = source.column("question"), source.column("image_id")
    return Explanation(
        f"{result.name} on {source.title}",
        source.ids[row : row + 1].tolist()[0],
        images[row] if images else None,
        text[row] if text else None,
        prediction,
        humans,
        str(result.settings.protocol),
        result.settings.metric,
        {protocol: _judge(prediction, humans, protocol) for protocol in PROTOCOLS},
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # shows tabs and outer spaces


@dataclass(frozen=True)
class Explanation(Renderable):
    subject: str
    question_id: int | str
    image_id: str | None
    question: str | None
    prediction: str
    answers: list[str]
    protocol: str
    metric: str
    protocols: dict[str, Judgement]

    @property
    def accuracy(self) -> float:
        """From 0 to 1."""
        return self.protocols[self.protocol].scores[self.metric]

    def arithmetic(self) -> list[str]:
        own, n = self.protocols[self.protocol], len(self.answers)
        k, (kept, plain) = own.matches, own.scores.values()
        lead = f"{k} of {n} human answers match."
        if n < 4:
            return [
                lead,
                f"With under four humans, both metrics are min({k}/{n}, 1) = {plain:.3g}.",
            ]
        terms = [f"{k} × min({k - 1}/3, 1)"] * (k > 0) + [f"{n - k} × min({k}/3, 1)"] * (k < n)
        return [
            lead,
            f"Leave-one-out drops each human in turn: ({' + '.join(terms)}) / {n} = {kept:.3g}.",
            f"Plain: min({k}/3, 1) = {plain:.3g}.",
        ]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"accuracy": self.accuracy, "arithmetic": self.arithmetic()}

    def summary_rows(self) -> list[dict[str, Any]]:
        return [
            {"protocol": name, "prediction": own.prediction, "matches": own.matches, **own.scores}
            for name, own in self.protocols.items()
        ]

    def document(self) -> Document:
        own = self.protocols[self.protocol]
        strings: list[list[str | Cell]] = [
            ["Prediction", _quoted(self.prediction), _quoted(own.prediction), ""]
        ]
        for (raw, form), times in Counter(zip(self.answers, own.humans, strict=True)).most_common():
            matches = bool(own.matches) and form == own.prediction
            strings.append(
                [
                    f"{times} × human",
                    _quoted(raw),
                    _quoted(form),
                    Cell("yes" if matches else "no", matches),
                ]
            )
        scores: list[list[str | Cell]] = [
            [
                Cell(name, name == self.protocol),
                _quoted(j.prediction),
                str(j.matches),
                *(f"{s:.3g}" for s in j.scores.values()),
            ]
            for name, j in self.protocols.items()
        ]
        header = ["", "As written", f"Under {self.protocol}", "Match"]
        tables = [
            Table(header, strings, " ".join(self.arithmetic()), range(4), (1,)),
            Table(
                ["Protocol", "Prediction", "Matches", "Leave-one-out", "Plain"], scores, "", (0, 1)
            ),
        ]
        image = f", image {self.image_id}" if self.image_id else ""
        asked = f": {self.question}" if self.question else ""
        return Document(f"{self.subject}, question {self.question_id}{image}{asked}", tables)
