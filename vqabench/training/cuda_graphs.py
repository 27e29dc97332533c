"""The calls that only a CUDA device can serve. Tests without one put a stand-in in their place."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch


class CudaGraphs:
    """Captures graphs that share one pool of memory."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """Work on the capture's stream lets libraries allocate what they need beforehand."""
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)

    @contextmanager
    def refusing_waits(self) -> Iterator[None]:
        """A wait for the host fails a capture, and is far easier to recover from before one."""
        mode = torch.cuda.get_sync_debug_mode()
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(mode)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Record `work` without doing it. Returns the function that replays it."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        generator = torch.cuda.default_generators[self._device.index]
        random_state = generator.clone_state()
        try:
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
                work()
        except RuntimeError:
            # A broken capture can leave the stream, the generator and the allocator capturing.
            torch.cuda.set_stream(stream)
            generator.graphsafe_set_state(random_state)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(self._device.index, self._pool)
                torch._C._cuda_releasePool(self._device.index, self._pool)
            raise
        return graph.replay

    def release(self) -> None:
        """Hand back the pool. Its graphs must have been dropped."""
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        self._pool = torch.cuda.graph_pool_handle()


def graphs_for(device: torch.device) -> CudaGraphs | None:
    return CudaGraphs(device) if device.type == "cuda" else None
