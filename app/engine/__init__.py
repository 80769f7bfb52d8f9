"""Fast forward passes for the torch families. It knows tensors, not decisions; docs/performance.md explains it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .hardware import pick_device
from .memory import placing_weights, release_memory

if TYPE_CHECKING:
    from .choose import Engine, accelerate

__all__ = ["Engine", "accelerate", "pick_device", "placing_weights", "release_memory"]


def __getattr__(name: str) -> Any:
    """`choose` imports transformers, which takes seconds, and which a sentence encoder does not need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".choose", __name__), name)
