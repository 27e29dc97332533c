"""Coverage of the intervals, false alarms of the tests, and their power. The data is simulated."""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from vqabench.stats.inference import Estimate, Resampling, paired_test
from vqabench.stats.scores import ItemScores

RESAMPLES = 1_000
POWER_GAPS = (1, 5)  # points out of 100
POWER_TRIALS = 200
QUESTIONS_PER_IMAGE = (3, 3, 3, 3, 3, 4, 4, 5, 6, 7, 9, 14)


@dataclass(frozen=True)
class Seeds:
    a: int = 1
    b: int = 1
    spread: float = 0.0  # the standard deviation between seeds, in points

    def __str__(self):
        return (
            "One run each"
            if self.a == self.b == 1
            else f"{self.a} v {self.b} seeds, ±{self.spread}"
        )


ONE_RUN = Seeds()
SEED_SETTINGS = (
    Seeds(2, 2, 0.1),
    Seeds(2, 2, 1.0),
    Seeds(3, 1, 1.0),
    Seeds(3, 3, 0.1),
    Seeds(3, 3, 1.0),
    Seeds(5, 3, 0.3),
)


class World:
    """Methods whose skill on an item is standard normal around their level.

    The skill's variance is shared out between the image, the item, the method's own ease with the
    image, and chance. A subclass turns skills into one metric's scores.
    """

    scale = 1  # the metric's units in one point out of 100

    def images(self, rng, questions):
        raise NotImplementedError

    def scorer(self, rng, images):
        """Draws a benchmark, and returns the function from skills to scores on it."""
        raise NotImplementedError

    def truth(self, level=0.0):
        raise NotImplementedError

    def level_for(self, gap):
        """The level of a method that is better by `gap` points."""
        return brentq(lambda level: self.truth(level) - self.truth() - gap * self.scale, -1, 1)

    def simulate(self, rng, questions, seeds=ONE_RUN, level=0.0, level_spread=0.0):
        """Two methods on a fresh benchmark. A has `level`, and B has 0."""
        images = self.images(rng, questions)
        score = self.scorer(rng, images)

        def normal(*shape):
            return rng.standard_normal(shape, np.float32)

        shared = 0.4 * normal(images[-1] + 1)[images] + 0.6 * normal(len(images))

        def method(count, own_level):
            own = shared + 0.35 * normal(images[-1] + 1)[images]
            levels = own_level + level_spread * normal(count, 1)
            return score(own + levels + 0.3575**0.5 * normal(count, len(images)))

        return method(seeds.a, level), method(seeds.b, 0.0)


class VqaAccuracy(World):
    credits = np.array([0, 0.3, 0.6, 0.9, 1])
    cuts = (-0.45, -0.25, -0.1, 0.05)  # about 57% accuracy

    def images(self, rng, questions):
        sizes = rng.choice(QUESTIONS_PER_IMAGE, questions // 3 + 1)
        return np.repeat(np.arange(len(sizes)), sizes)[:questions]

    def scorer(self, rng, images):
        def score(skills):
            passed = sum((skills > cut).view(np.uint8) for cut in self.cuts)
            return ItemScores(self.credits.take(passed), images)

        return score

    def truth(self, level=0.0):
        return 100 * float(np.diff(self.credits) @ ndtr(level - np.array(self.cuts)))


def rates(world, questions, trials, seeds=ONE_RUN, gap=0):
    """The percentages of B's intervals that hold the truth, and of tests that find a difference."""
    rng = np.random.default_rng([questions, seeds.a, seeds.b, round(10 * seeds.spread), gap])
    levels = world.level_for(gap), world.level_for(seeds.spread)
    truth, covered, rejected = world.truth(), 0, 0
    for trial in range(trials):
        a, b = world.simulate(rng, questions, seeds, *levels)
        resampling = Resampling(RESAMPLES, trial)
        if seeds == ONE_RUN and not gap:
            low, high = Estimate(b, resampling).ci
            covered += low <= truth <= high
        rejected += paired_test(a, b, resampling).significant
    return 100 * covered / trials, 100 * rejected / trials


def print_table(name, world, trials_by_size, settings):
    """`trials_by_size` has the trials for one run each, and for the settings with seeds."""
    gaps = " and ".join(map(str, POWER_GAPS))
    print(f"{name}: false alarms, then power at {gaps} points\n")
    titles = ["Questions", "Trials", "Coverage", *map(str, (ONE_RUN, *settings))]
    print(f"| {' | '.join(titles)} |\n|{'--:|' * len(titles)}")
    for questions, (single_trials, seeded_trials) in trials_by_size.items():
        cells = [f"{questions:,}", f"{single_trials:,} / {seeded_trials:,}"]
        for seeds in (ONE_RUN, *settings):
            trials = single_trials if seeds == ONE_RUN else seeded_trials
            coverage, false_alarms = rates(world, questions, trials, seeds)
            if seeds == ONE_RUN:
                cells.append(f"{coverage:.1f}")
            power_trials = min(POWER_TRIALS, trials // 5)
            power = [rates(world, questions, power_trials, seeds, gap)[1] for gap in POWER_GAPS]
            cells.append(f"{false_alarms:.1f} ({', '.join(f'{share:.0f}' for share in power)})")
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


TABLES = {
    "vqa": (
        VqaAccuracy(),
        {200: (4_000, 4_000), 2_000: (2_000, 4_000), 20_000: (1_200, 1_500), 200_000: (800, 400)},
        SEED_SETTINGS,
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("metrics", nargs="*", help=f"Some of {', '.join(TABLES)}; all by default.")
    for name in parser.parse_args().metrics or TABLES:
        print_table(name, *TABLES[name])


if __name__ == "__main__":
    main()
