"""One run against the training prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vqabench.io.columns import Column, Floats, Ints, Mask
from vqabench.priors.distributions import Counts, SplitPair, divergences, pair_codes
from vqabench.stats.inference import Estimate, group_gap
from vqabench.stats.scores import ItemScores
from vqabench.tasks.vqa import VqaResult

FOLLOWS, INVERTS, NEITHER, UNCLEAR = "follows", "inverts", "neither", "unclear"
# A gap counts when its interval excludes zero and it is at least this many points.
NOTABLE_GAP = 10.0
GAP_RULE = (
    f"A run follows the prior if, within question types, it scores at least {NOTABLE_GAP:g} points "
    "higher where the prior is right than where it is wrong, and that gap's interval excludes 0. "
    "It inverts the prior if it scores that much lower."
)
MISTAKE_RULE = (
    "Too few images lie on one side of the gap, so runs are read by mistakes. A run follows the "
    f"prior if it gives the prior's answer at least {NOTABLE_GAP:g} points more often than it "
    "scores. It inverts the prior if that holds for the type's other training answers, and it "
    "gives those at least four times as often as the prior's."
)
_SENTENCES = {
    FOLLOWS: "follows the prior",
    INVERTS: "inverts the prior",
    NEITHER: "neither follows nor inverts the prior",
    UNCLEAR: "can't be read: there are too few questions where the prior is wrong",
}


@dataclass(frozen=True)
class Gap:
    difference: float
    ci: tuple[float, float] | None


@dataclass(frozen=True)
class RunReading:
    result: VqaResult
    prior_right: Estimate | None
    prior_wrong: Estimate | None
    gap: Gap | None
    gap_within_types: Gap | None
    echoes_prior: Estimate | None  # how often it gives the prior's answer where that is wrong
    strays: Estimate | None  # how often it wrongly gives another training answer there
    by_frequency: dict[str, Estimate | None]
    answers: Counts
    to_train: Floats
    to_test: Floats
    in_domain: VqaResult | None

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def rule(self) -> str:
        return GAP_RULE if self.gap_within_types and self.gap_within_types.ci else MISTAKE_RULE

    @property
    def reading(self) -> str:
        if (gap := self.gap_within_types) and gap.ci:
            if abs(gap.difference) < NOTABLE_GAP or gap.ci[0] <= 0 <= gap.ci[1]:
                return NEITHER
            return FOLLOWS if gap.difference > 0 else INVERTS
        if not (self.prior_wrong and self.prior_wrong.ci and self.echoes_prior and self.strays):
            return UNCLEAR
        bar = self.prior_wrong.value + NOTABLE_GAP
        if self.echoes_prior.value >= bar:
            return FOLLOWS
        avoids_prior = 4 * self.echoes_prior.value <= self.strays.value
        return INVERTS if avoids_prior and self.strays.value >= bar else NEITHER

    @property
    def sentence(self) -> str:
        return f"{self.name} {_SENTENCES[self.reading]}."

    @property
    def drop(self) -> float | None:
        return self.in_domain.overall.value - self.result.overall.value if self.in_domain else None

    def closer_to(self, type_code: int) -> str:
        lean = self.to_test[type_code] - self.to_train[type_code]
        return "neither" if abs(lean) < 1e-12 else "train" if lean > 0 else "test"

    def to_dict(self, type_names: list[str]) -> dict[str, Any]:
        def plain(estimate: Estimate | None) -> dict[str, Any] | None:
            return None if estimate is None else estimate.to_dict()

        return {
            "name": self.name,
            "reading": self.reading,
            "sentence": self.sentence,
            "rule": self.rule,
            "overall": self.result.overall.to_dict(),
            "prior_right": plain(self.prior_right),
            "prior_wrong": plain(self.prior_wrong),
            "gap": self.gap,
            "gap_within_types": self.gap_within_types,
            "gives_prior_when_wrong": self.echoes_prior and self.echoes_prior.to_dict("percent"),
            "by_training_frequency": {key: plain(e) for key, e in self.by_frequency.items()},
            "question_types": {
                type_names[code]: {
                    "to_train": float(self.to_train[code]),
                    "to_test": float(self.to_test[code]),
                    "closer_to": self.closer_to(code),
                }
                for code in np.flatnonzero(self.answers.totals).tolist()
            },
            "in_domain": self.in_domain and self.in_domain.overall.to_dict(),
            "drop": self.drop,
        }


def read_run(
    pair: SplitPair, test: Counts, result: VqaResult, in_domain: VqaResult | None
) -> RunReading:
    types, truth = pair.test_types[result.rows], pair.test_answers[result.rows]
    prior, scores = pair.priors[types], result.scores
    is_right = prior == truth

    def where(items: Mask, values: Floats = scores) -> Estimate | None:
        return result.estimate_of(values, np.flatnonzero(items)) if items.any() else None

    def gap(items: Mask, strata: Ints) -> Gap | None:
        chosen = ItemScores(scores, result.benchmark.images[result.rows]).take(items)
        found = group_gap(chosen, is_right[items], strata[items])
        return found and Gap(*found)

    given = np.array([_codes(pair, answers.standard) for answers in result.answers])
    own = Counts.of(np.tile(types, len(given)), given.ravel(), len(pair.type_names))
    is_known = np.array([pair.train.share_of(pair_codes(types, seed)) > 0 for seed in given])
    shares = pair.train.share_of(pair_codes(types, truth))
    # Frequent: at least as common as an even split over the type's training answers.
    is_frequent = (
        shares * np.bincount(pair.train.types, minlength=len(pair.type_names))[types] >= 1 - 1e-9
    )
    groups = {"frequent": is_frequent, "rare": ~is_frequent & (shares > 0), "unseen": shares == 0}
    return RunReading(
        result,
        where(is_right),
        where(~is_right),
        gap(types >= 0, np.zeros_like(types)),
        gap(pair.train.totals[types] > 0, types),
        where(~is_right, (given == prior).astype(float)),
        where(~is_right, (is_known & (given != prior) & (given != truth)).astype(float)),
        {name: where(items) for name, items in groups.items()},
        own,
        divergences(own, pair.train),
        divergences(own, test),
        in_domain,
    )


def _codes(pair: SplitPair, spoken: Column) -> Ints:
    """Answers that neither split has share one code past the table."""
    codes = spoken.codes_in(pair.answer_names)
    return np.where(codes < 0, len(pair.answer_names), codes)
