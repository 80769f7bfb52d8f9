"""Which products run in which number format, and the mixes that `auto` tries."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from torch import Tensor, nn

from ..errors import ModelError
from .hardware import has_native_bf16
from .int8 import BLOCK, int8_products, sums_exactly
from .products import ONEDNN_BF16, EmulatedBf16, Kernel, OneDnn, Product, Weights, exact_product, works
from .split import Split

Role = Literal["qkv", "other"]
# As shares of a network's depth:
EARLY = 0.16  # 2 of DeBERTa's 12 layers
EARLY_IN_MODERNBERT = 0.32  # 9 of 28. There a rounding error can tip a token into becoming an attention sink
LATE = 0.75  # the last 7 of 28


@dataclass(frozen=True)
class Precision:
    name: str
    kernel: Kernel = exact_product
    keeps_fp32: Callable[[Role, float], bool] = lambda role, depth: False  # depth runs from 0 to 1
    splits: bool = False  # the products that ask for it; see `Split`
    redoes_from: float = math.inf  # past this depth, the rows that answers are read from are done again in fp32
    quantises: ClassVar[bool] = False

    def pack(self, layer: nn.Linear | Weights, role: Role, depth: float, split: bool = False) -> Product:
        weight, bias = rows_of(layer, slice(None))
        if self.keeps_fp32(role, depth):
            return exact_product(weight, bias)
        return Split(self.kernel, weight, bias) if split and self.splits else self.kernel(weight, bias)

    def pack_together(self, layers: Sequence[nn.Linear | Weights], role: Role, depth: float) -> list[Product]:
        """Layers that read the same input. What one's `prepare` returns serves them all."""
        return [self.pack(layer, role, depth) for layer in layers]


@dataclass(frozen=True)
class Int8Precision(Precision):
    """Stored answers and policies are tied to its name. Change that with anything that changes an answer."""

    largest: int = 127  # weight
    quantises: ClassVar[bool] = True

    def pack(self, layer: nn.Linear | Weights, role: Role, depth: float, split: bool = False) -> Product:
        return self.pack_together([layer], role, depth)[0]

    def pack_together(self, layers: Sequence[nn.Linear | Weights], role: Role, depth: float) -> list[Product]:
        weights = [rows_of(layer, slice(None)) for layer in layers]
        if weights[0][0].shape[1] % BLOCK:  # the rotation needs whole blocks
            return [exact_product(*each) for each in weights]
        return int8_products(weights, self.largest)


def rows_of(layer: nn.Linear | Weights, rows: Tensor | slice) -> Weights:
    """The part of a linear layer that computes these outputs."""
    weight, bias = layer if isinstance(layer, tuple) else (layer.weight, layer.bias)
    return weight.detach()[rows], None if bias is None else bias.detach()[rows]


FP32 = Precision("fp32")
WITHOUT_INT8 = "Use its parent, whose key has no :int8."
INT8 = Int8Precision("int8")
INT8_WITHOUT_VNNI = Int8Precision("int8, 7-bit weights", largest=63)


def int8_precision(name: str) -> Precision | None:
    """The one of that name, or the nearest whose sums are right on this CPU. None if the name is not of an int8."""
    fitting = {INT8.name: [INT8, INT8_WITHOUT_VNNI], INT8_WITHOUT_VNNI.name: [INT8_WITHOUT_VNNI]}.get(name)
    if fitting is None:
        return None
    for precision in fitting:
        if works(OneDnn) and sums_exactly(precision.largest):
            return precision
    raise ModelError("This build of torch has no int8 kernel that works on this CPU.", WITHOUT_INT8)


def lower_precisions(early: float = EARLY) -> list[Precision]:
    """Fastest first. On a CPU without bf16 instructions, even trying the kernel can end the process."""
    return bf16_mixes(ONEDNN_BF16, early) if has_native_bf16() and works(ONEDNN_BF16) else []


def named_bf16(name: str, early: float) -> Precision | None:
    """That mix, on any CPU."""
    return next((mix for mix in lower_precisions(early) or bf16_mixes(EmulatedBf16, early) if mix.name == name), None)


def bf16_mixes(kernel: Kernel, early: float = EARLY) -> list[Precision]:
    """The worst drift comes from the early layers; most of the rest from queries, keys, and the rows that are read."""
    bf16 = Precision("bf16", kernel, lambda role, depth: depth < early, splits=True, redoes_from=LATE)
    return [bf16, replace(bf16, name="bf16+fp32", keeps_fp32=lambda role, depth: depth < early or role == "qkv")]
