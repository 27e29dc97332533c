"""Whether a run's mistakes lean toward the training prior, or away from it.

A mistake is an answer other than the most common human one. The rules look at where the mistakes
go and not at how many there are, so that a strong run and a weak one are read alike.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from vqabench.io.columns import Floats, Ints, Mask
from vqabench.stats.bootstrap import Z_95
from vqabench.stats.scores import MIN_IMAGES

FOLLOWS, INVERTS, NEITHER = "follows", "inverts", "neither"
# A lean counts once it has gone this part of the way from chance to all mistakes, or to none.
NOTABLE_LEAN = 0.2
# Few mistakes on the prior are weak evidence alone, so there it must fall to this part of chance.
AVOIDANCE = 0.25
# Slips such as miscounting by one can't explain giving the prior this much more often than humans.
BEYOND_SLIPS = 0.2
# Where mistakes can go only one way, following the prior takes this many times the humans' rate.
_ONE_SIDED_EXCESS = 1.5
_NEARLY_AS_OFTEN = 0.9
_LEAST_YES_NO_SHARE = 0.2
_LEAST_CONTROL_IMAGES = 30

PRIOR = "The prior is the commonest training answer to questions that open with the same words."
RULE = (
    f"{PRIOR} A run follows it if its mistakes land on that answer clearly more often than by "
    "chance, and inverts it if they avoid it. How many mistakes it makes plays no part."
)
ONE_SIDED = (
    "The prior is right on almost no yes-or-no question here, so mistakes can go only one way. The "
    "figure is how often the run gives the prior, and chance is how often one human does. "
    "In-domain scores can tell a very good run from one that inverts the prior."
)


@dataclass(frozen=True)
class Questions:
    """What the rules need to know of each question, whatever the run."""

    images: Ints
    truth: Ints
    is_yes_or_no: Mask  # its truth is
    prior_opposes: Mask  # the prior is yes where the truth is no, or the reverse
    prior_agrees: Mask
    humans_mistaken: Floats  # the share of its humans
    humans_on_prior: Floats
    humans_opposing: Floats  # who said no where the truth is yes, or the reverse
    test_guess: Floats  # how often a wrong draw from its type's test answers is the prior
    train_guess: Floats

    def take(self, items: Mask | Ints) -> "Questions":
        return Questions(*(getattr(self, field.name)[items] for field in fields(self)))


@dataclass(frozen=True)
class Replies:
    """For each question, the share of a run's seeds that did each thing."""

    right: Floats
    on_prior: Floats
    opposing: Floats
    on_rival: Floats  # wrongly gave another training answer of the type, of the right kind

    def take(self, items: Mask | Ints) -> "Replies":
        return Replies(*(getattr(self, field.name)[items] for field in fields(self)))


@dataclass(frozen=True)
class Lean:
    """The percentage of mistakes that go toward the prior, beside what chance gives."""

    reading: str
    percent: float | None = None  # None with too few mistakes to tell
    ci: tuple[float, float] | None = None
    chance: float | None = None
    one_sided: bool = False

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"ci": self.ci and list(self.ci)}


def lean_of(questions: Questions, replies: Replies) -> Lean:
    """The reading of one answer type."""
    two_way = questions.is_yes_or_no & (questions.prior_opposes | questions.prior_agrees)
    if two_way.mean() >= _LEAST_YES_NO_SHARE and questions.is_yes_or_no.mean() > 0.5:
        return _yes_or_no_lean(questions, replies)
    return _open_lean(questions, replies)


def _open_lean(questions: Questions, replies: Replies) -> Lean:
    """Where the prior is wrong: how many of the mistakes are the prior's answer?"""
    tempted = ~questions.prior_agrees
    mistakes = (1 - replies.right) * tempted
    if (images := _count_images(questions, mistakes > 0)) < MIN_IMAGES:
        return Lean(NEITHER)
    share = float(replies.on_prior[tempted].sum() / mistakes.sum())
    low, high = _wilson(share, images)
    by_humans = []
    if humans_mistakes := questions.humans_mistaken[tempted].sum():
        by_humans.append(float(questions.humans_on_prior[tempted].sum() / humans_mistakes))
    most = float(np.average(questions.test_guess, weights=mistakes))
    if (replies.on_prior - questions.humans_on_prior)[tempted].mean() < BEYOND_SLIPS:
        most = max([most, *by_humans])
    least = min([float(np.average(questions.train_guess, weights=mistakes)), *by_humans])
    if _is_above(share, low, most):
        return _lean(FOLLOWS, share, (low, high), most)
    if share <= AVOIDANCE * least and high < least and _avoids_prior(questions, replies):
        return _lean(INVERTS, share, (low, high), least)
    return _lean(NEITHER, share, (low, high), most)


def _avoids_prior(questions: Questions, replies: Replies) -> bool:
    """Nonsense and near misses avoid the prior too. Only an inverter picks the type's other
    training answers, and does so even where the prior is right."""
    if replies.on_rival.sum() <= (1 - replies.right).sum() / 2:
        return False
    agrees = questions.prior_agrees
    if _count_images(questions, agrees) < MIN_IMAGES:
        return True
    where_right, where_wrong = replies.on_rival[agrees].mean(), replies.on_rival[~agrees].mean()
    return bool(where_right >= _NEARLY_AS_OFTEN * where_wrong)


