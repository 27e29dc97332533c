"""What the tasks whose answers are words share: open-ended, multiple-choice and yes-or-no."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from vqabench.answers import normalize
from vqabench.answers.extractors import AUTO, EXTRACTORS, NONE, SENTENCE, extract_in_context
from vqabench.answers.humans import Answers, HumanAnswers
from vqabench.answers.protocols import DEFAULT_PROTOCOL
from vqabench.core.annotations import Annotations
from vqabench.core.benchmark import Benchmark
from vqabench.core.run import Outputs
from vqabench.core.task import Breakdown, Options, Origin, Source, Task
from vqabench.errors import FileError, MatchError, NoAnswers, UsageError
from vqabench.io.columns import Column, Ints, Mask, TextLists
from vqabench.io.records import Records, column_key
from vqabench.tasks import options, references
from vqabench.tasks.conversations import with_turns_as_columns
from vqabench.tasks.unlike_answers import why_unlike

TYPE_LABELS = {"yes/no": "Yes/No", "number": "Number", "other": "Other"}
SHORT_ANSWER_PROMPT = "\nAnswer the question using a single word or phrase."
# The forms that every score needs, which the cache therefore keeps. `untouched` comes first, so
# that an answer has the same code among the forms.
_KEPT_FORMS = (
    normalize.untouched,
    normalize.full,
    normalize.standard,
    normalize.mmf,
    normalize.clean,
)
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_OPENERS = frozenset(
    ("what", "how", "is", "are", "does", "do", "where", "which", "who", "why", "can", "was", "has")
)
_SPLITS = frozenset(("train", "val", "valid", "validation", "dev", "test"))
_FLAGS = {"1": "yes", "0": "no", "true": "yes", "false": "no"}
_OPEN_QUESTION = re.compile(r"\W*(how|wh\w+|count)\b", re.IGNORECASE)
_LONGEST = {"answerlength": 4, "questionlength": 15}  # from these on, lengths share one row
_SAMPLE = 200


class VqaTask(Task):
    family = references.FAMILY
    title = "VQA"
    id_title = "question_id"
    submission = "official"
    instruction: ClassVar[str] = SHORT_ANSWER_PROMPT
    answers_are_letters: ClassVar[bool] = False

    @classmethod
    def read(cls, source: Source) -> Annotations:
        source = replace(source, records=with_turns_as_columns(source.records))
        return cls.read_from(
            source, source.references or references.reference_column(source.records)
        )

    @classmethod
    def read_from(cls, source: Source, column: str | None) -> Annotations:
        items = references.read_items(source, column)
        if "answers" not in items.texts:
            return items
        items = _with_true_letters(items, is_index=column in options.INDEX_COLUMNS)
        return prepared(_with_flags_in_words(items))

    @abstractmethod
    def extract_by_task(self, replies: Column, rows: Ints) -> tuple[Column, Mask]:
        """What `--extract auto` reads from the replies, and which of them it can't read."""

    @property
    def has_truth(self) -> bool:
        return "answers" in self.annotations.texts

    @cached_property
    def humans(self) -> HumanAnswers:
        if not self.has_truth:
            raise NoAnswers(
                f"{self.origin.name} holds questions but no human answers. Give the annotations "
                "file as the benchmark; a test split can only be scored by its server."
            )
        return HumanAnswers(answers_of(self.annotations), self.annotations.arrays["answer_counts"])

    @property
    def offered(self) -> TextLists | None:
        """Each question's options, if the file has any."""
        return self.annotations.lists.get("options")

    @property
    def are_votes(self) -> bool:
        """Whether the references are several people's answers, or else accepted spellings."""
        return False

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
        return self.questions().map(opening_words_of)

    def question_types(self) -> Column:
        return self.opening_words if self.labelled_types is None else self.labelled_types

    def slices(self, name: str) -> Column:
        key, own = column_key(name), self.annotations.column(name)
        if key == "answertype":
            return self.answer_types
        if key == "questiontype":
            return self.question_types() if own is None or len(own.labels) == 1 else own
        if key in _LONGEST and own is None:
            texts = self.humans.most_common if key == "answerlength" else self.questions()
            return texts.map(lambda text: _length_label(text, _LONGEST[key]))
        return super().slices(name)

    def breakdowns(self) -> list[Breakdown]:
        groups = self.answer_types.groups()
        keys = [key for key in TYPE_LABELS if key in groups] + sorted(groups.keys() - TYPE_LABELS)
        labels = {key: TYPE_LABELS.get(key, key.capitalize()) for key in keys}
        return [Breakdown("answer_types", {key: groups[key] for key in keys}, labels)]

    def details(self) -> dict[str, Any]:
        return {"answer_types_derived": self.types_are_derived}

    def prompts(self, instruction: str | None) -> Column:
        ending = self.instruction if instruction is None else instruction
        return self.questions().map(lambda text: with_instruction(text, ending))

    def read_outputs(self, records: Records, column: str, options: Options) -> Outputs:
        answers = records.answers(column)
        if "flags" in self.annotations.texts:
            answers = answers.map(_flag_in_words)
        return Outputs.of_text(answers)

    def shows_truth(self, records: Records, column: str, rows: Ints, options: Options) -> Mask:
        try:
            cells = references.read_references(records, column)
        except FileError:
            return np.zeros(len(rows), bool)
        firsts = Column.of(cell[0] if cell else "" for cell in cells)
        if "flags" in self.annotations.texts:
            firsts = firsts.map(_flag_in_words)
        answers = self.extract(Outputs.of_text(firsts), rows, AUTO).answers
        humans = self.humans.take(rows)
        as_written = humans.matches(Answers(firsts), DEFAULT_PROTOCOL)
        return (as_written + humans.matches(answers, DEFAULT_PROTOCOL)) > 0

    def check_outputs(self, outputs: Outputs, source: str) -> None:
        rows = np.flatnonzero(outputs.answered)
        rows = rows[:: 1 + len(rows) // _SAMPLE]
        if not self.has_truth or not len(rows):
            return
        given = Column(outputs.values[rows], outputs.labels)
        truth = self.humans.take(rows).answers.raw
        if reason := why_unlike(given, truth, has_options=self.offered is not None):
            raise MatchError(f"{source} {reason}")

    def wanted_items(self, answered: Mask) -> Mask:
        """A file may hold the training and the test split, of which a run answers one."""
        splits = self.annotations.column("split")
        if splits is None or not {name.lower() for name in splits.labels} <= _SPLITS:
            return super().wanted_items(answered)
        return np.isin(splits.codes, splits.codes[answered])

    def choose_extractor(self, extractor: str) -> str:
        if extractor not in (AUTO, NONE):
            EXTRACTORS.load(extractor)
        # A choice or a yes is read from a sentence already.
        return AUTO if extractor == SENTENCE and not self.scores_replies_as_written else extractor

    def extract(self, outputs: Outputs, rows: Ints, extractor: str) -> Outputs:
        written = outputs.as_written or outputs
        if extractor == NONE:
            return written
        if extractor == AUTO:
            answers, unread = self.extract_by_task(written.text(), rows)
        else:
            questions, offered = self.column("question"), self.offered
            answers, unread = extract_in_context(
                written.text(),
                questions and questions.take(rows),
                offered and offered.take(rows),
                EXTRACTORS.load(extractor),
            )
        if answers.labels == written.labels and np.array_equal(answers.codes, written.values):
            return written
        return replace(
            written, values=answers.codes, labels=answers.labels, unread=unread, as_written=written
        )

    def unread_as(self, outputs: Outputs, rows: Ints, right: bool) -> Outputs:
        assert outputs.unread is not None
        answers = outputs.text().tolist()
        for item in np.flatnonzero(outputs.unread).tolist():
            humans = self.humans.of_question(int(rows[item]))
            truth = max(humans, key=humans.count)
            answers[item] = truth if right else self.wrong_answer(truth)
        return Outputs.of_text(Column.of(answers)).only(outputs.answered)

    def wrong_answer(self, truth: str) -> str:
        return ""

    def describe_truth(self, row: int) -> list[tuple[str, str]]:
        return [("Reference", text) for text in dict.fromkeys(self.humans.of_question(row))]

    def describe(self, row: int, outputs: Outputs, item: int) -> list[tuple[str, str]]:
        lines = [("Reply", outputs.replies[item])]
        if outputs.unread is not None and outputs.unread[item]:
            lines.append(("Extracted", "(nothing could be read)"))
        elif outputs.text()[item] != outputs.replies[item]:
            lines.append(("Extracted", outputs.text()[item]))
        return lines

    def item_columns(self, outputs: Sequence[Outputs], rows: Ints) -> dict[str, list[Any]]:
        columns = {"answer_type": self.answer_types.take(rows).tolist()}
        for number, seed in enumerate(outputs, 1):
            suffix = f"_{number}" if len(outputs) > 1 else ""
            columns[f"prediction{suffix}"] = seed.replies.tolist()
            if seed.as_written:
                columns[f"read_as{suffix}"] = seed.text().tolist()
        return columns


@dataclass(frozen=True, eq=False, repr=False)
class VqaBenchmark(Benchmark):
    """A benchmark whose task is known to have answers in words."""

    task: VqaTask

    def only(self, kept: Mask) -> "VqaBenchmark":
        """The benchmark of some of the questions."""
        if kept.all():
            return self
        rows, humans = np.flatnonzero(kept), self.task.humans
        given = TextLists(humans.answers.raw, humans.counts).take(rows)
        items = references.take_items(self.annotations, rows)
        return replace(self, task=task_of(type(self.task), items, given, self.origin))


def task_of(kind: type[VqaTask], items: Annotations, given: TextLists, origin: Origin) -> VqaTask:
    """A task over items and human answers that come from no file."""
    return kind(prepared(references.with_references(items, given)), origin)


def require_vqa(benchmark: Benchmark, job: str) -> VqaBenchmark:
    if isinstance(benchmark, VqaBenchmark):
        return benchmark
    if not isinstance(benchmark.task, VqaTask):
        raise UsageError(f"{job} needs a VQA benchmark, and {benchmark.name} is for another task.")
    return VqaBenchmark(benchmark.task, benchmark.declaration)


def prepared(items: Annotations) -> Annotations:
    """With what every score needs, so that the cache keeps it."""
    answers = Answers(items.texts["answers"])
    forms = Column.of(chain.from_iterable(map(answers.forms, _KEPT_FORMS)))
    texts = {**items.texts, "forms": forms}
    humans = HumanAnswers(answers_of(replace(items, texts=texts)), items.arrays["answer_counts"])
    if "answer_type" not in items.columns:
        texts["derived_types"] = humans.most_common.sorted().map(_answer_type)
    return replace(items, texts=texts, arrays={**items.arrays, "agreement": humans.agreement()})


def answers_of(items: Annotations) -> Answers:
    """The human answers of `prepared` items. Most forms are equal, so they share their labels."""
    forms = items.texts["forms"]
    tables = (Column(codes, forms.labels) for codes in np.split(forms.codes, len(_KEPT_FORMS)))
    return Answers(items.texts["answers"], dict(zip(_KEPT_FORMS, tables, strict=True)))


def with_instruction(question: str, instruction: str) -> str:
    """Question files that were made for a chat model hold the instruction already."""
    return question if instruction.strip() in question else question + instruction


def has_single_answers(items: Annotations) -> bool:
    return "answer_counts" in items.arrays and bool((items.arrays["answer_counts"] == 1).all())


def _with_true_letters(items: Annotations, is_index: bool) -> Annotations:
    """If the questions are multiple choice, each answer as its option's letter."""
    if not has_single_answers(items):
        return items
    truth = items.texts["answers"]
    offered = items.lists.get("options") or options.implied_options(truth, items.column("question"))
    letters = options.true_letters(truth, offered, is_index) if offered else None
    if offered is None or letters is None:
        return items
    texts = {"answers": letters.sorted(), "letters": letters}
    return replace(items, texts=texts, lists={**items.lists, "options": offered})


def _with_flags_in_words(items: Annotations) -> Annotations:
    """Yes and no, where a file stores them as 1 and 0 or as true and false."""
    truth, questions = items.texts["answers"], items.column("question")
    if len(truth.labels) != 2 or not has_single_answers(items):
        return items
    if {label.lower() for label in truth.labels} not in ({"0", "1"}, {"true", "false"}):
        return items
    asked = questions.labels[:_SAMPLE] if questions else []
    if 2 * sum(bool(_OPEN_QUESTION.match(text)) for text in asked) > len(asked):
        return items  # then they are counts, or the numbers of classes
    return replace(items, texts={"answers": truth.map(_flag_in_words).sorted(), "flags": truth})


def _flag_in_words(text: str) -> str:
    return _FLAGS.get(text.strip(" .\n").lower(), text)


def _answer_type(answer: str) -> str:
    if answer in ("yes", "no"):
        return "yes/no"
    return "number" if _NUMBER.fullmatch(answer) else "other"


def opening_words_of(question: str) -> str:
    return " ".join(normalize.split_question(question[:200])[:2])


def _length_label(text: str, longest: int) -> str:
    words = len(text.split())
    if words >= longest:
        return f"{longest} words or more"
    return "1 word" if words == 1 else f"{words} words"
