"""Linear layers in int8. Shapes as in tokens.py; a layer has K inputs and N outputs.

Inputs are centred, smoothed and rotated so that no channel stands out, and the weights take the inverse of each step.
Every token then gets a scale of its own, so its result does not depend on the other tokens.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..attention import Fused, Rule
from ..precision import Layer, Precision, Role, rows_of
from ..products import IN_PLACE, Mlp, Product, exact_product
from ..tokens import Tokens
from . import rows
from .attention import Ragged
from .multiply import multiplier
from .rows import Floats, Quantised

_FEWEST_ROWS = 32  # to calibrate on
_NO_NORM = -1.0
_calibrating = ContextVar("calibrating", default=False)


@dataclass(frozen=True)
class Int8Precision(Precision):
    largest: int = 127  # weight
    quantises: ClassVar[bool] = True

    def pack(self, layer: Layer, role: Role, depth: float, split: bool = False) -> Product:
        weight, bias = rows_of(layer, slice(None))
        return exact_product(weight, bias) if weight.shape[1] % rows.MIXED else Int8(weight, bias, self.largest)

    def mlp(self, up: Layer, then: str, down: Layer, depth: float, gated: bool = False) -> Mlp:
        first, last = self.pack(up, "other", depth), self.pack(down, "other", depth)
        if isinstance(first, Int8) and isinstance(last, Int8):
            return _Int8Mlp(first, then, last)
        return super().mlp(up, then, down, depth, gated)

    def fused(
        self, tokens: Tokens, heads: int, bias: Rule | Tensor | None = None, reach: int | None = None
    ) -> Fused | None:
        return Ragged(tokens, heads, bias, reach) if tokens.pads_right else None

    @contextmanager
    def calibrating(self) -> Iterator[None]:
        token = _calibrating.set(True)
        try:
            yield
        finally:
            _calibrating.reset(token)


class Int8(Product):
    """Its weights are packed at its first call."""

    def __init__(self, weight: Tensor, bias: Tensor | None, largest: int) -> None:
        super().__init__(weight, bias)
        self._largest, self.is_packed = largest, False

    def __call__(self, x: Tensor, then: str = "none") -> Tensor:
        if x.dim() != 2:
            return self(x.reshape(-1, x.shape[-1]), then).view(*x.shape[:-1], -1)
        return IN_PLACE[then](self.result(self.quantise(x.float().contiguous(), None)))

    def of_normed(self, x: Tensor, norm: nn.Module) -> Tensor:
        return self.result(self.quantise(x, norm))

    def add_to(self, residual: Tensor, x: Tensor) -> Tensor:
        return self.result(self.quantise(x, None), residual)

    def quantise(self, x: Tensor, norm: nn.Module | None) -> Quantised:
        """A LayerNorm's gain and bias are folded into the centring and smoothing."""
        if not isinstance(norm, nn.LayerNorm):
            x, norm = x if norm is None else norm(x), None
        if not self.is_packed:
            self.pack(x if norm is None else norm(x))
            if norm is not None:
                self.shift += 0 if norm.bias is None else norm.bias.detach().numpy() * self.gain
                self.gain *= norm.weight.detach().numpy()
        quantised: Quantised = rows.quantise(x.numpy(), self.gain, self.shift, norm.eps if norm else _NO_NORM, 127)
        return quantised

    def result(self, x: Quantised, residual: Tensor | None = None) -> Tensor:
        """The layer's output, or `residual` with that added in place."""
        sums = self.multiply(x[0])
        rows.finish(sums, x[1], self.added, None if residual is None else residual.numpy())
        return torch.from_numpy(sums[: len(x[1])]) if residual is None else residual

    def pack(self, sample: Tensor) -> None:
        """Sums are numpy's, whose order does not depend on the number of threads."""
        weight = self.weight.contiguous().numpy()
        centre, smoothing = _centre_and_smoothing(sample, weight)
        self.gain, self.shift = 1 / smoothing, -centre / smoothing
        self.added = np.einsum("nk,k->n", weight, centre) + (0 if self.bias is None else self.bias.numpy())
        whole, steps = rows.quantise(weight, smoothing, np.zeros_like(centre), _NO_NORM, self._largest)
        signed = (whole[: len(steps)] - np.uint8(rows.ZERO)).view(np.int8)
        self.multiply, self.is_packed = multiplier(signed, steps / rows.GROWTH), True
        del self.weight


class _Int8Mlp(Mlp):
    """The hidden layer is never written in fp32. With a gate, `up` computes both."""

    up: Int8
    down: Int8

    def add_to(self, x: Tensor, norm: nn.Module | None = None) -> Tensor:
        up, down, quantised = self.up, self.down, self.up.quantise(x, norm)
        if not down.is_packed:
            hidden, *gate = up.result(quantised).split(down.weight.shape[1], 1)
            hidden = IN_PLACE[self.then](hidden.contiguous())
            down.pack(hidden * gate[0] if gate else hidden)
        sums, then = up.multiply(quantised[0]), rows.ACTIVATIONS[self.then]
        return down.result(rows.quantise_hidden(sums, quantised[1], up.added, then, down.gain, down.shift), x)


def _centre_and_smoothing(sample: Tensor, weight: Floats) -> tuple[Floats, Floats]:
    """Of each input channel. Smoothing gives a channel's inputs and its weights like sizes."""
    if not _calibrating.get() or len(sample) < _FEWEST_ROWS:
        return np.zeros(weight.shape[1], np.float32), np.ones(weight.shape[1], np.float32)
    centre = sample.median(0).values.numpy()
    spread = sample.numpy() - centre
    spread /= np.linalg.norm(spread, axis=1, keepdims=True) + 1e-12
    inputs, weights = np.linalg.norm(spread, axis=0), np.sqrt(np.einsum("nk,nk->k", weight, weight))
    return centre, np.sqrt(_floored(inputs, 0.5) / _floored(weights, 0.01))


def _floored(sizes: Floats, share: float) -> Floats:
    """A channel that is silent in the sample may not be in use."""
    return sizes.clip(min=share * sizes.mean() + 1e-12)
