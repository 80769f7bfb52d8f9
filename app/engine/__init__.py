"""Fast forward passes for the torch families. It knows tensors, not decisions; docs/performance.md explains it."""

from .choose import Engine, Part, accelerate
from .hardware import pick_device
from .memory import placing_weights, release_memory

__all__ = ["Engine", "Part", "accelerate", "pick_device", "placing_weights", "release_memory"]
