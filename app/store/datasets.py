"""Datasets: rows as they were imported, and the labels that have been appended to them."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ..decisions import RUN_LIMITS, Case, Decision, Json, Question, parse_questions, wire_questions, write_json
from ..errors import NotFound
from .database import Database

FROM_FILE = "file"
ERASED = "[erased]"  # in place of a state
_PAGE = 2000


class Label(NamedTuple):
    row: int
    question: str
    value: str | None  # an option's key, or the user's word for a row that is out of scope. None takes a label back
    out_of_scope: bool = False


class LoggedLabel(NamedTuple):
    number: int
    source: str
    label: Label


class StoredDataset:
    def __init__(self, db: Database, number: int) -> None:
        self._db = db
        self.number = number
        self._question_sets: dict[int, dict[str, Question]] = {}

    def __len__(self) -> int:
        query = "SELECT coalesce(max(number) + 1, 0) FROM dataset_rows WHERE dataset = ?"
        return int(self._db.value(query, [self.number]))

    def append_labels(self, labels: Iterable[Label], source: str) -> None:
        """A later label replaces an earlier one, except for the runs that began before it."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        query = (
            "INSERT INTO labels (dataset, row, question, value, out_of_scope, source, created) VALUES (?,?,?,?,?,?,?)"
        )
        with self._db.writing() as db:
            db.executemany(query, ((self.number, *label, source, now) for label in labels))

    def erase_states(self, case_ids: Sequence[str]) -> int:
        """Overwrite the states of these rows for good. Their ids and labels stay. Returns how many there were."""
        self._db.rows("PRAGMA secure_delete=ON")  # also the pages that a long text had to itself
        query = (
            "UPDATE dataset_rows SET body = json_set(body, '$[1]', ?), cells = NULL "
            "WHERE dataset = ? AND json_extract(body, '$[0]') IN (SELECT value FROM json_each(?))"
        )
        with self._db.writing() as db:
            if erased := db.execute(query, [ERASED, self.number, write_json(case_ids)]).rowcount:
                db.execute("UPDATE datasets SET hash = NULL WHERE number = ?", [self.number])  # no new run may use it
        return erased

    def last_label(self) -> int:
        return int(self._db.value("SELECT coalesce(max(number), 0) FROM labels"))

    def labels_after(self, number: int) -> list[LoggedLabel]:
        """In the order in which they were given."""
        query = (
            "SELECT number, source, row, question, value, out_of_scope FROM labels WHERE +dataset = ? AND number > ?"
        )
        rows = self._db.rows(f"{query} ORDER BY number", [self.number, number])
        return [LoggedLabel(number, source, Label(*label)) for number, source, *label in rows]

    def read(self, start: int, end: int, last_label: int) -> list[Case]:
        """The rows from `start` to before `end`, with their labels up to `last_label`."""
        span = [self.number, start, end]
        labels: dict[int, dict[str, tuple[str | None, bool]]] = {}
        query = "SELECT row, question, value, out_of_scope FROM labels WHERE dataset = ? AND row >= ? AND row < ?"
        for row, name, value, outside in self._db.rows(
            f"{query} AND number <= ? ORDER BY +number", [*span, last_label]
        ):
            labels.setdefault(row, {})[name] = value, outside
        query = "SELECT number, question_set, body FROM dataset_rows WHERE dataset = ? AND number >= ? AND number < ?"
        rows = self._db.rows(f"{query} ORDER BY number", span)
        return [_case(body, self._questions(asked), labels.get(number, {})) for number, asked, body in rows]

    def _questions(self, number: int) -> dict[str, Question]:
        if number not in self._question_sets:
            query = "SELECT questions FROM dataset_questions WHERE dataset = ? AND number = ?"
            wire = json.loads(self._db.value(query, [self.number, number]))
            self._question_sets[number] = parse_questions(wire, RUN_LIMITS) if wire else {}
        return self._question_sets[number]


