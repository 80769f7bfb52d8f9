"""Runs and their answers, in SQLite. docs/runs.md describes the format."""

from .answers import Answered, Batch, RunAnswers
from .database import FORMAT
from .runs import Run, Store, in_progress, memory_store, open_store

__all__ = ["FORMAT", "Answered", "Batch", "Run", "RunAnswers", "Store", "in_progress", "memory_store", "open_store"]
