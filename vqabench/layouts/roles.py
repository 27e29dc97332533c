"""What a column's name suggests about its part in a run. Only evidence settles a doubt."""

import re
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from vqabench.core.column_names import (
    IMAGE_COLUMNS,
    QUESTION_COLUMNS,
    REFERENCE_COLUMNS,
    REFERENCE_LIST_COLUMNS,
    ROW_LABEL_COLUMNS,
    VAGUE_REFERENCE_COLUMNS,
    image_column,
    question_column,
    questions_per_id,
    with_shared_id,
)
from vqabench.core.run import Run
from vqabench.errors import FileError
from vqabench.io.list_cells import as_list, looks_like_list
from vqabench.io.records import Records
from vqabench.io.titles import ID_COLUMNS, VALUE, column_key
from vqabench.tasks.options import INDEX_COLUMNS, option_columns


class Role(Enum):
    PREDICTION = auto()
    ANSWER = auto()  # whose, it does not say
    TRUTH = auto()
    DESCRIPTION = auto()
    UNKNOWN = auto()


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_PREDICTED = re.compile(
    r"pred\w*|generat\w+|gen|outputs?|responses?|resps?|completions?|repl(y|ies)|results?|guess"
    r"|hypothesis|hyp|extracted|parsed|assistant|hat"
)
_TRUE = re.compile(
    r"gts?|gold|truths?|true|humans?|labels?|targets?|refs?|references?|correct|expected|actual"
    r"|annotat\w+|solution|choices?|options?|full"
)
# A title made only of these two kinds of word, such as `gt_text`, can mean nothing but the truth.
_PLAINLY_TRUE = re.compile(
    r"gts?|gold|golden|ground|groundtruth|truths?|true|real|right|actual|expected|targets?|refs?"
    r"|references?|correct|human"
)
_SAYS_ANSWER = re.compile(r"answers?|ans|labels?|text|responses?|outputs?|letter|option|choice")
_JUDGING = re.compile(r"judge?(ment)?|judged|verdict|grade[dr]?|correctness|rating|evaluation|eval")
_VERDICTS = frozenset(("correct", "incorrect", "wrong", "right", "pass", "fail", "partial", ""))
_DESCRIBING_LAST = re.compile(
    r"u?u?id|ids|idx|index|row|types?|path|url|name|scores?|conf|confidence|probs?|probability|logits"
    r"|logprobs?|accuracy|acc|match|correct|hit|split|category|categories|time|timestamp|seconds"
    r"|latency|ms|tokens|length|len|count|hash|version|seed|epoch|step|rank|reason|language|lang"
    r"|model|metadata|answerable|source|notes?|comments?|hint|lecture|context|caption|details"
    r"|explanation|rationales?|reasoning|thinking|log|width|height|size|date|cost|temperature"
)
_DESCRIBING_FIRST = re.compile(r"is|has|num|n|difficult|unnamed|level")
_NAMED = frozenset(
    map(column_key, (*ID_COLUMNS, *ROW_LABEL_COLUMNS, *IMAGE_COLUMNS, *QUESTION_COLUMNS))
)
_SAMPLE = 20


def _words_of(title: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(title)]


def role_by_name(title: str) -> Role:
    words = _words_of(title)
    if title == VALUE or words in (["answer"], ["ans"], ["text"]):
        return Role.ANSWER
    if not words:
        return Role.DESCRIPTION if column_key(title) in _NAMED else Role.UNKNOWN
    describes = _DESCRIBING_LAST.fullmatch(words[-1]) or _DESCRIBING_FIRST.fullmatch(words[0])
    if describes or column_key(title) in _NAMED or any(map(_JUDGING.fullmatch, words)):
        return Role.DESCRIPTION
    if _is_plainly_true(words):
        return Role.TRUTH
    if any(map(_PREDICTED.fullmatch, words)) or words[0] == "model":
        is_true = words[0] in ("gt", "gold", "true", "expected", "reference", "target", "correct")
        return Role.TRUTH if is_true else Role.PREDICTION
    if any(map(_TRUE.fullmatch, words)) or words[-1] == "answers":
        return Role.TRUTH
    return Role.PREDICTION if {"answer", "ans"} & set(words) else Role.UNKNOWN


def _is_plainly_true(words: list[str]) -> bool:
    if words[0] == "actual" and words[-1] in ("output", "response"):  # as against the expected one
        return False
    others = [word for word in words if not _PLAINLY_TRUE.fullmatch(word)]
    is_alone = words in (["right"], ["real"], ["correct"], ["human"], ["ground"])
    return len(others) < len(words) and not is_alone and all(map(_SAYS_ANSWER.fullmatch, others))


def columns_named_as(records: Records, role: Role) -> list[str]:
    """Of those whose cells could each be one answer."""
    options = set(map(column_key, option_columns(records)))
    return [
        title
        for key, title in records.titles.items()
        if key not in options
        and role_by_name(title) is role
        and holds_single_answers(records, title)
        and not _holds_verdicts(records, title)
    ]


def _holds_verdicts(records: Records, name: str) -> bool:
    words = {str(cell or "").strip(" .").lower() for cell in records.sample(name, _SAMPLE)}
    if column_key(name) == "result" and words <= {"", "0", "1", "true", "false"}:
        return True
    return words <= _VERDICTS and not words.isdisjoint(("incorrect", "correct", "fail"))


def holds_single_answers(records: Records, name: str) -> bool:
    if records.is_binary(name):
        return False
    sample = records.sample(name, _SAMPLE)
    return 2 * sum(map(_is_several, sample)) <= len(sample)


def _is_several(cell: Any) -> bool:
    if not looks_like_list(cell):
        return isinstance(cell, dict)
    try:
        items = as_list(cell)
    except ValueError:
        return False
    return len(items) > 1 or any(isinstance(item, dict) for item in items)


def has_rival(records: Records, *own: str) -> bool:
    """Whether a column other than a layout's `own` could be the prediction."""
    rest = records.without(*own)
    return any(columns_named_as(rest, role) for role in (Role.PREDICTION, Role.ANSWER))


def run_with(records: Records, prediction: str, **fixed: Any) -> Run:
    """A run whose other parts have their usual names, except for those that a layout fixes."""
    rest = records.without(prediction)
    usual: dict[str, Any] = {
        "id": rest.find(*ID_COLUMNS, *ROW_LABEL_COLUMNS),
        "image": image_column(rest),
        "question": question_column(rest),
        "references": _reference_column(rest),
        "confidence": rest.find("confidence", "conf"),
    }
    run = Run(records, prediction=prediction, **usual | fixed)
    if run.id and _has_shared_ids(run, run.id):
        others = {part: name for part, name in fixed.items() if part != "id"}
        return run_with(with_shared_id(records, run.id), prediction, **others)
    return run


def _has_shared_ids(run: Run, ids: str) -> bool:
    """Rows that hold their own references need no id, so one that fails to name them is dropped."""
    if run.references is None or run.by_position:
        return False
    with suppress(FileError):  # a bad id is reported when the run is joined
        return questions_per_id(run.records, ids, run.question or run.references) > 1
    return False


def _reference_column(records: Records) -> str | None:
    if plain := records.find(*REFERENCE_LIST_COLUMNS, *REFERENCE_COLUMNS):
        return plain
    spelled_out = [
        title
        for title in records.titles.values()
        if (words := _words_of(title)) and _is_plainly_true(words) and not records.is_binary(title)
    ]
    return records.find("answer", *INDEX_COLUMNS, *VAGUE_REFERENCE_COLUMNS, *spelled_out)
