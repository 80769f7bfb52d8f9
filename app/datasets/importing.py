"""A user's file as a data set, and as a preview in which to correct how it is read."""

from pathlib import Path

from ..decisions import RUN_LIMITS, Json, as_text, wire_questions
from ..errors import InputError
from .builtin import EXAMPLE, demo_dataset, example_notes
from .columns import choose_layout
from .dataset import Dataset, dataset
from .files import read_file
from .labels import Matcher
from .options import File, ImportOptions
from .reader import CaseReader, Questions
from .tables import Table, read_table

PREVIEW_ROWS = 8
PREVIEW_CHARS = 300
_DEFAULTS = ImportOptions()


def read_dataset(file: File, options: ImportOptions = _DEFAULTS) -> Dataset:
    """Every case of a file, of "example" or of "demos"."""
    if file == "demos":
        if options.text_column or options.label_column or options.questions or options.out_of_scope:
            raise InputError("The demos bring their own questions, and have no columns to choose.")
        return demo_dataset()
    path = EXAMPLE if file == "example" else Path(file)
    name = path.name.encode(errors="replace").decode()  # a file's name need not be valid text
    return load_cases(read_file(path), name, options)


def load_cases(data: bytes, name: str, options: ImportOptions = _DEFAULTS) -> Dataset:
    table = read_table(data, name)
    reader = CaseReader(table, choose_layout(table, options), options)
    return dataset(name, reader.cases(), notes=example_notes(data) + reader.notes, source=reader.source())


def preview(data: bytes, name: str, options: ImportOptions = _DEFAULTS) -> dict[str, Json]:
    """How a file would be read. What another choice of columns or questions could mend is reported, not raised."""
    table = read_table(data, name)
    reader = CaseReader(table, choose_layout(table, options), options)
    layout, cases, questions, problem = reader.layout, [], None, None
    try:
        questions = reader.shared_questions
        cases = reader.cases()
        if all(case.decision.questions is cases[0].decision.questions for case in cases):
            questions = cases[0].decision.questions
    except InputError as error:
        problem = str(error)
    return {
        "kind": "cases" if layout.native else "table",
        "name": name,
        "rows": len(cases or table.rows),
        "labelled": sum(bool(case.references) for case in cases),
        "columns": table.columns,
        "text_column": table.columns[layout.text],
        "label_column": None if layout.label is None else table.columns[layout.label],
        "tag_columns": [table.columns[index] for index in layout.tags],
        "labels": _described_labels(reader.labels, questions),
        "questions": wire_questions(questions) if questions else None,
        "sample": _sample_rows(table),
        "notes": example_notes(data) + reader.notes,
        "error": problem,
    }


def _described_labels(labels: dict[str, int], questions: Questions | None) -> list[Json]:
    matcher = Matcher(next(iter(questions.values()))) if questions and len(questions) == 1 else None
    return [
        {"label": label[:PREVIEW_CHARS], "key": matcher.find(label) if matcher else None, "count": count}
        for label, count in list(labels.items())[: RUN_LIMITS.options]
    ]


def _sample_rows(table: Table) -> list[Json]:
    spread = range(0, len(table.rows), max(1, len(table.rows) // PREVIEW_ROWS))[:PREVIEW_ROWS]
    return [
        {"row": table.numbers[row], "cells": [as_text(cell)[:PREVIEW_CHARS] for cell in table.rows[row]]}
        for row in spread
    ]
