"""A finished run, loaded to predict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vqabench.catalog import run_info
from vqabench.catalog.run_info import RunInfo, read_run_info
from vqabench.core.benchmark import Benchmark
from vqabench.devices import World, join_world
from vqabench.errors import FileError, MatchError
from vqabench.features.importing import kind_of_source
from vqabench.features.store import FeatureStore
from vqabench.io.columns import Ints, Mask
from vqabench.io.storage import PathLike
from vqabench.training import checkpoints, run_folder, sources
from vqabench.training.catalogue import entry_of
from vqabench.training.engine import Engine
from vqabench.training.feeding import Feeder, RegionBank
from vqabench.training.model import Model, Sizes
from vqabench.training.recipes import SMALL, Recipe, load_recipe
from vqabench.training.vocabulary import Vocabulary


def model_class(info: RunInfo) -> type[Model]:
    found: type[Model] = entry_of(info.model).load(info.model, info.task)
    return found


def stored_recipe(folder: Path, info: RunInfo) -> Recipe:
    return load_recipe(model_class(info).recipes, folder / run_info.RECIPE, SMALL)


def finished_weights(folder: Path) -> checkpoints.Tensors:
    if not (folder / run_info.WEIGHTS).is_file():
        raise FileError(f"{folder} has no weights yet. Finish its training with --resume.")
    return checkpoints.read_tensors(folder / run_info.WEIGHTS)[0]


def refuse_other_features(run: object, info: RunInfo, store: FeatureStore) -> None:
    same_kind = kind_of_source(store.source) == kind_of_source(info.feature_source or "")
    if store.width != info.feature_width or not same_kind:
        raise MatchError(
            f"{run} learned from features {info.feature_width} wide ({info.feature_source}), and "
            f"those of {store.name} are {store.width} wide ({store.source}). Use the same kind."
        )


@dataclass(frozen=True)
class Split:
    """The items of a benchmark that are in play, and where their features are."""

    benchmark: Benchmark
    items: Mask
    images: Ints

    @classmethod
    def of(
        cls, benchmark: Benchmark, items: Mask, store: FeatureStore | None, missing: str
    ) -> "Split":
        benchmark.questions()  # fails now, and not after the training
        if store is None:
            return cls(benchmark, items, benchmark.images)
        rows = sources.feature_rows(store, benchmark, items, missing)
        return cls(benchmark, items & (rows >= 0), rows)


@dataclass(frozen=True)
class Learner:
    """A model with all that it takes to feed it."""

    model: Model
    recipe: Recipe
    vocabulary: Vocabulary
    world: World

    @classmethod
    def load(cls, folder: Path, world: World) -> "Learner":
        info, vocabulary = read_run_info(folder), run_folder.read_vocabulary(folder)
        recipe = stored_recipe(folder, info)
        model = model_class(info).build(recipe.model, Sizes(vocabulary, info.feature_width))
        checkpoints.load_weights(model, finished_weights(folder), folder / run_info.WEIGHTS)
        return cls(model.to(world.device).eval(), recipe, vocabulary, world)

    @property
    def engine(self) -> Engine:
        return Engine(self.model, self.recipe.training, self.world)

    @property
    def sees_images(self) -> bool:
        return self.model.region_form(self.recipe.model) is not None

    def feeder(self, split: Split, store: FeatureStore | None) -> Feeder:
        examples = self.model.examples(split.benchmark, self.vocabulary, self.recipe.model)
        form, device, bank = self.model.region_form(self.recipe.model), self.world.device, None
        if form and store:
            used, half = split.images[split.items], self.recipe.training.wants_bfloat16(device.type)
            if self.model.whitening:
                store = self.model.whitening.apply_to(store, used)
            bank = RegionBank(store, used, form, device, half)
        return Feeder(examples, device, bank, split.images[examples.first_rows()])

    def records(self, split: Split, store: FeatureStore | None) -> list[dict[str, Any]]:
        feeder = self.feeder(split, store)
        units = np.unique(feeder.examples.unit_of[split.items])
        return feeder.examples.records(units, self.engine.predict(feeder, units))


def predict_run(
    folder: Path, test: Benchmark, features: PathLike | None, missing: str, device: str | None
) -> list[dict[str, Any]]:
    world = join_world(device)
    learner, info, store = Learner.load(folder, world), read_run_info(folder), None
    if learner.sees_images:
        store = sources.load_features(features or info.features, test)
        refuse_other_features(folder, info, store)
    split = Split.of(test, sources.items_to_answer(test), store, missing)
    return learner.records(split, store)
