"""A changing-priors split of any benchmark, in the official layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from vqabench.catalog.loading import load_benchmark
from vqabench.core.benchmark import Benchmark, Origin
from vqabench.errors import MatchError, UsageError, listed
from vqabench.io.columns import Column, Ids, Ints, as_ids
from vqabench.io.reading import paused_collector
from vqabench.io.storage import PathLike, atomic_folder, refuse_occupied
from vqabench.priors.assignment import assign_to_test
from vqabench.priors.distributions import pair_codes, shared_types
from vqabench.priors.official_files import write_split
from vqabench.progress import progress
from vqabench.report.document import Document, Renderable, Table
from vqabench.tasks.vqa import VqaBenchmark, require_vqa

SPLITS = ("train", "val", "test")
TEST_SHARE, VAL_SHARE_OF_TRAIN = 1 / 3, 0.1
WANTED_COVERAGE = 0.95


@dataclass(frozen=True)
class Resplit(Renderable):
    folder: Path
    seed: int
    questions: dict[str, int]
    coverage: float  # of the test groups' words, by train
    synthetic: bool

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"folder": str(self.folder)}

    def summary_rows(self) -> list[dict[str, Any]]:
        return [{"split": split, "questions": n} for split, n in self.questions.items()]

    def document(self) -> Document:
        rows = [
            [s, f"{n:,}", str(self.folder / f"{s}_annotations.json")]
            for s, n in self.questions.items()
        ]
        remarks = [
            "No question type has an answer in both train and test. Val has train's priors.",
            f"Train covers {self.coverage:.1%} of the test concepts."
            + " That is low: there are too few groups to share their words."
            * (self.coverage < WANTED_COVERAGE),
        ]
        title = f"CP-style split{' of synthetic data' * self.synthetic}, seed {self.seed}"
        return Document(
            title, [Table(["Split", "Questions", "File"], rows, text_columns=(0, 2))], remarks
        )


def resplit(
    benchmarks: Sequence[PathLike | Benchmark] | PathLike | Benchmark,
    out: PathLike,
    *,
    seed: int = 0,
) -> Resplit:
    """Pool the benchmarks, and write train, val and test into the new folder `out`."""
    out = Path(out)
    refuse_occupied(out)
    if seed < 0:
        raise UsageError("The seed runs from 0 up.")
    with paused_collector(), progress("Splitting", 2 + len(SPLITS)) as advance:
        sources = [require_vqa(load_benchmark(each), "resplit") for each in listed(benchmarks)]
        pool = _pooled(sources)
        advance(1)
        sides, coverage = _sides(pool, seed)
        advance(1)
        with atomic_folder(out) as folder:
            for side, split in enumerate(SPLITS):
                write_split(folder, split, pool, np.flatnonzero(sides == side), seed)
                advance(1)
    counts = dict(zip(SPLITS, np.bincount(sides, minlength=3).tolist(), strict=True))
    return Resplit(out, seed, counts, coverage, pool.origin.synthetic)


def _joined(columns: Sequence[Column]) -> Column:
    table = Column.of(chain.from_iterable(column.labels for column in columns))
    starts = np.cumsum([0, *(len(column.labels) for column in columns)])
    codes = [
        table.codes[column.codes + start] for column, start in zip(columns, starts, strict=False)
    ]
    return Column(np.concatenate(codes), table.labels)


def _pooled(sources: list[VqaBenchmark]) -> VqaBenchmark:
    """All questions, each once and in the order of their ids."""
    ids: Ids = np.concatenate([source.ids for source in sources])
    ids = as_ids(ids.tolist()) if ids.dtype == object else ids
    names = [
        name
        for name in sources[0].annotations.columns
        if all(name in s.annotations.columns for s in sources)
    ]
    columns = {name: _joined([s.annotations.columns[name] for s in sources]) for name in names}
    columns["question_type"] = _joined(shared_types(*sources))
    columns["answer_type"] = _joined([source.task.answer_types for source in sources])
    columns["question"] = _joined([source.questions() for source in sources])
    answers = _joined([source.task.humans.answers.raw for source in sources])
    counts = np.concatenate([source.task.humans.counts for source in sources])
    _, firsts, twins = np.unique(ids, return_index=True, return_inverse=True)
    for column in filter(None, map(columns.get, ("question", "image_id"))):
        if len(clashes := np.flatnonzero(column.codes != column.codes[firsts[twins]])):
            raise MatchError(
                f"The id {ids[clashes[0]]} names different questions in these benchmarks. "
                "Give each question its own id."
            )
    synthetic = any(source.origin.synthetic for source in sources)
    origin = Origin("the pool", synthetic=synthetic)
    return VqaBenchmark.from_columns(origin, ids, columns, answers, counts, firsts)


def _sides(pool: VqaBenchmark, seed: int) -> tuple[Ints, float]:
    """Each question's position in SPLITS, and the share of test concepts that train has."""
    types, answers = (
        pool.annotations.columns["question_type"].sorted(),
        pool.task.humans.most_common.sorted(),
    )
    pairs = pair_codes(types.codes, answers.codes)
    _, firsts, groups, sizes = np.unique(pairs, True, True, True)
    if len(sizes) < 2:
        raise UsageError("All questions have one type and answer, so they can't be split by it.")
    concepts = [
        list(dict.fromkeys(f"{types[row]} {answers[row]}".split())) for row in firsts.tolist()
    ]
    in_test = assign_to_test(concepts, sizes, TEST_SHARE, seed)
    sides = np.where(in_test[groups], SPLITS.index("test"), SPLITS.index("train"))
    # Val draws from each group's later questions, so that train keeps every group.
    rest = np.setdiff1d(np.flatnonzero(sides == 0), firsts, assume_unique=True)
    wanted = min(len(rest), max(1, round(VAL_SHARE_OF_TRAIN * (sides == 0).sum())))
    sides[np.random.default_rng([seed, 1]).choice(rest, wanted, replace=False)] = SPLITS.index(
        "val"
    )
    known = {word for group in np.flatnonzero(~in_test).tolist() for word in concepts[group]}
    tested = np.flatnonzero(in_test).tolist()
    found = sum(sizes[group] * len(known.intersection(concepts[group])) for group in tested)
    return sides, float(
        found / max(1, sum(sizes[group] * len(concepts[group]) for group in tested))
    )
