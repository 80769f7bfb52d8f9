"""CUDA graphs. A short pass is hundreds of tiny kernels, and replaying them as one saves the time to launch each."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Forward = Callable[..., tuple[Tensor, ...]]
LARGEST = 8192  # tokens; past this the kernels outlast their launches, and padding would only cost
NARROWEST = 32


@dataclass(frozen=True)
class _Captured:
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor | None]
    outputs: tuple[Tensor, ...]


class Graphs:
    """Runs a forward pass, on a GPU from a graph captured the first time that a size is seen.

    Inputs are padded with zeros to a few sizes, so the caller must cut the outputs back to its own.
    """

    def __init__(self) -> None:
        self._captured: dict[tuple[tuple[int, ...] | None, ...], _Captured] = {}
        self._stream: torch.cuda.Stream | None = None

    def run(self, forward: Forward, ids: Tensor, *others: Tensor | None) -> tuple[Tensor, ...]:
        with torch.no_grad(), torch.autocast(ids.device.type, enabled=False):
            if not ids.is_cuda or ids.numel() > LARGEST:
                return forward(ids, *others)
            with torch.inference_mode():
                outputs = self._replay(forward, [ids, *others])
            return tuple(output.clone() for output in outputs)  # the next replay overwrites them

    def _replay(self, forward: Forward, inputs: list[Tensor | None]) -> tuple[Tensor, ...]:
        shapes = tuple(None if each is None else padded_shape(each.shape) for each in inputs)
        if shapes not in self._captured:
            blank = [
                each.new_zeros(shape) if each is not None and shape else None
                for each, shape in zip(inputs, shapes, strict=True)
            ]
            self._captured[shapes] = self._capture(forward, blank)
        captured = self._captured[shapes]
        for given, fixed in zip(inputs, captured.inputs, strict=True):
            if given is not None and fixed is not None:
                fixed.zero_()[tuple(map(slice, given.shape))] = given
        captured.graph.replay()
        return captured.outputs

    def _capture(self, forward: Forward, inputs: list[Tensor | None]) -> _Captured:
        """All graphs share one pool of memory, which is safe because only one runs at a time."""
        graph, stream = torch.cuda.CUDAGraph(), self._stream or torch.cuda.Stream()
        pool = next((captured.graph.pool() for captured in self._captured.values()), None)
        self._stream = stream
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            forward(*inputs)  # libraries set themselves up on a first call, which a capture forbids
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                outputs = forward(*inputs)
            finally:
                graph.capture_end()
        torch.cuda.synchronize()
        return _Captured(graph, inputs, outputs)


def padded_shape(shape: torch.Size) -> tuple[int, ...]:
    return _step_up(shape[0]), *(max(NARROWEST, _step_up(size)) for size in shape[1:])


def _step_up(size: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    power = 1 << (size - 1).bit_length()
    return power * 3 // 4 if size <= power * 3 // 4 else power
