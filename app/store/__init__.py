"""Datasets, predictions and runs, in SQLite. docs/runs.md describes the format."""

from .answers import Answered, Batch, RunAnswers, prediction_keys
from .database import FORMAT
from .datasets import ERASED, FROM_FILE, Label, LoggedLabel, Snapshot, StoredDataset
from .runs import LABELLING, Run, RunStatus, Store, StoredModel, database_path, in_progress, memory_store, open_store

__all__ = [
    "ERASED",
    "FORMAT",
    "FROM_FILE",
    "LABELLING",
    "Answered",
    "Batch",
    "Label",
    "LoggedLabel",
    "Run",
    "RunAnswers",
    "RunStatus",
    "Snapshot",
    "Store",
    "StoredDataset",
    "StoredModel",
    "database_path",
    "in_progress",
    "memory_store",
    "open_store",
    "prediction_keys",
]
