"""Where cases come from: the built-in demos, and the user's own files."""

from .builtin import EXAMPLE, Demo, demo_dataset, load_demos, load_groups
from .columns import ImportOptions
from .dataset import Dataset, dataset, sample
from .files import read_document, read_file, read_text
from .importing import load_cases, preview
from .questions import read_questions
from .tables import Table, read_table

__all__ = [
    "EXAMPLE",
    "Dataset",
    "Demo",
    "ImportOptions",
    "Table",
    "dataset",
    "demo_dataset",
    "load_cases",
    "load_demos",
    "load_groups",
    "preview",
    "read_document",
    "read_file",
    "read_questions",
    "read_table",
    "read_text",
    "sample",
]
