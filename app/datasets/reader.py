"""From a table to cases. Every row is checked, and a refusal names the row, the column and the fix."""

import contextlib
import re
from itertools import chain

from ..decisions import Case, Decision, Json, as_text, prepare_state, read_json
from ..errors import InputError, quoted
from .columns import Column, Columns, is_blank
from .dataset import Source
from .dates import read_times
from .labels import count_labels, label_text
from .layout import choose_layout, unread_texts
from .names import MAX_NAME_CHARS, fold, listed, names, number, rows_listed
from .options import ImportOptions
from .references import References
from .tables import Table, distinct

_TOTALS = names("total totals grand_total sum average summe gesamt")


class CaseReader:
    """Chooses a table's columns at once; `cases` then reads them, and adds to `notes`."""

    def __init__(self, table: Table, options: ImportOptions) -> None:
        self.table, self._options = table, options
        self.columns = Columns(table)
        self.layout = choose_layout(self.columns, options)
        self.notes = list(table.notes)
        self.references: References | None = None
        self._rows: dict[str, int] = {}

    def cases(self) -> list[Case]:
        states = self.states()
        self._note_columns()
        rows = self._rows_with_text(states)
        self.references = found = References(self.columns, self.layout, self._options, rows)
        found.read()
        self.notes += found.notes
        ids, tags, times = self._ids(rows), self._tags(), self._times()
        self._rows = dict(zip(ids, rows, strict=True))
        answers = zip(ids, rows, found.questions, found.keys, found.out_of_scope, strict=True)
        return [
            Case(id, Decision(states[row], questions), keys, tags[row], out_of_scope=outside, time=times[row])
            for id, row, questions, keys, outside in answers
        ]

    def source(self) -> Source:
        text, labels = (tuple(column.name for column in each) for each in (self.layout.text, self.layout.labels))
        return Source(self.table, self._rows, text, labels, self.layout.date.name if self.layout.date else None)

    def _check_layout(self) -> None:
        if self.layout.unclear:
            raise self.layout.unclear
        apart = set(self.columns.apart_from(self.layout.labels))
        if shared := [column for column in self.layout.text if column not in apart]:
            problem = f"the text and the labels cannot be in the same column, {_names(shared)}."
            raise InputError(f"{self.table.name}: {problem} Models would read the answer.", ("text_column",))

    def _note_columns(self) -> None:
        layout = self.layout
        labels = f"labels in {_names(layout.labels)}" if layout.labels else "no labels"
        dates = f"; dates in {quoted(layout.date.name)}" if layout.date else ""
        self.notes.append(f"The text is in {_names(layout.text)}; {labels}{dates}.")
        if unread := unread_texts(self.columns, layout):
            self.notes.append(f"Models do not read the text in {_names(unread)}; it can be added (--text-column).")

    def states(self) -> list[Json]:
        """By row of the table, with None for one that is broken or has no text."""
        self._check_layout()
        columns = self.layout.text
        if len(columns) == 1 and not self._options.fields:
            return [None if is_blank(cell) else prepare_state(self._state(cell)) for cell in columns[0].cells]
        keys = self._options.fields or self._field_names()
        return [
            None
            if all(map(is_blank, row))
            else {key: "" if cell is None else prepare_state(cell) for key, cell in zip(keys, row, strict=True)}
            for row in zip(*(column.cells for column in columns), strict=True)
        ]

    def _state(self, cell: Json) -> Json:
        questions = self.layout.questions
        if isinstance(cell, str) and questions and isinstance(questions.sample[0], str) and cell[0] in '{["':
            with contextlib.suppress(InputError):  # the state is JSON text as the questions are, or else it is prose
                return read_json(cell, "It")
        return cell if isinstance(cell, dict | list) else as_text(cell)

    def _field_names(self) -> list[str]:
        """A program's names are kept as they are. The letter case of a spreadsheet's header means nothing."""
        columns = self.layout.text
        keys = [column.last_name for column in columns]
        if self.table.header is not None:
            keys = [" ".join(key.lower().split()) for key in keys]
        if len(set(keys)) < len(keys):
            keys = [column.name for column in columns]
        return distinct([key[:MAX_NAME_CHARS] for key in keys])

    def _rows_with_text(self, states: list[Json]) -> list[int]:
        table = self.table
        if not (rows := [row for row, state in enumerate(states) if state is not None]):
            problem = f"{table.name}: the column {_names(self.layout.text)} is empty in every row."
            raise InputError(f"{problem} Fill it in, or choose another text column (--text-column).", ("text_column",))
        blank = [table.numbers[row] for row, state in enumerate(states) if state is None and row not in table.broken]
        if blank:
            self.notes.append(f"Left out for having no text: {rows_listed(blank)}.")
        if len(rows) > 2 and table.header is not None and _is_total(table.rows[rows[-1]]):
            self.notes.append(f"Left out for being a total: row {table.numbers[rows.pop()]}.")
        if broken := [table.numbers[row] for row in table.broken]:
            self.notes.append(f"Left out as unreadable: {rows_listed(broken)}. {next(iter(table.broken.values()))}")
        return rows

    def _ids(self, rows: list[int]) -> list[str]:
        own = [label_text(self.layout.id.cells[row]) for row in rows] if self.layout.id else []
        usable = own and all(own) and len(set(own)) == len(own)
        return own if usable else [f"row {self.table.numbers[row]}" for row in rows]

    def _times(self) -> list[float | None]:
        if not (column := self.layout.date):
            return [None] * len(self.table.rows)
        texts = list(map(label_text, column.cells))
        times = read_times(texts)
        if unread := [row for row, time in enumerate(times) if time is None and texts[row]]:
            example = f"such as {quoted(texts[unread[0]])} in row {self.table.numbers[unread[0]]}"
            self.notes.append(f"Dates that are unclear, {example}, are not used. Write them as 2026-03-31.")
        return times

    def _tags(self) -> list[tuple[str, ...]]:
        tags: list[tuple[str, ...]] = [()] * len(self.table.rows)
        for column in self.layout.tags:
            prefix = "" if column.key in ("tag", "tags") else f"{column.key}: "
            cells = list(map(_tag_texts, column.cells))
            usual = {fold(tag): prefix + tag for tag in count_labels(chain.from_iterable(cells))}
            named = {cell: tuple(dict.fromkeys(usual[fold(tag)] for tag in cell)) for cell in set(cells)}
            tags = [before + named[cell] for before, cell in zip(tags, cells, strict=True)]
        return tags


def _names(columns: list[Column]) -> str:
    return listed((quoted(column.name) for column in columns), 8)


def _is_total(row: list[str]) -> bool:
    first, *rest = (cell.strip() for cell in row if cell.strip())
    return fold(first) in _TOTALS and all(number(cell) is not None for cell in rest)


def _tag_texts(cell: Json) -> tuple[str, ...]:
    parts = cell if isinstance(cell, list) else re.split("[,;]", as_text(cell))
    return tuple(filter(None, map(label_text, parts)))
