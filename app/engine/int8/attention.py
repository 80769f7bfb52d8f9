"""Attention in fp32, over one sequence and one head at a time. Shapes as in tokens.py.

Padding changes the last bit of a sum, and rounding to int8 can grow that bit into another answer. These kernels see no
padding. A vector's lanes hold neighbouring queries, so every sum runs in the order of the keys. Unsigned indexes spare
numba its check for negative ones.
"""

from typing import Any

import numpy as np
import torch
from numpy import float32 as f32
from torch import Tensor

from ..attention import Fused, Rule, Tables
from ..tokens import Tokens, as_bias
from .jit import compiled, inlined, threaded
from .rows import Floats
from .vectors import LANES, MOST_LANES, Vector, load, maximum, splat, store

_ROWS = 4  # that one step of `_multiply` works out
_LEAST_SCORE = -40.0  # below the best. Lower, a weight's products would be denormal, and slow


class Ragged(Fused):
    """For a batch with its padding on the right."""

    def __init__(self, tokens: Tokens, heads: int, bias: Rule | Tensor | None, reach: int | None) -> None:
        self._heads = heads
        self._starts = np.concatenate([[0], tokens.real.numpy().sum(1).cumsum()])
        self._reach = tokens.length if reach is None else reach
        self._bias = None  # [B, H, keys, queries]
        if callable(bias):
            columns = torch.arange(tokens.length)
            bias = as_bias(bias(columns[None, :, None], columns[None, None]))
        if bias is not None:
            by_key = np.zeros((*bias.shape[:3], tokens.length + MOST_LANES), f32)
            by_key[..., : tokens.length] = bias.mT.numpy()
            self._bias = np.broadcast_to(by_key, (tokens.count, heads, *by_key.shape[2:]))

    def attend(self, qkv: Tensor, scale: float, turns: Tensor | None = None, tables: Tables | None = None) -> Tensor:
        split = qkv.numpy().reshape(len(qkv), 3, self._heads, -1)
        turned = None if turns is None else turns.numpy()
        by_distance = tables and tuple(table.numpy().reshape(len(table), self._heads, -1) for table in tables)
        return torch.from_numpy(_attend(split, self._starts, scale, self._reach, self._bias, turned, by_distance))


@compiled
def _attend(qkv: Floats, starts: Any, scale: float, reach: int, bias: Any, turns: Any, tables: Any) -> Floats:
    count, _, heads, width = qkv.shape
    out = np.empty((count, heads * width), f32)
    _attend_each(heads * (len(starts) - 1), (qkv, starts, f32(scale), reach, bias, turns, tables, out))
    return out


@threaded
def _attend_each(
    start: int, end: int, qkv: Floats, starts: Any, scale: f32, reach: int, bias: Any, turns: Any, tables: Any, out: Any
) -> None:
    width, longest = qkv.shape[3], np.max(starts[1:] - starts[:-1])
    parts = np.zeros((3, longest + LANES, width + _ROWS), f32)  # with room for the last, partly filled step
    q, k, v = parts[0], parts[1], parts[2]
    block, scores = _vectors(width + _ROWS), _vectors(longest + 2 * LANES)
    # By the distance from key to query, so that a key's mask for a block of queries is one vector.
    band = np.where(np.abs(np.arange(-reach - LANES, reach + LANES + 1)) > reach, f32(-1e30), f32(0)).reshape(1, -1)
    relative = np.zeros((0 if tables is None else longest, longest + LANES), f32)
    for task in range(start, end):
        head, sequence = divmod(task, len(starts) - 1)
        first, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        _gather(qkv, first, length, head, turns, parts)
        if tables is not None:
            _relative_scores(q, k, tables, head, length, relative, block, scores)
        for i in range(0, length, LANES):
            low, high = max(0, i - reach), min(length, i + LANES + reach)
            _transpose(q, i, width, block)
            _multiply(k, low, 0, high - low, width, block, scores)
            best = splat(-np.inf)
            for j in range(low, high):
                score = load(scores, j - low, 0) * splat(scale) + load(band, 0, i - j + reach + LANES)
                if bias is not None:
                    score = score + load(bias[sequence, head], j, i)
                if tables is not None:
                    score = score + load(relative, j, i)
                store(scores, j - low, 0, score)
                best = maximum(best, score)
            _softmax(scores, high - low, best)
            _multiply(v.T, 0, low, width, high - low, scores, block)
            for lane in range(min(LANES, length - i)):
                for d in range(width):
                    out[first + i + lane, head * width + d] = block[d, lane]


