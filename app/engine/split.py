"""A product in low precision, with the part that rounding would hurt most kept in fp32."""

import torch
from torch import Tensor
from torch.nn import functional

from .products import Kernel, Product

RANK = 7  # more gains nothing


class Split(Product):
    """Rounding errors grow with the values rounded, and a constant and a few directions make up most of the output.

    Those go in fp32, and only the small rest is rounded. They are learnt from the first input, [T, width]. The sum is
    the same whatever is learnt: a poor sample only leaves more to round.
    """

    def __init__(self, kernel: Kernel, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(weight, bias)
        self._kernel = kernel
        self._rest: Product | None = None

    def _multiply(self, x: Tensor) -> Tensor:
        rest = self._rest or self._learn(x)
        amounts = torch.addmm(self._offsets, x, self._readers)  # [T, RANK + 1]
        return rest(torch.addmm(x, amounts, self._inputs, alpha=-1)).float().addmm_(amounts, self._outputs)

    def _learn(self, sample: Tensor) -> Product:
        centre = sample.mean(0)
        spread = sample - centre
        patterns, sizes, directions = _leading(spread @ self.weight.T)
        readers = self.weight.T @ directions / sizes
        self._readers = functional.pad(readers, (0, 1))
        self._offsets = functional.pad(-centre @ readers, (0, 1), value=1.0)
        self._inputs = torch.cat([patterns.T @ spread, centre[None]])
        self._outputs = self._inputs @ self.weight.T
        if self.bias is not None:
            self._outputs[-1] += self.bias
        self._rest = self._kernel(self.weight, None)
        del self.weight
        return self._rest


def _leading(y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The start of y's singular value decomposition, by way of the small matrix y y^T. No size is near zero."""
    squares, patterns = torch.linalg.eigh(y @ y.T)
    kept = (squares > squares[-1].abs() * 1e-4).nonzero()[-RANK:, 0]
    sizes = squares[kept].sqrt()
    return patterns[:, kept], sizes, y.T @ patterns[:, kept] / sizes
