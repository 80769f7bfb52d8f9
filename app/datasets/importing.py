"""A user's file as a data set, and as a preview in which to correct how it is read."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from ..decisions import RUN_LIMITS, Case, Json, as_text, wire_questions
from ..errors import InputError
from ..process import collector_paused
from .builtin import EXAMPLE, demo_dataset, example_notes
from .candidates import Candidate, Part
from .columns import Column
from .dataset import Dataset, dataset
from .files import read_file
from .matching import question_name
from .options import File, ImportOptions
from .reader import CaseReader
from .tables import read_table

PREVIEW_ROWS = 8
PREVIEW_COLUMNS = 200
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


@collector_paused()  # searching its objects for cycles took a third of the time
def load_cases(data: bytes, name: str, options: ImportOptions = _DEFAULTS) -> Dataset:
    reader = CaseReader(read_table(data, name, options, lenient=True), options)
    return dataset(name, reader.cases(), notes=example_notes(data) + reader.notes, source=reader.source())


@dataclass(frozen=True)
class PreviewColumn:
    name: str
    cells: list[str]  # of the rows in `Preview.sample`


@dataclass(frozen=True)
class Preview:
    """How a file would be read."""

    name: str
    kind: Literal["table", "cases"]  # cases bring their own questions, or their labels by question name
    rows: int
    labelled: int
    sample: list[int]  # the numbers of a few rows from all over the file
    columns: list[PreviewColumn]
    text_columns: list[str]
    label_columns: list[str]
    tag_columns: list[str]
    date_column: str | None
    labels: dict[str, str]  # all in the file, those out of scope too, each with the name of its column's question
    questions: Json  # in the wire shape, where every row asks the same
    counts: dict[str, dict[str, int]]  # of the right answers, by question and option
    notes: list[str]
    error: str | None  # what another choice of columns or questions could mend
    unclear: Part | None  # the choice that the user has to make, from among the candidates
    candidates: list[Candidate]


@collector_paused()
def preview(data: bytes, name: str, options: ImportOptions = _DEFAULTS) -> Preview:
    reader = CaseReader(read_table(data, name, options, lenient=True), options)
    table, layout, cases, problem = reader.table, reader.layout, [], None
    try:
        cases = reader.cases()
    except InputError as error:
        problem = str(error)
    questions = (reader.references and reader.references.shared) or options.questions
    columns = reader.references.labels if reader.references else []
    labels = {
        label: question_name(each.column) for each in columns for label in islice(each.counts, 2 * RUN_LIMITS.options)
    }
    spread = range(0, len(table.rows), max(1, len(table.rows) // PREVIEW_ROWS))[:PREVIEW_ROWS]
    used = [*layout.text, *layout.labels]
    shown = [column for place, column in enumerate(reader.columns) if place < PREVIEW_COLUMNS or column in used]
    return Preview(
        name=name,
        kind="cases" if layout.keyed or layout.questions else "table",
        rows=len(cases or table.rows),
        labelled=sum(bool(case.references or case.out_of_scope) for case in cases),
        sample=[table.numbers[row] for row in spread],
        columns=[PreviewColumn(c.name, [as_text(c.cell(row))[:PREVIEW_CHARS] for row in spread]) for c in shown],
        text_columns=_names(layout.text),
        label_columns=_names(layout.labels),
        tag_columns=_names(layout.tags),
        date_column=layout.date.name if layout.date else None,
        labels={label: name for label, name in labels.items() if len(label) <= RUN_LIMITS.option_chars},
        questions=wire_questions(questions) if questions else None,
        counts=_counts(cases) if questions else {},
        notes=example_notes(data) + reader.notes,
        error=problem,
        unclear=layout.unclear.part if layout.unclear else None,
        candidates=layout.unclear.candidates if layout.unclear else [],
    )


def _names(columns: list[Column]) -> list[str]:
    return [column.name for column in columns]


def _counts(cases: list[Case]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for (name, key), count in Counter(chain.from_iterable(case.references.items() for case in cases)).items():
        counts.setdefault(name, {})[key] = count
    return counts
