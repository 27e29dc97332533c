"""The extractors by name, and their use on a column of replies.

An extractor is a function of the reply, the question and the options. It gives the answer inside
the reply, or None if that can't be read. It never sees the references.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from string import ascii_uppercase

import numpy as np

from vqabench.io.columns import Column, Mask, TextLists
from vqabench.plugins import Plugins
from vqabench.progress import progress

Extractor = Callable[[str, str, Sequence[str]], str | None]
AUTO, NONE, SENTENCE = "auto", "none", "sentence"
LETTERS = ascii_uppercase
_LONG_WORK_FROM, _STEP = 50_000, 2_000  # replies
# `auto` is each task's own, and `none` changes nothing.
EXTRACTORS = Plugins("extractor", {SENTENCE: "vqabench.answers.extractors:sentence"}, (AUTO, NONE))


def sentence(reply: str, question: str, options: Sequence[str]) -> str | None:
    from vqabench.answers.extraction.sentences import short_answer

    return short_answer(reply, question)


def extract_each(replies: Column, extract: Callable[[str], str | None]) -> tuple[Column, Mask]:
    """The answers, blank where unread, and which those are; for a rule of the reply alone."""
    answers, unread = _collect(map(extract, replies.labels), len(replies.labels))
    return replies.relabelled(answers), unread[replies.codes]


def extract_in_context(
    replies: Column, questions: Column | None, options: TextLists | None, extract: Extractor
) -> tuple[Column, Mask]:
    """Like `extract_each`, for an extractor that reads the question or the options too."""
    asked = questions.tolist() if questions else [""] * len(replies)
    offered = options or [()] * len(replies)
    answers, unread = _collect(map(extract, replies.tolist(), asked, offered), len(replies))
    return Column.of(answers), unread


def _collect(readings: Iterator[str | None], count: int) -> tuple[list[str], Mask]:
    answers: list[str | None] = []
    with progress("Reading replies", count, shown=count > _LONG_WORK_FROM) as advance:
        while step := list(islice(readings, _STEP)):
            answers += step
            advance(len(step))
    unread = np.array([answer is None for answer in answers], bool)
    return [answer or "" for answer in answers], unread
