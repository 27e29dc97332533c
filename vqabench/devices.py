"""The device, and this process's place among those that torchrun started."""

import atexit
import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module

import torch
import torch.distributed as distributed

from vqabench.errors import UsageError
from vqabench.launch import under_torchrun

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(name: str | None) -> torch.device:
    """CUDA when present, and the CPU otherwise."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(name).lower().partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise UsageError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise UsageError(f"There is no CUDA device {index} here. Use --device cpu.")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again is a tenth of a step."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, 2**30)


def free_gpu_bytes(device: torch.device) -> int:
    gc.collect()  # an earlier run's graphs and features may wait in a reference cycle
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


@contextmanager
def reporting_full_gpu() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UsageError(
            "The GPU is out of memory. Start a run with a smaller --set batch=N."
        ) from error


def uses_bfloat16(device: torch.device, wanted: bool = True) -> bool:
    """Only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return wanted and torch.cuda.get_device_capability(device)[0] >= 8
    return wanted and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    enabled = uses_bfloat16(device, wanted)
    # A CUDA graph must cast the weights anew in every replay.
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=device.type == "cpu")


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes and reports."""
        return self.rank == 0

    def total(self, values: torch.Tensor) -> torch.Tensor:
        """The sum over all processes, each of which waits here for the others."""
        if self.size > 1:
            values = values.to(self.device)
            distributed.all_reduce(values)
        return values.cpu()

    def wait(self) -> None:
        self.total(torch.zeros(1))


def _leave_world() -> None:
    """The group's threads end only with its last reference, and abort if they outlive Python."""
    gc.unfreeze()
    gc.collect()
    if distributed.is_initialized():
        distributed.destroy_process_group()


def join_world(device: str | None, timeout: timedelta | None = None) -> World:
    chosen = choose_device(device)
    if not under_torchrun():
        return World(chosen)
    if not distributed.is_initialized():
        import_module("torch.distributed.nn")  # imported later, its defaults would hold the group
        distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo", timeout=timeout)
        atexit.register(_leave_world)
    return World(chosen, distributed.get_rank(), distributed.get_world_size())
