"""Linear layers with their weights packed once, on the fastest kernel that works on this machine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from .hardware import is_x86

Weights = tuple[Tensor, Tensor | None]
IN_PLACE: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda y: y,
    "relu": torch.relu_,
    "gelu": torch.ops.aten.gelu_,
}


class Product:
    """`x @ weight.T + bias` in `dtype`, on public operators alone. Results are new tensors, free to overwrite."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype = torch.float32) -> None:
        self.dtype = dtype
        self.weight = weight.to(dtype)
        self.bias = None if bias is None else bias.to(dtype)

    def __call__(self, x: Tensor, then: str = "none") -> Tensor:
        """`then` is an activation: "gelu" or "relu"."""
        return IN_PLACE[then](self._multiply(x.to(self.dtype)))

    def of_normed(self, x: Tensor, norm: nn.Module) -> Tensor:
        """`norm` must be the same at every call."""
        return self(norm(x))

    def add_to(self, residual: Tensor, x: Tensor) -> Tensor:
        """In place."""
        return residual.add_(self(x))

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        return self(x).mul_(factor)

    def _multiply(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)


class OneDnn(Product):
    """Weights in oneDNN's blocked layout. It sums in fp32, and applies what follows before it rounds the result."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(weight, bias, dtype)
        self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight)
        self._linear = torch.ops.mkldnn._linear_pointwise

    def __call__(self, x: Tensor, then: str = "none") -> Tensor:
        # The last argument is GELU's approximation.
        result: Tensor = self._linear.default(x.to(self.dtype), self.weight, self.bias, then, [], "none")
        return result

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        result: Tensor = self._linear.binary(x.to(self.dtype), factor.to(self.dtype), self.weight, self.bias, "mul")
        return result


class HalfStored(Product):
    """FBGEMM's fp32 arithmetic on weights held in fp16: half the memory, and half the bytes to read on each pass."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.dtype = torch.float32
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)

    def _multiply(self, x: Tensor) -> Tensor:
        result: Tensor = torch.ops.quantized.linear_dynamic_fp16.default(x, self._packed)
        return result


class EmulatedBf16(Product):
    """Rounds where oneDNN's bf16 does, at the speed of fp32, for a CPU that has no bf16 instructions."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.dtype = torch.bfloat16
        self._exact = exact_product(self._rounded(weight), None if bias is None else self._rounded(bias))

    def __call__(self, x: Tensor, then: str = "none") -> Tensor:
        return self._exact(self._rounded(x), then).to(self.dtype)

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        return self._exact.times(self._rounded(x), self._rounded(factor)).to(self.dtype)

    def _rounded(self, x: Tensor) -> Tensor:
        return x.to(self.dtype).float()


@dataclass(frozen=True)
class Mlp:
    """`down(then(up(x)) * gate(x))`, or the same with no gate."""

    up: Product
    then: str
    down: Product
    gate: Product | None = None

    def add_to(self, x: Tensor, norm: nn.Module | None = None) -> Tensor:
        """Adds its result on `norm(x)` to x, in place."""
        given = (x if norm is None else norm(x)).to(self.up.dtype)
        hidden = self.up(given, self.then)
        return self.down.add_to(x, self.gate.times(given, hidden) if self.gate else hidden)


Kernel = Callable[[Tensor, Tensor | None], Product]
ONEDNN_BF16: Kernel = partial(OneDnn, dtype=torch.bfloat16)


def exact_product(weight: Tensor, bias: Tensor | None) -> Product:
    if is_x86():
        if works(HalfStored) and fits_fp16(weight):
            return HalfStored(weight, bias)
        if works(OneDnn):
            return OneDnn(weight, bias)
    return Product(weight, bias)


def fits_fp16(weight: Tensor) -> bool:
    """True of every checkpoint that was saved in fp16."""
    return all(torch.equal(rows.half().float(), rows) for rows in weight.split(256))


@cache
def works(kernel: Kernel) -> bool:
    """The fast kernels are private to torch, so each must first get a small sum right."""
    quarters = (torch.arange(48 * 32).view(48, 32) % 5 - 2) / 4
    weight, bias, x = quarters, quarters[:, 0].clone(), quarters[:3].flip(1)
    expected = functional.linear(x, weight, bias)
    try:
        product = kernel(weight, bias)
        gated = product.times(x, product(x, "gelu")) + product(x, "relu")
        return torch.allclose(gated.float(), expected * functional.gelu(expected) + expected.relu(), 0.02, 0.02)
    except Exception:
        return False