class Snapshot:
    """A run's cases, numbered from 0."""

    def __init__(self, db: Database, run: int, dataset: int, last_label: int) -> None:
        self._db, self._run, self._last_label = db, run, last_label
        self._dataset = StoredDataset(db, dataset)

    def __iter__(self) -> Iterator[Case]:
        for start in range(0, len(self._dataset), _PAGE):
            yield from self._dataset.read(start, start + _PAGE, self._last_label)

    def case(self, number: int) -> Case:
        if not 0 <= number < len(self._dataset):
            raise NotFound(f"This run has no case {number}.")
        return self._dataset.read(number, number + 1, self._last_label)[0]

    def items(self, make: Callable[[list[Case]], bytes]) -> bytes:
        """What the statistics need of the cases. It is made once and kept, so that a report parses no case."""
        if packed := self._db.value("SELECT packed FROM items WHERE run = ?", [self._run]):
            return bytes(packed)
        if not (cases := list(self)):
            raise NotFound("The run has just been deleted.")
        self.keep_items(made := make(cases))
        return made

    def keep_items(self, packed: bytes) -> None:
        with self._db.writing() as db:
            db.execute("INSERT OR REPLACE INTO items VALUES (?,?)", [self._run, packed])


def add_dataset(
    db: Database,
    name: str,
    cases: Sequence[Case],
    columns: Sequence[str],
    cells: Sequence[Sequence[Json]] | None,
    own: bool,
) -> StoredDataset:
    sets, labels = _QuestionSets(), list(_labels(cases))
    texts = map(write_json, cells) if cells else [None] * len(cases)
    rows = [(sets.number(case.decision.questions), _body(case), text) for case, text in zip(cases, texts, strict=True)]
    digest = None if own else _digest([list(columns), sets.rows()], rows, labels)
    with db.writing() as connection:
        if number := db.value("SELECT number FROM datasets WHERE hash = ?", [digest]):
            return StoredDataset(db, number)
        query = "INSERT INTO datasets (hash, name, columns) VALUES (?,?,?)"
        number = connection.execute(query, [digest, name, write_json(columns)]).lastrowid or 0
        connection.executemany("INSERT INTO dataset_questions VALUES (?,?,?)", ((number, *row) for row in sets.rows()))
        connection.executemany(
            "INSERT INTO dataset_rows VALUES (?,?,?,?,?)", ((number, n, *r) for n, r in enumerate(rows))
        )
        (dataset := StoredDataset(db, number)).append_labels(labels, FROM_FILE)
    return dataset


def _digest(*lists: Sequence[Json]) -> str:
    digest = hashlib.sha256()
    for values in lists:
        for start in range(0, len(values), _PAGE):
            digest.update(write_json(values[start : start + _PAGE]).encode())
    return digest.hexdigest()


class _QuestionSets:
    """Numbers the distinct sets of questions. The rows of a table share one object, which is written out once."""

    def __init__(self) -> None:
        self._by_text: dict[str, int] = {}
        self._by_object: dict[int, int] = {}

    def number(self, questions: Mapping[str, Question]) -> int:
        if id(questions) not in self._by_object:
            text = write_json(wire_questions(questions))
            self._by_object[id(questions)] = self._by_text.setdefault(text, len(self._by_text))
        return self._by_object[id(questions)]

    def rows(self) -> list[tuple[int, str]]:
        return list(enumerate(self._by_text))


def _labels(cases: Sequence[Case]) -> Iterator[Label]:
    for row, case in enumerate(cases):
        yield from (Label(row, name, key) for name, key in case.references.items())
        yield from (Label(row, name, word, True) for name, word in case.out_of_scope.items())


def _body(case: Case) -> str:
    return write_json([case.id, case.decision.state, case.tags, case.high_stakes, case.time])


def _case(body: str, questions: Mapping[str, Question], labels: Mapping[str, tuple[str | None, bool]]) -> Case:
    case_id, state, tags, high_stakes, time = json.loads(body)
    references, outside = (
        {name: value for name, (value, out) in labels.items() if value is not None and out == wanted}
        for wanted in (False, True)
    )
    return Case(case_id, Decision(state, questions), references, tuple(tags), tuple(high_stakes), outside, time)
