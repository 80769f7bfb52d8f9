"""Runs and their answers, in SQLite. docs/runs.md describes the format."""

from .database import FORMAT
from .runs import Run, Store, in_progress, memory_store, open_store
from .sheet import Answered, Batch, Sheet

__all__ = ["FORMAT", "Answered", "Batch", "Run", "Sheet", "Store", "in_progress", "memory_store", "open_store"]
