"""What torchrun tells a process about its peers, read without torch."""

import os

from vqabench.errors import UsageError


def under_torchrun() -> bool:
    return os.environ.get("WORLD_SIZE", "1") != "1" and "MASTER_ADDR" in os.environ


def is_first_process() -> bool:
    return not under_torchrun() or os.environ.get("RANK") == "0"


def refuse_torchrun(job: str) -> None:
    if under_torchrun():
        raise UsageError(f"{job} runs in one process. Start it without torchrun.")
