"""Which products run in which number format, and the mixes that `auto` tries."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

from torch import Tensor, nn

from .attention import Fused, Rule
from .hardware import has_native_bf16
from .products import ONEDNN_BF16, EmulatedBf16, Kernel, Mlp, Product, Weights, exact_product, works
from .split import Split
from .tokens import Tokens

Layer = nn.Linear | Weights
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

    def pack(self, layer: Layer, role: Role, depth: float, split: bool = False) -> Product:
        weight, bias = rows_of(layer, slice(None))
        if self.keeps_fp32(role, depth):
            return exact_product(weight, bias)
        return Split(self.kernel, weight, bias) if split and self.splits else self.kernel(weight, bias)

    def mlp(self, up: Layer, then: str, down: Layer, depth: float, gated: bool = False) -> Mlp:
        """If gated, the second half of `up`'s outputs is the gate."""
        pack = partial(self.pack, role="other", depth=depth)
        if not gated:
            return Mlp(pack(up), then, pack(down))
        width = rows_of(down, slice(None))[0].shape[1]
        return Mlp(pack(rows_of(up, slice(width))), then, pack(down), pack(rows_of(up, slice(width, None))))

    def fused(
        self, tokens: Tokens, heads: int, bias: Rule | Tensor | None = None, reach: int | None = None
    ) -> Fused | None:
        """Its own attention for a batch, if it has one. A tensor of biases is [1, H, L, L]; the rest as in `Blocks`."""
        return None

    def calibrating(self) -> AbstractContextManager[None]:
        """Layers take their first input as typical only in here, so that no user's text can shape a later answer."""
        return nullcontext()


def rows_of(layer: Layer, rows: Tensor | slice) -> Weights:
    """The part of a linear layer that computes these outputs."""
    weight, bias = layer if isinstance(layer, tuple) else (layer.weight, layer.bias)
    return weight.detach()[rows], None if bias is None else bias.detach()[rows]


FP32 = Precision("fp32")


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
