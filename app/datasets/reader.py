"""From a table to cases. Every row is checked, and a refusal names the row, the column and the fix."""

import contextlib
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import chain
from typing import TypeVar

from ..decisions import RUN_LIMITS, Case, Decision, Json, Question, as_text, prepare_state, read_json, write_json
from ..errors import InputError, quoted, unknown
from .columns import Layout
from .dataset import Source
from .dates import read_times
from .labels import Matcher, count_labels, label_text, question_for, says_too_little
from .names import fold
from .options import ImportOptions
from .questions import questions_from
from .tables import Table

T = TypeVar("T")
Questions = Mapping[str, Question]
_NO_QUESTIONS = "holds no questions. Give them in a file of their own (--questions)."
_NO_LABELS = "has no column that looks like labels. Name one (--label-column), or give the questions (--questions)."


class CaseReader:
    """Reads a table column by column. Rows that ask the same questions share one parsed object."""

    def __init__(self, table: Table, layout: Layout, options: ImportOptions) -> None:
        self.table, self.layout, self._given, self._options = table, layout, options.questions, options
        self._outside: dict[int, dict[str, str]] = {}
        self._rows: dict[str, int] = {}
        self._out_of_scope = set(map(fold, options.out_of_scope))
        self._date = table.find("date", "created", "created_at", "timestamp", "time")
        self.notes = list(table.notes)
        self._parsed: dict[str, Questions] = {}
        self._last: tuple[Json, Questions] = None, {}
        self._labelled_names: dict[str, str] = {}
        self._matchers: dict[int, Matcher] = {}

    def cases(self) -> list[Case]:
        if self.layout.text == self.layout.label:
            raise InputError(f"{self.table.name}: the text and the labels cannot be in the same column.")
        asked = self._questions()
        references = self._references(asked)
        states = self._each(self.layout.text, lambda row, cell: self._state(cell, bool(references[row])))
        ids, tags = self._ids(), self._tags()
        times = read_times([as_text(row[self._date]) if self._date is not None else "" for row in self.table.rows])
        self._rows = {ids[row]: row for row, state in enumerate(states) if state != ""}
        cases = [
            Case(
                id,
                Decision(prepare_state(states[n]), asked[n]),
                references[n],
                tags[n],
                (),
                self._outside.get(n, {}),
                times[n],
            )
            for id, n in self._rows.items()
        ]
        if not cases:
            raise self.table.error(0, self.layout.text, "It is empty, as in every row. Choose another text column.")
        if blank := [str(number) for number, state in zip(self.table.numbers, states, strict=True) if state == ""]:
            self.notes.append(f"Left out for having neither text nor label: row {_some(blank)}.")
        return cases

    def source(self) -> Source:
        names, label, date = self.table.columns, self.layout.label, self._date
        labels = () if label is None else (names[label],)
        return Source(self.table, self._rows, (names[self.layout.text],), labels, None if date is None else names[date])

    def _each(self, column: int, read: Callable[[int, Json], T]) -> list[T]:
        values: list[T] = []
        try:
            values.extend(read(row, cells[column]) for row, cells in enumerate(self.table.rows))
        except InputError as error:
            raise self.table.error(len(values), column, error) from None
        return values

    def _state(self, cell: Json, labelled: bool) -> Json:
        if isinstance(cell, dict | list):
            return cell
        text = as_text(cell)
        if not text.strip():
            if labelled or self.layout.native:
                raise InputError("It is empty. Fill it in, or delete the row.")
            return ""
        if self._json_in_cells and text[0] in '{["':
            with contextlib.suppress(InputError):  # prose may start with a bracket or a quote too
                return read_json(text, "It")
        return text

    @cached_property
    def _json_in_cells(self) -> bool:
        return self.layout.questions is not None and isinstance(self.table.rows[0][self.layout.questions], str)

    @cached_property
    def labels(self) -> dict[str, int]:
        if self.layout.label is None or self.layout.keyed:
            return {}
        counts = count_labels(map(label_text, self.table.column(self.layout.label)))
        for label in self._options.out_of_scope:
            if fold(label) not in map(fold, counts):
                raise InputError(f"{self.table.name}: {unknown('out-of-scope label', label, counts)}")
        return {label: count for label, count in counts.items() if fold(label) not in self._out_of_scope}

    @cached_property
    def shared_questions(self) -> Questions | None:
        """None where each row brings its own."""
        if self._given or self.layout.questions is not None:
            return self._given
        if self.layout.label is None and self._options.questions_optional:
            return {}
        if self.layout.label is None or self.layout.keyed:
            raise InputError(f"{self.table.name} {_NO_QUESTIONS if self.layout.keyed else _NO_LABELS}")
        return self._built_question(self.table.columns[self.layout.label])

    def _built_question(self, column: str) -> Questions:
        try:
            if not 2 <= len(self.labels) <= RUN_LIMITS.options:
                raise InputError(f"A question takes 2 to {RUN_LIMITS.options} labels, and it has {len(self.labels):,}.")
            questions = questions_from(question_for(column.strip() or "label", list(self.labels)))
        except InputError as error:
            fix = "Choose another label column (--label-column), or give the questions (--questions)."
            raise InputError(f"{self.table.name}, column {quoted(column)}: {error} {fix}") from None
        self.notes.append(f"The text is in {quoted(self.table.columns[self.layout.text])}, labels in {quoted(column)}.")
        if says_too_little(column, *questions.values()):
            self.notes.append("These labels do not say what they mean. Describe the question for untrained models.")
        if (rare := [quoted(label) for label, n in self.labels.items() if n == 1]) and len(rare) < len(self.labels) / 2:
            self.notes.append(f"Used only once, so perhaps mistyped: {_some(rare)}.")
        return questions

    def _questions(self) -> list[Questions]:
        if (shared := self.shared_questions) is not None:
            return [shared] * len(self.table.rows)
        assert self.layout.questions is not None
        return self._each(self.layout.questions, lambda _, cell: self._own_questions(cell))

    def _own_questions(self, cell: Json) -> Questions:
        if cell is not self._last[0]:
            source = cell if isinstance(cell, str) else repr(cell)
            if source not in self._parsed:
                self._parsed[source] = questions_from(_object(cell))
            self._last = cell, self._parsed[source]
        return self._last[1]

    def _references(self, asked: list[Questions]) -> list[dict[str, str]]:
        if self.layout.label is None:
            return [{} for _ in asked]
        if self.layout.keyed:
            keyed = self._each(self.layout.label, lambda row, cell: self._keyed_references(_object(cell), asked[row]))
            self._check_given_names()
            return keyed
        references: list[dict[str, str]] = [{} for _ in asked]
        for name, column in self._label_columns(self.layout.label, asked).items():
            for found, key in zip(references, self._keys(name, column, asked), strict=True):
                if key is not None:
                    found[name] = key
        return references

    def _keys(self, name: str, column: int, asked: list[Questions]) -> list[str | None]:
        def key(row: int, cell: Json) -> str | None:
            if isinstance(cell, list) and len(cell) > 1:
                raise InputError("It holds several labels, and a question has one answer. Keep one.")
            label = label_text(cell)
            if not label or name not in asked[row]:
                return None
            matcher = self._matcher(asked[row][name])
            if fold(label) in self._out_of_scope or (self._options.unknown_out_of_scope and not matcher.find(label)):
                self._outside.setdefault(row, {})[name] = label
                return None
            return matcher.key(label)

        return self._each(column, key)

    def _label_columns(self, label: int, asked: list[Questions]) -> dict[str, int]:
        """One question takes the label column; several take the columns named after them."""
        distinct = {id(questions): questions for questions in asked}.values()
        names = dict.fromkeys(name for questions in distinct for name in questions)
        if all(len(questions) == 1 for questions in distinct):
            return dict.fromkeys(names, label)
        found = {name: index for name in names if (index := self.table.find(name)) not in (None, self.layout.text)}
        if label not in found.values():
            fix = f"With several questions, name each column of labels after its question: {_some(list(names))}."
            fix += " To run without labels, use --label-column none."
            raise InputError(f"{self.table.name}, column {quoted(self.table.columns[label])}: {fix}")
        return {name: index for name, index in found.items() if index is not None}

    def _keyed_references(self, gold: dict[str, Json], questions: Questions) -> dict[str, str]:
        labels = {name: label for name, value in gold.items() if (label := label_text(_gold_label(value)))}
        if not self._given and (strangers := [name for name in labels if name not in questions]):
            raise InputError(unknown("question", strangers[0], questions))
        self._labelled_names.update(labels)
        references = {}
        for name, question in questions.items():
            try:
                if name in labels:
                    references[name] = self._matcher(question).key(labels[name])
            except InputError as error:
                raise InputError(f"Question {quoted(name)}: {error}") from None
        return references

    def _check_given_names(self) -> None:
        """Given questions may be a few of those labelled, or add to them. A misspelt name looks like both at once."""
        unasked = [name for name in self._labelled_names if name not in (self._given or self._labelled_names)]
        if unasked and (unlabelled := [name for name in self._given or () if name not in self._labelled_names]):
            raise InputError(
                f"{self.table.name} has no labels for a question. {unknown('name', unlabelled[0], unasked)}"
            )

    def _matcher(self, question: Question) -> Matcher:
        if id(question) not in self._matchers:
            # Under "labels", jev-eval gives a level's text. The other formats give its index.
            by_index = self.layout.keyed and self.layout.label != self.table.find("labels")
            self._matchers[id(question)] = Matcher(question, by_index=by_index)
        return self._matchers[id(question)]

    def _ids(self) -> list[str]:
        own = [] if self.layout.id is None else [label_text(cell) for cell in self.table.column(self.layout.id)]
        usable = own and all(own) and len(set(own)) == len(own)
        return own if usable else [f"row {number}" for number in self.table.numbers]

    def _tags(self) -> list[tuple[str, ...]]:
        tags: list[tuple[str, ...]] = [()] * len(self.table.rows)
        for column in self.layout.tags:
            name = fold(self.table.columns[column])
            prefix = "" if name in ("tag", "tags") else f"{name}: "
            cells = [_tag_texts(cell) for cell in self.table.column(column)]
            usual = {fold(tag): prefix + tag for tag in count_labels(chain.from_iterable(cells))}
            named = {cell: tuple(dict.fromkeys(usual[fold(tag)] for tag in cell)) for cell in set(cells)}
            tags = [before + named[cell] for before, cell in zip(tags, cells, strict=True)]
        return tags


