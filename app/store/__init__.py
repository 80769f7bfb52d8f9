"""Datasets, predictions and runs, in SQLite. docs/runs.md describes the format."""

from .answers import Answered, Batch, RunAnswers, prediction_keys
from .database import FORMAT
from .datasets import Label, Snapshot, StoredDataset
from .runs import Run, Store, database_path, in_progress, memory_store, open_store

__all__ = [
    "FORMAT",
    "Answered",
    "Batch",
    "Label",
    "Run",
    "RunAnswers",
    "Snapshot",
    "Store",
    "StoredDataset",
    "database_path",
    "in_progress",
    "memory_store",
    "open_store",
    "prediction_keys",
]
