"""The product of quantised rows and whole weights, by the quicker of two kernels."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .jit import compiled, has_vnni, threaded
from .rows import ZERO, Floats
from .vectors import LANES, MOST_LANES, add_dots, as_floats, load, splat, store

Multiply = Callable[[NDArray[np.uint8]], Floats]
"""From [T, K], with T a multiple of 4, to sums, [T, N], that are scaled by the weights' steps."""
SMALL = 2**20  # weights. With fewer, oneDNN takes longer to start on one text than to multiply it


def multiplier(weights: NDArray[np.int8], steps: Floats) -> Multiply:
    """`weights` are [N, K], and `steps` has one for each output."""
    offsets = steps * (-ZERO * weights.sum(1, dtype=np.int32)).astype(np.float32)
    if weights.size < SMALL and not len(weights) % MOST_LANES and LANES == MOST_LANES and has_vnni():
        return _on_vnni(weights, np.stack([steps, offsets]))
    return _on_onednn(weights, steps, offsets)


def _on_onednn(weights: NDArray[np.int8], steps: Floats, offsets: Floats) -> Multiply:
    """With signed inputs, oneDNN would take its reference kernel, which is thousands of times slower."""
    packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(weights), None)
    given = packed, torch.from_numpy(steps), torch.zeros(len(steps), dtype=torch.long), torch.from_numpy(offsets)
    linear = torch.ops.onednn.qlinear_pointwise.default
    return lambda x: linear(torch.from_numpy(x), 1.0, 0, *given, 1.0, 0, torch.float32, "none", [], "").numpy()


def _on_vnni(weights: NDArray[np.int8], scaling: Floats) -> Multiply:
    """Four bytes travel as the bits of one float. torch's memory starts on a cache line, and numpy's may not."""
    by_block = torch.from_numpy(weights.view(np.float32)).unflatten(0, (-1, LANES)).mT
    packed = by_block.clone(memory_format=torch.contiguous_format).numpy()  # [N / LANES, K / 4, LANES]
    return lambda x: _multiply(x, packed, scaling)


@compiled
def _multiply(x: Any, packed: Floats, scaling: Floats) -> Floats:
    sums = np.empty((len(x), scaling.shape[1]), np.float32)
    _multiply_blocks(len(packed), (x.view(np.float32), packed, scaling, sums))
    return sums


@threaded
def _multiply_blocks(start: int, stop: int, x: Floats, packed: Floats, scaling: Floats, sums: Floats) -> None:
    for block in range(start, stop):
        weights, column = packed[block], block * LANES
        for row in range(0, len(x), 4):
            a = b = c = d = splat(0)
            four = x[row : row + 4]
            for k in range(x.shape[1]):
                vector = load(weights, k, 0)
                a, b = add_dots(a, splat(four[0, k]), vector), add_dots(b, splat(four[1, k]), vector)
                c, d = add_dots(c, splat(four[2, k]), vector), add_dots(d, splat(four[3, k]), vector)
            for at, total in enumerate((a, b, c, d)):
                store(sums, row + at, column, as_floats(total) * load(scaling, 0, column) + load(scaling, 1, column))


@cache
def sums_exactly(largest: int) -> bool:
    """Whether oneDNN's largest products add up. Without VNNI, pairs of them are summed in 16 bits, and saturate."""
    weights = np.tile(np.array([[largest], [-largest]], np.int8), (32, 64))
    try:
        found = _on_onednn(weights, np.ones(64, np.float32), np.zeros(64, np.float32))(np.full((8, 64), 255, np.uint8))
    except Exception:
        return False
    return bool((found == 255 * weights.sum(1)).all())
