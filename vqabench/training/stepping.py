"""One optimizer step: eager on a CPU, and replayed from a CUDA graph on a GPU."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqabench.devices import World, keep_freed_memory, mixed_precision
from vqabench.errors import VqabenchError
from vqabench.io.columns import Floats, Ints
from vqabench.training.checkpoints import Tensors
from vqabench.training.feeding import Feeder
from vqabench.training.model import Model
from vqabench.training.recipes import Training

_EAGER_RUNS_BEFORE_CAPTURE = 3


def make_optimizer(model: Model, training: Training, device: torch.device) -> torch.optim.Optimizer:
    on_gpu = device.type == "cuda"
    kinds: dict[str, tuple[Any, dict[str, Any]]] = {
        "adam": (torch.optim.Adam, {"fused": True, "capturable": on_gpu}),
        "adamw": (torch.optim.AdamW, {"fused": True, "capturable": on_gpu}),
        "adamax": (torch.optim.Adamax, {"foreach": True, "capturable": on_gpu}),
        "rmsprop": (torch.optim.RMSprop, {"foreach": True, "capturable": on_gpu}),
        "sgd": (torch.optim.SGD, {"fused": True, "momentum": 0.9}),
    }
    kind, options = kinds[training.optimizer]
    # A graph reads a tensor's present value, where a number would be fixed at capture.
    rate = torch.tensor(training.learning_rate, device=device) if on_gpu else training.learning_rate
    optimizer: torch.optim.Optimizer = kind(
        model.parameters(), lr=rate, weight_decay=training.weight_decay, **options
    )
    return optimizer


class Replayer:
    """Runs `step` from one CUDA graph per set of shapes."""

    def __init__(self, step: Callable[[Tensors], None], feeder: Feeder) -> None:
        self._step, self._feeder = step, feeder
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, Tensors]] = {}
        self._runs: Counter[object] = Counter()
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def __call__(self, host: Tensors) -> None:
        shapes = tuple((name, tensor.shape) for name, tensor in host.items())
        if shapes not in self._graphs:
            self._runs[shapes] += 1
            inputs = self._feeder.to_device(host)
            if self._runs[shapes] <= _EAGER_RUNS_BEFORE_CAPTURE:
                self._warm_up(inputs)
                return
            self._graphs[shapes] = self._capture(inputs), inputs
        graph, inputs = self._graphs[shapes]
        for name, tensor in host.items():
            inputs[name].copy_(tensor, non_blocking=True)
        graph.replay()

    def _warm_up(self, inputs: Tensors) -> None:
        """A real step on the capture's stream, which lets libraries allocate beforehand."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(inputs)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self, inputs: Tensors) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
                self._step(inputs)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise VqabenchError(
                f"The step could not be captured as a CUDA graph ({str(error)[:200]}). "
                "Continue with --resume --set cuda_graphs=false."
            ) from error
        return graph


class Stepper:
    def __init__(self, model: Model, feeder: Feeder, training: Training, world: World) -> None:
        self.model, self.feeder, self.training, self.world = model, feeder, training, world
        self.optimizer = make_optimizer(model, training, world.device)
        self.loss_sum = torch.zeros((), device=world.device)
        self._losses: nn.Module = model
        if world.size > 1:
            self._losses = nn.parallel.DistributedDataParallel(
                model, find_unused_parameters=True, broadcast_buffers=False
            )
        on_gpu = world.device.type == "cuda"
        if not on_gpu:
            keep_freed_memory()
        self._generator = (
            torch.cuda.default_generators[world.device.index] if on_gpu else torch.default_generator
        )
        replays = on_gpu and training.cuda_graphs and model.replayable and world.size == 1
        self._replay = Replayer(self._step, feeder) if replays else None

    def start_epoch(self, epoch: int) -> bool:
        """Whether the weights after this epoch may be kept as the best."""
        return self.model.train().start_epoch(epoch, self.training.epochs)

    def __call__(self, units: Ints, draws: Floats, rate: float, seed: int) -> None:
        """Learn from this process's share of `units`. `seed` fixes the dropout."""
        world = self.world
        self._generator.manual_seed(seed * world.size + world.rank)
        for group in self.optimizer.param_groups:
            is_tensor = isinstance(group["lr"], Tensor)
            group["lr"] = group["lr"].fill_(rate) if is_tensor else rate
        mine = units[world.rank :: world.size]
        # DDP averages over processes, and one with nothing to do must still take part.
        weight = np.float32(world.size / len(units) if len(mine) else 0)
        mine = mine if len(mine) else units[:1]
        host = self.feeder.host_tensors(mine, draws[mine]) | {"weight": torch.tensor(weight)}
        if self._replay:
            self._replay(host)
        else:
            self._step(self.feeder.to_device(host))

    def _step(self, tensors: Tensors) -> None:
        self.optimizer.zero_grad(set_to_none=True)
        device = self.world.device
        with mixed_precision(device, self.training.wants_bfloat16(device.type)):
            loss = self._losses(self.feeder.batch(tensors)).sum() * tensors["weight"]
        loss.backward()
        if self.training.clip_value:
            nn.utils.clip_grad_value_(self.model.parameters(), self.training.clip_value)
        if self.training.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.training.clip_norm, foreach=True)
        self.optimizer.step()
        self.loss_sum += loss.detach()