def _tag_texts(cell: Json) -> tuple[str, ...]:
    parts = cell if isinstance(cell, list) else re.split("[,;]", as_text(cell))
    return tuple(filter(None, map(label_text, parts)))


def _object(cell: Json) -> Json:
    """Parquet and CSV hold an object as JSON text."""
    value = read_json(cell or "{}", "It") if isinstance(cell, str) else cell
    if not isinstance(value, dict):
        raise InputError(f"It must be an object by question name, not {quoted(write_json(value))}.")
    return value


def _gold_label(value: Json) -> Json:
    """A label, or the likeliest of a distribution. A tie for first place is no label."""
    if not isinstance(value, dict):
        return value
    if value.get("label") is not None:
        return value["label"]
    shares = value.get("probabilities")
    if not (isinstance(shares, dict) and shares and all(isinstance(p, int | float | None) for p in shares.values())):
        raise InputError(f'{quoted(value)} needs a "label", or "probabilities" by option.')
    top = max(share or 0 for share in shares.values())
    leaders = [key for key, share in shares.items() if share == top]
    return leaders[0] if len(leaders) == 1 else None


def _some(texts: list[str], shown: int = 5) -> str:
    return ", ".join(texts[:shown]) + (f" and {len(texts) - shown:,} more" if len(texts) > shown else "")