def _yes_or_no_lean(questions: Questions, replies: Replies) -> Lean:
    """Does it err more often where the prior points to the wrong answer than where it doesn't?

    True yeses and true noes weigh the same on both sides, so a plain liking for yes cancels.
    """
    said_either = replies.right + replies.opposing
    is_two_sided = _count_images(questions, questions.prior_agrees) >= _LEAST_CONTROL_IMAGES
    least_control = MIN_IMAGES if is_two_sided else _LEAST_CONTROL_IMAGES
    tempted = _by_truth(questions, questions.prior_opposes, MIN_IMAGES)
    others = _by_truth(questions, ~questions.prior_opposes, least_control)

    def is_answered(cell: Mask) -> bool:
        return _count_images(questions, cell & (said_either > 0)) >= MIN_IMAGES

    # The benchmark settles which questions are compared. If the run's own yeses and noes did,
    # true yeses could end up against true noes, and a liking for yes would pass for a lean.
    if on_both_sides := sorted(tempted.keys() & others.keys()):
        usable = [t for t in on_both_sides if is_answered(tempted[t]) and is_answered(others[t])]
        sides = [[cells[truth] for truth in usable] for cells in (tempted, others)]
    else:
        sides = [list(filter(is_answered, cells.values())) for cells in (tempted, others)]
    if all(sides):
        flips = replies.opposing / np.maximum(said_either, 1e-9)
        answered = [[cell & (said_either > 0) for cell in side] for side in sides]
        return _two_sided_lean(questions, flips, *answered)
    if is_two_sided or not any(map(is_answered, tempted.values())):
        return Lean(NEITHER)
    return _one_sided_lean(questions, replies, list(tempted.values()))


def _by_truth(questions: Questions, among: Mask, least_images: int) -> dict[int, Mask]:
    """The true yeses and the true noes among some questions, where there are enough."""
    truths = np.unique(questions.truth[questions.is_yes_or_no]).tolist()
    cells = {truth: among & (questions.truth == truth) for truth in truths}
    return {t: cell for t, cell in cells.items() if _count_images(questions, cell) >= least_images}


def _two_sided_lean(
    questions: Questions, flips: Floats, tempted: list[Mask], others: list[Mask]
) -> Lean:
    def rate(values: Floats, cells: list[Mask]) -> float:
        return float(np.mean([values[cell].mean() for cell in cells]))

    toward, away = rate(flips, tempted), rate(flips, others)
    if not toward + away:
        return Lean(NEITHER)
    chances = [0.5]
    humans = [rate(questions.humans_opposing, cells) for cells in (tempted, others)]
    if all(humans):
        chances.append(humans[0] / sum(humans))
    # The number of mistakes that two equal sides would need to be as precise as these.
    variance = sum(
        1 / (len(cells) ** 2 * _count_images(questions, cell))
        for cells in (tempted, others)
        for cell in cells
    )
    share = toward / (toward + away)
    low, high = _wilson(share, 2 * (toward + away) / variance)
    if _is_above(share, low, max(chances)):
        return _lean(FOLLOWS, share, (low, high), max(chances))
    if _is_above(1 - share, 1 - high, 1 - min(chances)):
        return _lean(INVERTS, share, (low, high), min(chances))
    return _lean(NEITHER, share, (low, high), max(chances) if share > 0.5 else min(chances))


def _one_sided_lean(questions: Questions, replies: Replies, cells: list[Mask]) -> Lean:
    """With only the humans to compare, true yeses and true noes must tell one story."""
    leans = []
    for cell in cells:
        share = float(replies.opposing[cell].mean())
        humans = float(questions.humans_opposing[cell].mean())
        low, high = _wilson(share, _count_images(questions, cell))
        chance = humans or 0.5  # with one answer to a question, a coin stands in for the humans
        reading = NEITHER
        if share >= _ONE_SIDED_EXCESS * chance and low > chance:
            reading = FOLLOWS
        elif 1 - replies.right[cell].mean() <= AVOIDANCE * humans and high < humans:
            reading = INVERTS
        leans.append(_lean(reading, share, (low, high), chance))
    weakest = min(leans, key=lambda lean: abs((lean.percent or 0) - (lean.chance or 0)))
    agreed = len({lean.reading for lean in leans}) == 1
    return replace(weakest, reading=weakest.reading if agreed else NEITHER, one_sided=True)


def _lean(reading: str, share: float, ci: tuple[float, float], chance: float) -> Lean:
    return Lean(reading, 100 * share, (100 * ci[0], 100 * ci[1]), 100 * chance)


def _is_above(share: float, low: float, chance: float) -> bool:
    return share >= chance + NOTABLE_LEAN * (1 - chance) and low > chance


def _count_images(questions: Questions, items: Mask) -> int:
    return int(np.count_nonzero(np.bincount(questions.images[items])))


def _wilson(share: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval, which unlike a bootstrap has a width at 0 and at 1."""
    weight = Z_95**2 / trials
    middle = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(max(0, weight * share * (1 - share)) + weight**2 / 4) / (1 + weight)
    return max(0.0, middle - reach), min(1.0, middle + reach)
