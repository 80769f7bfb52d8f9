"""Linear layers in int8, on oneDNN. Shapes as in tokens.py; a layer has K inputs and N outputs.

Inputs are centred, smoothed and rotated so that no channel stands out, and the weights take the inverse of each step.
Every token then gets a scale of its own, so its result does not depend on the other tokens.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from .products import IN_PLACE, OneDnn, Product, Weights

BLOCK = 32  # channels that are rotated together
_FEWEST_ROWS = 32  # to calibrate on
_calibrating = ContextVar("calibrating", default=False)


@contextmanager
def calibrating() -> Iterator[None]:
    """Layers take their first input as typical only in here, so that no user's text can shape a later answer."""
    token = _calibrating.set(True)
    try:
        yield
    finally:
        _calibrating.reset(token)


def int8_products(layers: Sequence[Weights], largest: int) -> list[Product]:
    """For layers that read the same input, which is then quantised once. Weights run from -largest to largest."""
    quantiser = _Quantiser()
    quantiser.products = [Int8(weight, bias, quantiser, largest) for weight, bias in layers]
    return list(quantiser.products)


class Int8(Product):
    def __init__(self, weight: Tensor, bias: Tensor | None, quantiser: "_Quantiser", largest: int) -> None:
        super().__init__(weight, bias)
        self._quantiser, self._largest = quantiser, largest

    def __call__(self, x: Tensor, then: str = "none") -> Tensor:
        rows = self.prepare(x)
        numbers = rows.view(torch.float32)
        y = _multiply(rows[..., :-8], self.weight, self._steps, self._zeros)
        torch.addcmul(self._bias, y, numbers[..., -2:-1], out=y).addcmul_(numbers[..., -1:], self._sums)
        return IN_PLACE[then](y)

    def prepare(self, x: Tensor) -> Tensor:
        return x if x.dtype == torch.uint8 else self._quantiser(x)

    def prepare_normed(self, x: Tensor, norm: nn.Module) -> Tensor:
        """Centring and smoothing go into the norm's own gain and bias."""
        if not isinstance(norm, nn.LayerNorm):
            return self.prepare(norm(x))
        if (quantiser := self._quantiser).products:
            quantiser.calibrate(norm(x))
            quantiser.shift = quantiser.shift if norm.bias is None else quantiser.shift + norm.bias * quantiser.gain
            quantiser.gain = norm.weight * quantiser.gain
        return _quantise(torch.layer_norm(x, norm.normalized_shape, quantiser.gain, quantiser.shift, norm.eps))

    def of_gated(self, gate: Product, x: Tensor, factor: Tensor) -> Tensor:
        """Smoothing goes into the gate's weights, and centring into the gating."""
        if not isinstance(gate, Int8):
            return super().of_gated(gate, x, factor)
        if (quantiser := self._quantiser).products:
            quantiser.calibrate(gate.times(x, factor))
            gate._steps, gate._sums, gate._bias = (
                each * quantiser.gain for each in (gate._steps, gate._sums, gate._bias)
            )
        return self(_quantise(torch.addcmul(quantiser.shift, gate(x), factor, out=factor)))

    def pack(self, centre: Tensor, smoothing: Tensor) -> None:
        shift = torch.from_numpy(np.einsum("nk,k->n", self.weight.numpy(), centre.numpy()))
        self._bias = shift if self.bias is None else shift + self.bias
        rotated = _rotate(self.weight * smoothing)
        self._steps = rotated.abs().amax(1).clamp_(min=1e-30) / self._largest
        whole = rotated.div_(self._steps[:, None]).round_()
        self._sums = whole.sum(1) * self._steps
        self._zeros = torch.zeros(len(whole), dtype=torch.long)
        self.weight = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)


class _Quantiser:
    """The centring and smoothing of an input that several layers may share."""

    def __init__(self) -> None:
        self.products: list[Int8] = []  # until they are packed

    def __call__(self, x: Tensor) -> Tensor:
        if self.products:
            self.calibrate(x.reshape(-1, x.shape[-1]))
        return _quantise(torch.addcmul(self.shift, x, self.gain))

    def calibrate(self, sample: Tensor) -> None:
        """Sums are numpy's, whose order does not depend on the number of threads."""
        centre, smoothing = torch.zeros(sample.shape[1]), torch.ones(sample.shape[1])
        if _calibrating.get() and len(sample) >= _FEWEST_ROWS:
            centre = sample.median(0).values
            spread = (sample - centre).numpy()
            spread /= np.linalg.norm(spread, axis=1, keepdims=True) + 1e-12
            weights = sum(np.einsum("nk,nk->k", each.weight.numpy(), each.weight.numpy()) for each in self.products)
            smoothing = torch.from_numpy(
                np.sqrt(_floored(np.linalg.norm(spread, axis=0), 0.5) / _floored(np.sqrt(weights), 0.01))
            )
        self.gain, self.shift = 1 / smoothing, -centre / smoothing
        while self.products:
            self.products.pop().pack(centre, smoothing)


def _floored(sizes: np.ndarray, share: float) -> np.ndarray:
    """A channel that is silent in the sample may not be in use."""
    return sizes.clip(min=share * sizes.mean() + 1e-12)


def _quantise(smoothed: Tensor) -> Tensor:
    """From [T, K] to bytes, [T, K + 8], in one pass. Each row ends with two fp32 numbers: its step and its lowest."""
    rows: Tensor = torch.ops.quantized.embedding_bag_byte_prepack.default(_rotate(smoothed))
    return rows


def _rotate(x: Tensor) -> Tensor:
    return _hadamard()(x.reshape(-1, BLOCK)).view(x.shape)


@cache
def _hadamard() -> Product:
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return OneDnn(matrix * BLOCK**-0.5, None)


def _multiply(unsigned: Tensor, packed: Tensor, steps: Tensor, zeros: Tensor) -> Tensor:
    """With signed inputs, oneDNN would take its reference kernel, which is thousands of times slower."""
    result: Tensor = torch.ops.onednn.qlinear_pointwise.default(
        unsigned, 1.0, 0, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return result


@cache
def sums_exactly(largest: int) -> bool:
    """Whether the largest products add up. Without VNNI, pairs of them are summed in 16 bits, and saturate."""
    weights = torch.tensor([[largest], [-largest]], dtype=torch.int8).repeat(32, 64)
    try:
        packed = torch.ops.onednn.qlinear_prepack(weights, None)
        found = _multiply(torch.full((8, 64), 255, dtype=torch.uint8), packed, torch.ones(64), torch.zeros(64).long())
    except Exception:
        return False
    return bool((found == 255 * weights.sum(1)).all())
