"""Coverage of the intervals, and how often the tests reject a true null. The data is simulated."""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from vqabench.stats.inference import Estimate, Resampling, paired_test
from vqabench.stats.scores import ItemScores

CREDITS = np.array([0, 0.3, 0.6, 0.9, 1])
CUTS = np.array([-0.45, -0.25, -0.1, 0.05])  # on the skill scale: about 57% accuracy
QUESTIONS_PER_IMAGE = (3, 3, 3, 3, 3, 4, 4, 5, 6, 7, 9, 14)
SLOPE = 39  # points of accuracy per unit of skill
SEED_SETTINGS = ((3, 3, 0.1), (3, 3, 1.0), (2, 2, 1.0), (3, 1, 1.0), (5, 3, 0.3))


def true_accuracy():
    from scipy.special import ndtr

    return 100 * float(np.diff(CREDITS) @ ndtr(-CUTS))


def simulate(rng, questions, seeds_a=1, seeds_b=1, spread=0.0):
    """Two equally good methods. Each has its own ease per image, and each seed its own level."""
    sizes = rng.choice(QUESTIONS_PER_IMAGE, questions)
    images = np.repeat(np.arange(questions), sizes)[:questions]

    def per_image():
        return rng.standard_normal(images[-1] + 1)[images]

    shared = 0.4 * per_image() + 0.6 * rng.standard_normal(questions)

    def method(seeds):
        own = shared + 0.35 * per_image() + rng.normal(0, spread / SLOPE, (seeds, 1))
        skill = own + 0.3575**0.5 * rng.standard_normal((seeds, questions))
        return ItemScores(CREDITS[np.searchsorted(CUTS, skill)], images)

    return method(seeds_a), method(seeds_b)


def single_runs(questions, trials):
    """The percentages of intervals that cover the truth, and of true nulls rejected."""
    rng, truth, covered, rejected = np.random.default_rng(questions), true_accuracy(), 0, 0
    for trial in range(trials):
        a, b = simulate(rng, questions)
        low, high = Estimate(a, Resampling(1_000, trial)).ci
        covered += low <= truth <= high
        rejected += paired_test(a, b, Resampling(1_000, trial)).significant
    return 100 * covered / trials, 100 * rejected / trials


def several_seeds(questions, trials, setting):
    rng = np.random.default_rng([questions, *setting[:2]])
    tests = (paired_test(*simulate(rng, questions, *setting), Resampling()) for _ in range(trials))
    return 100 * sum(test.significant for test in tests) / trials


def row(questions, trials):
    figures = [
        *single_runs(questions, trials),
        *(several_seeds(questions, trials, s) for s in SEED_SETTINGS),
    ]
    return (
        f"| {questions:,} | {trials:,} | "
        + " | ".join(f"{figure:.1f}" for figure in figures)
        + " |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int)
    titles = ["Questions", "Trials", "Coverage", "One run each"]
    titles += [f"{a} v {b} seeds, ±{spread}" for a, b, spread in SEED_SETTINGS]
    print(f"| {' | '.join(titles)} |\n|{'--:|' * len(titles)}")
    with ProcessPoolExecutor(parser.parse_args().processes) as processes:
        for line in processes.map(row, (200, 2_000, 20_000, 200_000), (4_000, 4_000, 4_000, 2_000)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
