"""Annotations in the form that chat models are tuned on: a question's turn, then its answer's."""

from typing import Any

from vqabench.core.column_names import QUESTION_COLUMNS
from vqabench.io.records import Records

_TURNS = "conversations"
_SAMPLE = 20


def with_turns_as_columns(records: Records) -> Records:
    """With `question` and `gt_answer` for conversations of one exchange; others as they are."""
    if _TURNS not in records or records.find(*QUESTION_COLUMNS):
        return records
    if not all(map(_is_one_exchange, records.sample(_TURNS, _SAMPLE))):
        return records
    questions, answers = zip(*records.convert(_TURNS, _exchange), strict=True)
    records = records.without(_TURNS).with_column("question", list(questions))
    return records.with_column("gt_answer", list(answers))


def _is_one_exchange(turns: Any) -> bool:
    is_pair = isinstance(turns, list) and len(turns) == 2
    return is_pair and all(isinstance(turn, dict) and "value" in turn for turn in turns)


def _exchange(turns: Any) -> tuple[str, Any]:
    if not _is_one_exchange(turns):
        raise ValueError("expected one question and one answer")
    return str(turns[0]["value"]).replace("<image>", "").strip(), turns[1]["value"]
