"""The lab's own Arthur: a small network over hashed byte n-grams, in numpy alone."""

from .backend import load_checkpoint

__all__ = ["load_checkpoint"]
