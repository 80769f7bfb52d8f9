"""Any other network: a copy that runs its makers' code, with the parts that the engine knows swapped in."""

import copy

from torch import Tensor, nn

from .modernbert import ModernBert
from .precision import Precision

NARROW = 16  # a layer with fewer outputs is a classifier: cheap, and its rounding would reach the answer directly


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, depth: float, precision: Precision) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self.weight = linear.weight.new_empty(0)  # for code that asks its type or device; any other use fails
        self.product = precision.pack(linear, "other", depth)

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x).to(x.dtype)


def swap_encoders(model: nn.Module, precision: Precision) -> nn.Module:
    """With every ModernBERT replaced. The rest is a head, and stays as it is."""
    return _swapped(model, {part: ModernBert(part, precision) for part in model.modules() if ModernBert.covers(part)})


def swap_linears(model: nn.Module, precision: Precision) -> nn.Module:
    # torch's own transformer layers read their children's weights directly.
    closed = {
        child for part in model.modules() if isinstance(part, nn.TransformerEncoderLayer) for child in part.children()
    }
    linears = [p for p in model.modules() if type(p) is nn.Linear and p.out_features >= NARROW and p not in closed]
    return _swapped(model, {p: _PackedLinear(p, index / len(linears), precision) for index, p in enumerate(linears)})


def _swapped(module: nn.Module, parts: dict[nn.Module, nn.Module]) -> nn.Module:
    """The original is left as it was, and shares the weights that are not replaced."""
    if module in parts:
        return parts[module]
    clone = copy.copy(module)
    clone._modules = {
        name: child if child is None else _swapped(child, parts) for name, child in module._modules.items()
    }
    return clone
