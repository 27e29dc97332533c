"""What the plot of the priors shows, whether it is drawn in a file or on a page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vqabench.priors.distributions import Counts, SplitPair, pair_codes

COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")


@dataclass(frozen=True)
class Panel:
    """One question type. A bar has a share for each answer, or none if it lacks the type."""

    question_type: str
    questions: int
    answers: list[str]
    bars: list[tuple[str, list[float]]]


def panel_of(
    pair: SplitPair, code: int, questions: int, bars: Sequence[tuple[str, Counts]]
) -> Panel:
    weights = Counter[int]()
    for _, counts in bars:
        for answer, share in counts.commonest(code, len(COLORS) + 1):
            if answer < len(pair.answer_names):
                weights[answer] += round(1e6 * share)
    answers = [answer for answer, _ in weights.most_common(len(COLORS))]
    pairs = pair_codes(np.full(len(answers), code), np.array(answers))
    return Panel(
        pair.type_names[code],
        questions,
        [pair.answer_names[answer] or "(blank)" for answer in answers],
        [(name, c.share_of(pairs).tolist() if c.totals[code] else []) for name, c in bars],
    )
