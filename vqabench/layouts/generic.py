"""A user's own file, whose columns are told apart by their names and then by evidence."""

from vqabench.core.column_names import QUESTION_COLUMNS
from vqabench.core.layout import Layout
from vqabench.core.run import Run
from vqabench.errors import NotARun
from vqabench.io.columns import as_text
from vqabench.io.list_cells import as_list
from vqabench.io.records import Records
from vqabench.io.titles import ID_COLUMNS, column_key
from vqabench.layouts.api_replies import with_replies_unwrapped
from vqabench.layouts.roles import Role, columns_named_as, run_with
from vqabench.tasks.conversations import with_turns_as_columns
from vqabench.tasks.references import answer_text

_SAMPLE = 20
# Beside these, `answer` is the truth: the file is GQA's or CLEVR's own.
_ANNOTATION_COLUMNS = ("full_answer", "is_balanced", "question_family_index")
_OTHER_TASKS_COLUMNS = ("dialogs", "gt_relevance", "answer_choices", "sentences")


class Generic(Layout):
    def recognizes(self, records: Records) -> bool:
        return True

    def read_column(self, records: Records, column: str) -> Run:
        records = _prepared(records)
        return _run(records, records.require(column))

    def read(self, records: Records) -> Run:
        if records.container == "document" or records.find(*_OTHER_TASKS_COLUMNS):
            raise NotARun(
                f"{records.source} holds no predictions. It has: {records.listing()}. Are the run "
                "and the benchmark swapped?"
            )
        records = _prepared(records)
        predicted = columns_named_as(records, Role.PREDICTION)
        answers = columns_named_as(records, Role.ANSWER)
        if records.find(*_ANNOTATION_COLUMNS) or _answer_is_one_of_answers(records):
            answers = []
        if _text_is_the_question(records):
            answers = [title for title in answers if column_key(title) != "text"]
        unknown = columns_named_as(records, Role.UNKNOWN)
        if not (candidates := [*predicted, *answers, *unknown]):
            raise NotARun(_no_prediction(records))
        run = _run(records, candidates[0], rivals=[*predicted, *answers][1:], unknown=unknown)
        if unknown == candidates == [run.prediction] and not run.references:
            return _run(records, run.prediction)  # it can only be the answer, whatever its name
        return run


def _run(records: Records, prediction: str, **doubts: list[str]) -> Run:
    fixed: dict[str, object] = dict(doubts)
    if _text_is_the_question(records) and column_key(prediction) != "text":
        fixed["question"] = "text"
    if not records.find(*ID_COLUMNS) and (own := _own_id_column(records)):
        fixed["id"] = own
    return run_with(records, prediction, **fixed)


def _own_id_column(records: Records) -> str | None:
    names = ("sample_id", "example_id", "item_id", "qa_id", "q_id", "uid", "data_id", "idx", "pid")
    return records.find(*names)


def _prepared(records: Records) -> Records:
    return with_replies_unwrapped(with_turns_as_columns(_with_question_fields(records)))


def _answer_is_one_of_answers(records: Records) -> bool:
    """Annotations keep the most common answer beside the list of them all."""
    if "answer" not in records or "answers" not in records or records.length < _SAMPLE:
        return False
    pairs = zip(
        *(records.sample(name, 10 * _SAMPLE) for name in ("answer", "answers")), strict=True
    )
    try:
        return all(as_text(one) in map(answer_text, as_list(listed)) for one, listed in pairs)
    except ValueError:
        return False


def _with_question_fields(records: Records) -> Records:
    """Some scripts keep the whole input record under one key."""
    for name in filter(records.__contains__, ("question", "doc", "sample", "item")):
        if isinstance(records.sample(name, 1)[0], dict):
            lifted = records.lifted(name)
            inner = f"{name}.question"
            if name == "question" and inner in lifted:
                lifted = lifted.with_column(name, lifted.values(inner))
            copies = [title for title in lifted.titles.values() if title.startswith(f"{name}.")]
            return lifted.without(*copies)
    return records


def _text_is_the_question(records: Records) -> bool:
    if "text" not in records or records.find(*QUESTION_COLUMNS):
        return False
    sample = records.sample("text", _SAMPLE)
    return 2 * sum(isinstance(cell, str) and "?" in cell for cell in sample) > len(sample)


def _no_prediction(records: Records) -> str:
    if run_with(records, "").references:
        return (
            f"{records.source} holds human answers and no predictions; are the run and the "
            f"benchmark swapped? It has: {records.listing()}."
        )
    return (
        f"{records.source} has no column that could hold the predicted answers. It has: "
        f"{records.listing()}. If one of those does, name it with --column."
    )
