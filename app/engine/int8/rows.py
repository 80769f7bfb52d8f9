"""Kernels that read a token's row once, and do all that it needs before or after a product.

A product's `sums`, [T, N], become its result when each row is multiplied by its `step` and the bias is added.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from .jit import compiled, inlined, threaded

Floats = NDArray[np.float32]
Quantised = tuple[NDArray[np.uint8], Floats]
"""Whole numbers plus ZERO, [T, K], and the step of each row, [T]."""
ZERO = 128
MIXED = 4  # channels in one round of the rotation. A row's width must be a multiple of it
GROWTH = MIXED**3  # of a dot product, after three rounds on both of its sides
ACTIVATIONS = {"none": 0, "relu": 1, "gelu": 2}


@compiled
def quantise(x: Floats, gain: Floats, shift: Floats, epsilon: float, largest: int) -> Quantised:
    """`x * gain + shift`, rotated. Unless `epsilon` is negative, each row is first normalised as in a LayerNorm."""
    whole, steps = _room(len(x), x.shape[1])
    _quantise(len(x), (x, gain, shift, f32(epsilon), f32(largest), whole, steps))
    return whole, steps


@threaded
def _quantise(
    start: int, stop: int, x: Floats, gain: Floats, shift: Floats, epsilon: f32, largest: f32, whole: Any, steps: Floats
) -> None:
    width = x.shape[1]
    row, spare = np.empty(width, f32), np.empty(width, f32)
    for t in range(start, stop):
        mean, factor = f32(0), f32(1)
        if epsilon >= 0:
            squares = f32(0)
            for c in range(width):
                mean += x[t, c]
            mean /= f32(width)
            for c in range(width):
                squares += (x[t, c] - mean) * (x[t, c] - mean)
            factor /= np.sqrt(squares / f32(width) + epsilon)
        for c in range(width):
            row[c] = (x[t, c] - mean) * factor * gain[c] + shift[c]
        steps[t] = _rotate_and_round(row, spare, largest, whole, t)


@compiled
def quantise_hidden(sums: Floats, step: Floats, bias: Floats, then: int, gain: Floats, shift: Floats) -> Quantised:
    """As `quantise`, of a product's activated result. Columns past the width of `gain` are a gate for the others."""
    whole, steps = _room(len(step), len(gain))
    _quantise_hidden(len(step), (sums, step, bias, then, gain, shift, whole, steps))
    return whole, steps


@threaded
def _quantise_hidden(
    start: int,
    stop: int,
    sums: Floats,
    step: Floats,
    bias: Floats,
    then: int,
    gain: Floats,
    shift: Floats,
    whole: Any,
    steps: Floats,
) -> None:
    width = len(gain)
    row, spare = np.empty(width, f32), np.empty(width, f32)
    for t in range(start, stop):
        own = step[t]
        for c in range(width):
            row[c] = _activated(sums[t, c] * own + bias[c], then)
        for c in range(len(bias) - width):
            row[c] *= sums[t, width + c] * own + bias[width + c]
        for c in range(width):
            row[c] = row[c] * gain[c] + shift[c]
        steps[t] = _rotate_and_round(row, spare, f32(127), whole, t)


@compiled
def finish(sums: Floats, step: Floats, bias: Floats, residual: Floats | None) -> None:
    """Turns the sums into the result in place, or adds the result to `residual`."""
    _finish(len(step), (sums, step, bias, residual))


@threaded
def _finish(start: int, stop: int, sums: Floats, step: Floats, bias: Floats, residual: Floats | None) -> None:
    for t in range(start, stop):
        own = step[t]
        for c in range(len(bias)):
            if residual is None:
                sums[t, c] = sums[t, c] * own + bias[c]
            else:
                residual[t, c] += sums[t, c] * own + bias[c]


@inlined
def _room(count: int, width: int) -> Quantised:
    """Rows come in fours, as a product reads them; oneDNN compiles a kernel for each count. Spare ones are ignored."""
    return np.empty((count + -count % 4, width), np.uint8), np.empty(count, f32)


@inlined
def _activated(x: f32, then: int) -> f32:
    return _gelu(x) if then == 2 else max(x, f32(0)) if then == 1 else x


@inlined
def _gelu(x: f32) -> f32:
    """The normal distribution's tail is Abramowitz and Stegun's 26.2.19, which is right to 1.5e-7."""
    size, base = abs(x), f32(0.0000053830)
    for term in (0.0000488906, 0.0000380036, 0.0032776263, 0.0211410061, 0.0498673470, 1.0):
        base = base * size + f32(term)
    for _ in range(4):
        base *= base
    return max(x, f32(0)) - f32(0.5) * size / base


@inlined
def _rotate_and_round(row: Floats, spare: Floats, largest: f32, whole: Any, t: int) -> f32:
    """Fills row t of `whole`, and returns its step. The rotation spreads each channel over GROWTH of them."""
    _mix(row, spare)
    _mix(spare, row)
    _mix(row, spare)
    peak = np.int32(1 << 23)  # the least normal float. Sizes are ordered as their bits are, and integers compare faster
    for c in range(len(row)):
        peak = max(peak, np.int32(f32(spare[c]).view(np.int32) & 0x7FFFFFFF))
    step = np.int32(peak).view(f32) / largest
    inverse = f32(1) / max(step, f32(1e-30))
    for c in range(len(row)):
        whole[t, c] = np.int32(spare[c] * inverse + f32(ZERO + 0.5))
    return step


@inlined
def _mix(x: Floats, out: Floats) -> None:
    """Hadamard's 4 by 4 matrix on the row's quarters, interleaved so that the next round mixes other channels."""
    n = len(x) // 4
    for i in range(n):
        a, b, c, d = x[i], x[i + n], x[i + 2 * n], x[i + 3 * n]
        out[4 * i], out[4 * i + 1] = (a + b) + (c + d), (a - b) + (c - d)
        out[4 * i + 2], out[4 * i + 3] = (a + b) - (c + d), (a - b) - (c - d)
