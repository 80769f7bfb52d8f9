"""Which products run in which number format, and the mixes that `auto` tries."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from .hardware import has_native_bf16
from .products import ONEDNN_BF16, Centred, Kernel, Product, exact_product, works

Role = Literal["qkv", "other"]
Weights = tuple[Tensor, Tensor | None]
EARLY = 0.16  # of the depth: the first 5 of 28 layers


@dataclass(frozen=True)
class Precision:
    name: str
    kernel: Kernel = exact_product
    keeps_fp32: Callable[[Role, float], bool] = lambda role, depth: False  # depth runs from 0 to 1
    centres: bool = False  # the inputs of attention; see `Centred`

    def pack(self, layer: nn.Linear | Weights, role: Role, depth: float, centre: Tensor | None = None) -> Product:
        weight, bias = rows_of(layer, slice(None))
        if self.keeps_fp32(role, depth):
            return exact_product(weight, bias)
        return self.kernel(weight, bias) if centre is None else Centred(self.kernel, weight, bias, centre)


def rows_of(layer: nn.Linear | Weights, rows: Tensor | slice) -> Weights:
    """The part of a linear layer that computes these outputs."""
    weight, bias = layer if isinstance(layer, tuple) else (layer.weight, layer.bias)
    return weight.detach()[rows], None if bias is None else bias.detach()[rows]


FP32 = Precision("fp32")


def lower_precisions() -> list[Precision]:
    """Fastest first. On a CPU without bf16 instructions, even trying the kernel can end the process."""
    return bf16_mixes(ONEDNN_BF16) if has_native_bf16() and works(ONEDNN_BF16) else []


def bf16_mixes(kernel: Kernel) -> list[Precision]:
    """Most drift, and its worst cases, come from the early layers. Half of the rest comes from queries and keys."""
    return [
        Precision("bf16", kernel, lambda role, depth: depth < EARLY, centres=True),
        Precision("bf16+fp32", kernel, lambda role, depth: depth < EARLY or role == "qkv"),
    ]
