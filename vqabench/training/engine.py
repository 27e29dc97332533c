"""The one training loop, and the one prediction loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vqabench.devices import World, mixed_precision, reporting_full_gpu
from vqabench.errors import VqabenchError
from vqabench.io.columns import Ints
from vqabench.progress import progress
from vqabench.training import checkpoints
from vqabench.training.checkpoints import EpochLog, Progress
from vqabench.training.feeding import Feeder
from vqabench.training.model import Model
from vqabench.training.recipes import Training
from vqabench.training.stepping import Stepper

_PREDICTION_BATCHES = {"cpu": 2, "cuda": 4}  # in training batches


@dataclass(frozen=True)
class Engine:
    model: Model
    training: Training
    world: World

    @reporting_full_gpu()
    def fit(
        self,
        feeder: Feeder,
        units: Ints,
        held_out: Ints,
        seed: int,
        checkpoint: Path,
        after_epoch: Callable[[Progress], None],
    ) -> Progress:
        """Train on `units`, and leave the model with the weights that did best on `held_out`."""
        model, training, world = self.model, self.training, self.world
        stepper = Stepper(model, feeder, training, world)
        best: checkpoints.Tensors = {}
        state = Progress()
        if checkpoint.exists():
            best, state = checkpoints.load_checkpoint(checkpoint, model, stepper.optimizer)
        world.wait()  # all have read the checkpoint before one writes it
        batches, saved_at = math.ceil(len(units) / training.batch), time.monotonic()

        def save() -> None:
            nonlocal saved_at
            if world.leads:
                state.loss_sum = stepper.loss_sum.item()
                checkpoints.save_checkpoint(checkpoint, model, stepper.optimizer, best, state)
            saved_at = time.monotonic()

        stepper.loss_sum.fill_(state.loss_sum)
        while state.epoch < training.epochs and state.stale_epochs < training.patience:
            started, rng = time.monotonic(), np.random.default_rng([seed, state.epoch])
            order, draws = rng.permutation(units), rng.random(len(feeder))
            dropout_seeds = rng.integers(2**40, size=batches).tolist()
            may_be_kept = model.train().start_epoch(state.epoch, training.epochs)
            with progress(f"Epoch {state.epoch + 1}", batches, world.leads) as advance:
                advance(state.batch)
                for batch in range(state.batch, batches):
                    rate = training.rate_at(
                        state.epoch * batches + batch, training.epochs * batches
                    )
                    chosen = order[batch * training.batch :][: training.batch]
                    stepper(chosen, draws, rate, dropout_seeds[batch])
                    state.batch = batch + 1
                    advance(1)
                    if time.monotonic() - saved_at >= training.checkpoint_seconds:
                        save()
            if not math.isfinite(loss := stepper.loss_sum.item() / batches):
                raise VqabenchError("The loss is no longer finite. Lower the learning_rate.")
            quality = feeder.examples.quality(held_out, self.predict(feeder, held_out))
            state.epoch, state.batch = state.epoch + 1, 0
            state.log.append(EpochLog(state.epoch, loss, quality, time.monotonic() - started))
            if may_be_kept:
                improves = state.best is None or quality > state.best
                state.stale_epochs = 0 if improves else state.stale_epochs + 1
                if improves or quality == state.best:
                    best = checkpoints.snapshot(model.state_dict())
                    state.best, state.best_epoch = quality, state.epoch
            stepper.loss_sum.zero_()
            save()
            after_epoch(state)
        model.load_state_dict(best)
        return state

    @reporting_full_gpu()
    @torch.no_grad()
    def predict(self, feeder: Feeder, units: Ints) -> NDArray[Any]:
        """Every process gets all outputs, and each unit is predicted by one of them."""
        model, world = self.model.eval(), self.world
        by_image = np.argsort(feeder.images[units], kind="stable")
        size = self.training.batch * _PREDICTION_BATCHES[world.device.type]
        batches = np.split(by_image, range(size, len(units), size))[world.rank :: world.size]
        with (
            mixed_precision(world.device, self.training.wants_bfloat16(world.device.type)),
            progress("Predicting", len(batches), world.leads) as advance,
        ):
            sample = model.predict(feeder.to_predict(units[:1]))
            outputs = torch.zeros(len(units), *sample.shape[1:], dtype=sample.dtype)
            for batch in batches:
                outputs[torch.from_numpy(batch)] = model.predict(
                    feeder.to_predict(units[batch])
                ).cpu()
                advance(1)
        return world.total(outputs).numpy()
