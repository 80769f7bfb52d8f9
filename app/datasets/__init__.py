"""Where cases come from: the built-in demos, and the user's own files."""

from .builtin import EXAMPLE, Demo, demo_dataset, load_demos, load_groups
from .dataset import Dataset, Source, dataset, sample
from .files import read_document, read_file, read_text
from .importing import Preview, load_cases, preview, read_dataset
from .options import File, ImportOptions, ReadingKeywords, import_options
from .questions import read_questions
from .table_writer import TableFormat, check_writable, table_format, write_table
from .tables import Table, read_table

__all__ = [
    "EXAMPLE",
    "Dataset",
    "Demo",
    "File",
    "ImportOptions",
    "Preview",
    "ReadingKeywords",
    "Source",
    "Table",
    "TableFormat",
    "check_writable",
    "dataset",
    "demo_dataset",
    "import_options",
    "load_cases",
    "load_demos",
    "load_groups",
    "preview",
    "read_dataset",
    "read_document",
    "read_file",
    "read_questions",
    "read_table",
    "read_text",
    "sample",
    "table_format",
    "write_table",
]
