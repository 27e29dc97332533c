"""One training run, from its data to its folder."""

from pathlib import Path

import msgspec
import numpy as np
import torch

from vqabench.catalog import run_info
from vqabench.catalog.run_info import PREDICTIONS, RunInfo
from vqabench.core.benchmark import Benchmark
from vqabench.devices import World, join_world
from vqabench.errors import UsageError, counted
from vqabench.features.store import FeatureStore
from vqabench.io.storage import write_file
from vqabench.progress import note
from vqabench.report.plots import draw_learning_curve
from vqabench.training import checkpoints, run_folder, sources, starting
from vqabench.training.checkpoints import Progress
from vqabench.training.options import TrainOptions
from vqabench.training.trained import (
    Learner,
    Split,
    model_class,
    stored_recipe,
)


def fit_run(
    info: RunInfo,
    earlier: RunInfo | None,
    options: TrainOptions,
    train: Benchmark,
    test: Benchmark | None,
) -> Path:
    world = join_world(options.device)
    folder = Path(options.out or "")  # a new one is chosen once the data has been checked
    stored = stored_recipe(folder, earlier) if earlier else None
    recipe = starting.choose_recipe(info, options, train, world.device, stored)
    store = None
    if model_class(info).region_form(recipe.model):
        store = sources.load_features(options.features, train)
        info.feature_source, info.feature_width = store.source, store.width
        info.features = store.name if options.features else None
    info.inputs = sources.digest_of_inputs(filter(None, (train, test)), store)
    if earlier and earlier.inputs != info.inputs:
        raise UsageError(
            f"{folder} was started with other features or question text. "
            "Resume it with the same, or choose another --out."
        )
    if earlier and run_folder.is_finished(folder, earlier):
        return folder

    learned = Split.of(train, sources.items_to_learn(train, test), store, info.missing)
    asked = test and Split.of(test, sources.items_to_answer(test), store, info.missing)
    held_out = sources.hold_out(train, learned.items, recipe.training.held_out)
    rows = np.flatnonzero(learned.items & ~held_out)

    if earlier:
        vocabulary = run_folder.read_vocabulary(folder)
    else:
        vocabulary = starting.build_vocabulary(info, recipe, train, rows)
    sizes = starting.sizes_of(vocabulary, store)
    if earlier and (folder / run_info.CHECKPOINT).exists():
        model = model_class(info).build(recipe.model, sizes)
        checkpoints.load_model(folder / run_info.CHECKPOINT, model)  # the feeder whitens by it
    else:
        model, recipe = starting.new_model(info, recipe, sizes, store)
        if model.whitening and store and not info.init:
            model.whitening.fit(store, learned.images[rows])
    learner = Learner(model.to(world.device), recipe, vocabulary, world)
    feeder = learner.feeder(learned, store)
    units, held_units = (np.unique(feeder.examples.unit_of[part]) for part in (rows, held_out))
    feeder.host_tensors(units[:1], np.zeros(1))  # bad data fails before a folder exists
    model.start_training(feeder.examples, units)

    world.wait()
    folder = folder if options.out else _next_folder(info.model, world)
    if world.leads:
        if not earlier:
            files = {run_info.RECIPE: recipe.to_toml().encode()}
            files[run_info.VOCABULARY] = msgspec.json.encode(vocabulary)
            run_folder.create(folder, info, files)
        weights = sum(weight.numel() for weight in model.parameters())
        note(
            f"{'Resuming' if earlier else 'Training'} {info.model} ({weights:,} weights) in "
            f"{folder}, on {world.device.type}: {counted(len(rows), train.item_noun)} of "
            f"{train.title}, and {int(held_out.sum()):,} held out."
        )

    def report(state: Progress) -> None:
        if world.leads:
            last = state.log[-1]
            note(
                f"Epoch {last.epoch}/{recipe.training.epochs}: loss {last.loss:.3f}, "
                f"held-out {last.held_out:.2f}, {last.seconds:.1f} s"
            )
            _write_log(folder, state)

    checkpoint = folder / run_info.CHECKPOINT
    state = learner.engine.fit(feeder, units, held_units, info.seed, checkpoint, report)
    del feeder  # frees the GPU for the test split's features
    _finish(folder, learner, state, asked or None, store)
    return folder


def _next_folder(model: str, world: World) -> Path:
    number = torch.tensor(run_folder.claim_number(model) if world.leads else 0)
    return run_folder.numbered(model, int(world.total(number)))


def _write_log(folder: Path, state: Progress) -> None:
    write_file(folder / run_info.METRICS, msgspec.json.Encoder().encode_lines(state.log))


def _finish(
    folder: Path, learner: Learner, state: Progress, asked: Split | None, store: FeatureStore | None
) -> None:
    if learner.world.leads:
        note(f"Kept the weights of epoch {state.best_epoch}, which did best on held-out data.")
        _write_log(folder, state)
        losses, scores = zip(*((epoch.loss, epoch.held_out) for epoch in state.log), strict=True)
        draw_learning_curve(folder / run_info.CURVE, losses, scores, state.best_epoch)
        weights = checkpoints.snapshot(learner.model.state_dict())
        checkpoints.write_tensors(folder / run_info.WEIGHTS, weights)
    records = learner.records(asked, store) if asked else None
    if learner.world.leads:
        if records:
            run_folder.write_predictions(folder / PREDICTIONS, records)
        (folder / run_info.CHECKPOINT).unlink(missing_ok=True)
    learner.world.wait()
