"""Which products run in which number format, and the mixes that `auto` tries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from .products import Kernel, Product, bf16_kernel, exact_product

Role = Literal["attention_in", "attention_out", "mlp_in", "mlp_out", "other"]


@dataclass(frozen=True)
class Precision:
    name: str
    low: Kernel = exact_product
    keeps: Callable[[Role, float], bool] = lambda role, depth: False  # in fp32; depth runs from 0 to 1
    attention: torch.dtype = torch.float32

    def pack(self, linear: nn.Linear, role: Role, depth: float, rows: Tensor | slice = slice(None)) -> Product:
        """The layer, or the given rows of it, ready to run."""
        return self.pack_weights(linear.weight, linear.bias, role, depth, rows)

    def pack_weights(
        self, weight: Tensor, bias: Tensor | None, role: Role, depth: float, rows: Tensor | slice
    ) -> Product:
        kernel = exact_product if self.keeps(role, depth) else self.low
        return kernel(weight.detach()[rows], None if bias is None else bias.detach()[rows])


FP32 = Precision("fp32")


def lower_precisions(device: torch.device) -> list[Precision]:
    """What the device has natively, fastest first."""
    if device.type == "cuda":
        return [Precision("fp16", partial(Product, dtype=torch.float16), attention=torch.float16)]
    kernel = bf16_kernel()
    return bf16_mixes(kernel) if kernel else []


def bf16_mixes(kernel: Kernel) -> list[Precision]:
    return [Precision("bf16", kernel)]
