"""The device, and this process's place among those that torchrun started."""

import atexit
import ctypes
import gc
import glob
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from importlib import import_module

import torch
import torch.distributed as distributed

from vqabench.errors import UsageError, counted, shorten
from vqabench.launch import under_torchrun
from vqabench.progress import note

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Linux's NVIDIA driver makes a file for each card, and WSL puts the driver's library in one place.
_SIGNS_OF_A_CARD = ("/dev/nvidia[0-9]*", "/usr/lib/wsl/lib/libcuda.so*")


def choose_device(name: str | None) -> torch.device:
    """By default CUDA if it works, and otherwise the CPU."""
    kind, _, number = str(name or "auto").lower().partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind not in ("auto", "cuda") or not (number or "0").isdecimal():
        raise UsageError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    if kind == "auto" and not (torch.cuda.is_available() or _card_is_present()):
        return torch.device("cpu")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if (problem := _why_unusable(index)) is None:
        return torch.device("cuda", index)
    # Under torchrun, one process on the CPU could not join the others on their cards.
    if kind == "cuda" or (torch.cuda.is_available() and under_torchrun()):
        raise UsageError(f"CUDA device {index} can't be used: {problem} Or pass --device cpu.")
    _note_once(f"There is a GPU here, but this runs on the CPU: {problem}")
    return torch.device("cpu")


@cache
def _note_once(message: str) -> None:
    note(message)


def _card_is_present() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):  # hidden on purpose
        return False
    if sys.platform == "win32":
        return shutil.which("nvidia-smi") is not None
    return any(map(glob.glob, _SIGNS_OF_A_CARD))


def _why_unusable(index: int) -> str | None:
    """None once a kernel has run on the card, which is then the current one."""
    remedy = "Install a build that suits the card and its driver: pytorch.org/get-started."
    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} was built without CUDA. {remedy}"
    if torch.cuda.is_available() and index >= (count := torch.cuda.device_count()):
        return f"PyTorch sees only {counted(count, 'card')}."
    try:  # an old driver fails the first line, and a card that the build lacks the second
        torch.cuda.set_device(index)
        torch.ones(1, device=torch.device("cuda", index)).add(1).item()
    except RuntimeError as error:
        cause = shorten(str(error).partition("\n")[0], 200)
        is_full = "out of memory" in cause
        return f"PyTorch reports {cause}. {'Free its memory first.' if is_full else remedy}"
    return None


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in is a quarter of a large step."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, 2**30)


def free_gpu_bytes(device: torch.device) -> int:
    gc.collect()  # an earlier run's graphs and features may wait in a reference cycle
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


@contextmanager
def reporting_full_gpu(remedy: str = "Free its memory, or pass --device cpu.") -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UsageError(f"The GPU is out of memory. {remedy}") from error


def uses_bfloat16(device: torch.device, wanted: bool = True) -> bool:
    """Only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return wanted and torch.cuda.get_device_capability(device)[0] >= 8
    return wanted and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    enabled = uses_bfloat16(device, wanted)
    # A CUDA graph must cast the weights anew in every replay.
    return torch.autocast(
        device.type, torch.bfloat16, enabled=enabled, cache_enabled=device.type == "cpu"
    )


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