@inlined
def _gather(qkv: Floats, first: int, length: int, head: int, turns: Any, parts: Floats) -> None:
    """One head's queries, keys and values, side by side in memory and turned by RoPE."""
    width = qkv.shape[3]
    for t in range(length):
        for part in range(3):
            if turns is not None and part < 2:
                for d in range(width // 2):
                    x, y = qkv[first + t, part, head, 2 * d], qkv[first + t, part, head, 2 * d + 1]
                    turn = turns[first + t, part, 0, d]
                    parts[part, t, 2 * d] = x * turn.real - y * turn.imag
                    parts[part, t, 2 * d + 1] = x * turn.imag + y * turn.real
            else:
                for d in range(width):
                    parts[part, t, d] = qkv[first + t, part, head, d]


@inlined
def _relative_scores(
    q: Floats, k: Floats, tables: Any, head: int, length: int, out: Floats, block: Any, spare: Any
) -> None:
    """out[j, i] = q[i] . tables[0, j - i] + k[j] . tables[1, i - j], where a table's middle row is distance 0."""
    middle, width = len(tables[0]) // 2, tables[0].shape[2]
    for part in range(2):
        for own in range(0, length, LANES):
            lanes = min(LANES, length - own)
            _transpose(k if part else q, own, width, block)
            _multiply(tables[part][:, head], middle - own - lanes + 1, 0, length + lanes - 1, width, block, spare)
            for lane in range(lanes):
                for other in range(length):
                    score = spare[np.uint64(other + lanes - 1 - lane), lane]
                    if part:
                        out[np.uint64(own + lane), other] += score
                    else:
                        out[other, np.uint64(own + lane)] = score


@inlined
def _softmax(scores: Floats, count: int, best: Vector) -> None:
    total = splat(0)
    for j in range(count):
        weight = _exp(maximum(load(scores, j, 0) - best, splat(_LEAST_SCORE)))
        store(scores, j, 0, weight)
        total = total + weight
    share = splat(1) / total
    for j in range(count):
        store(scores, j, 0, load(scores, j, 0) * share)


@inlined
def _exp(x: Vector) -> Vector:
    """Taylor's series at x / 32, squared five times. From -40 to 0 it is off by less than 3e-6."""
    y = splat(1 / 120 / 32**5)
    for term in (1 / 24 / 32**4, 1 / 6 / 32**3, 1 / 2 / 32**2, 1 / 32, 1.0):
        y = y * x + splat(term)
    for _ in range(5):
        y = y * y
    return y


@inlined
def _multiply(a: Floats, top: int, left: int, rows: int, columns: int, b: Floats, out: Floats) -> None:
    """out[:rows] = a[top:, left:] @ b[:columns]. Both `a` and `out` need room for _ROWS - 1 more rows."""
    for row in range(0, rows, _ROWS):
        w = x = y = z = splat(0)
        r = np.uint64(top + row)
        for column in range(columns):
            c, vector = np.uint64(left + column), load(b, column, 0)
            w, x = w + splat(a[r, c]) * vector, x + splat(a[r + np.uint64(1), c]) * vector
            y, z = y + splat(a[r + np.uint64(2), c]) * vector, z + splat(a[r + np.uint64(3), c]) * vector
        store(out, row, 0, w)
        store(out, row + 1, 0, x)
        store(out, row + 2, 0, y)
        store(out, row + 3, 0, z)


@inlined
def _transpose(x: Floats, first: int, width: int, block: Floats) -> None:
    for d in range(width):
        for lane in range(LANES):
            block[d, lane] = x[np.uint64(first + lane), d]


@inlined
def _vectors(count: int) -> Floats:
    """[count, LANES], from the start of a cache line."""
    room = np.zeros(count * LANES + 16, f32)
    start = -np.int64(room.ctypes.data // 4) % 16
    return room[start : start + count * LANES].reshape(count, LANES)
