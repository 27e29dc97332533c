"""The data of a run: which items it learns from, which it answers, and their features."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from vqabench.catalog import loading
from vqabench.catalog.run_info import BenchmarkRecord
from vqabench.core.annotations import digest_of
from vqabench.core.benchmark import Benchmark
from vqabench.errors import FileError, MatchError, UsageError, a_few, counted
from vqabench.features import built_in
from vqabench.features.store import FeatureStore, open_store
from vqabench.io.columns import Column, Ints, Mask, image_key
from vqabench.io.storage import PathLike
from vqabench.priors.overlap import also_in
from vqabench.progress import note
from vqabench.training.captions import BUILT_IN_CAPTIONS, load_captions
from vqabench.training.catalogue import CAPTIONS, Entry
from vqabench.training.options import TrainOptions

_BUILT_IN_PAIRS = {
    "vqa": ("shapes-train", "shapes-test"),
    **{t: (f"shapes-{t}-train", f"shapes-{t}-val") for t in ("dialog", "vcr", "refexp")},
}


def load_splits(entry: Entry, options: TrainOptions) -> tuple[Benchmark, Benchmark | None]:
    """The training split, and the benchmark to predict; pretraining has none."""
    if CAPTIONS in entry.by_task:
        if options.benchmark:
            raise UsageError("Pretraining is scored on held-out captions. Leave out -b.")
        return load_captions(str(options.train or BUILT_IN_CAPTIONS)), None
    test, source = None, options.train
    if options.benchmark is not None:
        formats = {"dense": options.dense, "box_format": options.box_format}
        test = loading.load_to_answer(options.benchmark, options.questions, **formats)
    if source is None:
        if test is not None and not test.origin.synthetic:
            raise UsageError(f"Name the split to learn from for {test.name}, with --train.")
        source = _BUILT_IN_PAIRS[test.task.family if test else next(iter(entry.by_task))][0]
    train = loading.load_train_split(source, options.train_questions, box_format=options.box_format)
    task = train.task.family
    if not train.has_truth:
        raise FileError(f"{train.name} holds no ground truth to learn from.")
    if test is None:
        if not train.origin.synthetic:
            raise UsageError(f"Name the benchmark to predict after training on {train.name}: -b")
        test = loading.load_benchmark(_BUILT_IN_PAIRS[task][1])
    if test.task.family != task:
        raise MatchError(f"{train.name} and {test.name} are for different tasks.")
    return train, test


def record_of(benchmark: Benchmark) -> BenchmarkRecord:
    if benchmark.origin.record is None:
        raise UsageError(f"{benchmark.name} has no file or name by which a run could record it.")
    return benchmark.origin.record


def _is_train_split(benchmark: Benchmark) -> Mask | None:
    """RefCOCO keeps all its splits in one file."""
    splits = benchmark.annotations.column("split")
    if splits is None or benchmark.task.family != "refexp":
        return None
    is_train: Mask = splits.codes_in(["train"]) == 0
    return is_train if is_train.any() and not is_train.all() else None


def items_to_answer(test: Benchmark) -> Mask:
    is_train = _is_train_split(test)
    return np.ones(len(test), bool) if is_train is None else ~is_train


def items_to_learn(train: Benchmark, test: Benchmark | None) -> Mask:
    """Never one that is also in the test split, unless the user names one benchmark as both."""
    is_train = _is_train_split(train)
    usable = np.ones(len(train), bool) if is_train is None else is_train
    if test is None:
        return usable
    is_shared = usable & also_in(train, test, items_to_answer(test))
    if np.array_equal(is_shared, usable):
        note(f"{test.name} is also the training data, so its score is no test result.")
        return usable
    if is_shared.any():
        shared = counted(int(is_shared.sum()), train.item_noun)
        note(f"Left {shared} of {train.name} out of training, since {test.name} has them too.")
    return usable & ~is_shared


def seen_in_training(benchmark: Benchmark, train: Benchmark) -> Mask:
    return also_in(benchmark, train, items_to_learn(train, None))


def load_features(features: PathLike | None, benchmark: Benchmark) -> FeatureStore:
    if features is not None:
        return open_store(Path(features).resolve())
    if benchmark.origin.synthetic:
        return built_in.shapes_store()
    folder = benchmark.origin.images or "IMAGE_DIR"
    raise UsageError(
        f"This model needs the image features of {benchmark.name}: give --features FILE.h5. "
        f"Make one with `vqabench features import` or `vqabench features extract {folder}`."
    )


def digest_of_inputs(benchmarks: Iterable[Benchmark], store: FeatureStore | None) -> str:
    """Of what a benchmark's own digest leaves out: the question text, and a sample of features."""
    parts: list[Any] = [b.questions().take(b.annotations.id_order()).tolist() for b in benchmarks]
    if store:
        parts += [store.image_ids, store.features[:: 1 + len(store.features) // 100]]
    return digest_of(*parts)


def feature_rows(store: FeatureStore, benchmark: Benchmark, wanted: Mask, missing: str) -> Ints:
    """Each item's row in the store, or -1."""
    images: Column | None = benchmark.column("image_id")
    if images is None:
        raise FileError(f"{benchmark.name} has no image ids to look up features by.")
    rows = store.rows_of(images)
    if not len(lacking := np.flatnonzero(wanted & (rows < 0))):
        return rows
    absent = images.take(lacking).sorted().labels
    gap = (
        f"{store.name} lacks {counted(len(absent), 'image')} of {benchmark.name} "
        f"({a_few(map(image_key, absent))}), with {len(lacking):,} of "
        f"{counted(int(wanted.sum()), benchmark.item_noun)}"
    )
    if len(lacking) == wanted.sum():
        raise MatchError(f"{gap}. Its own ids are such as {a_few(store.image_ids)}.")
    if missing != "skip":
        raise MatchError(f"{gap}. Add their features, or leave them out with --missing skip.")
    note(f"{gap}; they are left out.")
    return rows


def hold_out(benchmark: Benchmark, usable: Mask, share: float) -> Mask:
    """The items of a share of the images. They are the same for every model and seed."""
    column = benchmark.annotations.columns.get("image_id")
    images = benchmark.images if column is None else column.sorted().codes
    if len(distinct := np.unique(images[usable])) < 2:
        raise UsageError(f"Training needs at least two images, and {benchmark.name} leaves fewer.")
    count = min(max(1, round(share * len(distinct))), len(distinct) - 1)
    return usable & np.isin(images, np.random.default_rng(0).permutation(distinct)[:count])
