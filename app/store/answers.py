"""A comparison's cases, numbered from 0, and each model's answers to them."""

import json
import struct
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..decisions import RUN_LIMITS, Case, Decision, Json, Question, Result, parse_questions, wire_questions, write_json
from ..decisions.answers import rounded
from ..errors import NotFound
from .database import Database

_PAGE = 2000


class Answered(NamedTuple):
    number: int
    result: Result
    packed: bytes  # what the statistics need of the result, so that a report parses no answer


class Batch(NamedTuple):
    """How long a model took over the cases that it answered in one call."""

    alone: bool
    cases: int
    seconds: float


class RunAnswers:
    def __init__(self, db: Database, run: int) -> None:
        self._db = db
        self._run = run
        self._question_sets: dict[int, dict[str, Question]] = {}

    # Cases

    def write_cases(self, cases: Sequence[Case], items: bytes) -> None:
        """`items` is what the statistics need of the cases."""
        sets = _QuestionSets()
        rows = [(self._run, n, sets.number(case.decision.questions), _body(case)) for n, case in enumerate(cases)]
        with self._db.writing() as db:
            db.execute("INSERT INTO items VALUES (?,?)", [self._run, items])
            db.executemany("INSERT INTO question_sets VALUES (?,?,?)", ((self._run, *row) for row in sets.rows()))
            db.executemany("INSERT INTO cases VALUES (?,?,?,?)", rows)

    def __len__(self) -> int:
        return int(self._db.value("SELECT coalesce(max(number) + 1, 0) FROM cases WHERE run = ?", [self._run]))

    def items(self) -> bytes:
        if packed := self._db.value("SELECT packed FROM items WHERE run = ?", [self._run]):
            return bytes(packed)
        raise NotFound("The run has just been deleted.")

    def case(self, number: int) -> Case:
        if not 0 <= number < len(self):
            raise NotFound(f"This run has no case {number}.")
        return self._cases(number, number + 1)[0]

    def cases(self) -> Iterator[Case]:
        for start in range(0, len(self), _PAGE):
            yield from self._cases(start, start + _PAGE)

    def _cases(self, start: int, end: int) -> list[Case]:
        query = "SELECT question_set, body FROM cases WHERE run = ? AND number >= ? AND number < ? ORDER BY number"
        rows = self._db.rows(query, [self._run, start, end])
        return [_case(json.loads(body), self._questions(question_set)) for question_set, body in rows]

    def _questions(self, number: int) -> dict[str, Question]:
        if number not in self._question_sets:
            query = "SELECT questions FROM question_sets WHERE run = ? AND number = ?"
            wire = json.loads(self._db.value(query, [self._run, number]))
            self._question_sets[number] = parse_questions(wire, RUN_LIMITS)
        return self._question_sets[number]

    # Answers

    def add(self, model: str, answers: Sequence[Answered], batch: Batch) -> None:
        rows = [(self._run, model, n, "error" in result, packed, *_split(result)) for n, result, packed in answers]
        with self._db.writing() as db:
            db.executemany("INSERT OR REPLACE INTO answers VALUES (?,?,?,?,?,?,?)", rows)
            db.execute("INSERT INTO batches VALUES (?,?,?,?,?)", [self._run, model, *batch])

    def discard(self, model: str) -> None:
        with self._db.writing() as db:
            for table in ("answers", "batches"):
                db.execute(f"DELETE FROM {table} WHERE run = ? AND model = ?", [self._run, model])

    def answered(self, model: str) -> set[int]:
        """The cases that the model has answered. Failures are not among them."""
        query = "SELECT number FROM answers WHERE run = ? AND model = ? AND NOT failed"
        return {number for (number,) in self._db.rows(query, [self._run, model])}

    def count(self, model: str) -> int:
        """How many cases the model has answered, or failed on."""
        return int(self._db.value("SELECT count(*) FROM answers WHERE run = ? AND model = ?", [self._run, model]))

    def first_error(self, model: str) -> str | None:
        query = "SELECT result FROM answers WHERE run = ? AND model = ? AND failed ORDER BY rowid LIMIT 1"
        found = self._db.value(query, [self._run, model])
        return json.loads(found)["error"] if found else None

    def packed(self, model: str) -> list[tuple[int, bytes]]:
        query = "SELECT number, packed FROM answers WHERE run = ? AND model = ? ORDER BY number"
        return self._db.rows(query, [self._run, model])

    def results(self, number: int, case: Case, models: Sequence[str]) -> dict[str, Result]:
        """The results for one case, of those of the models that have reached it."""
        query = "SELECT result, probs FROM answers WHERE run = ? AND model = ? AND number = ?"
        rows = ((model, row) for model in models for row in self._db.rows(query, [self._run, model, number]))
        return {model: _joined(text, probs, case.decision.questions) for model, (text, probs) in rows}

    def batches(self, model: str) -> list[Batch]:
        query = "SELECT alone, cases, seconds FROM batches WHERE run = ? AND model = ? AND cases"
        return [Batch(*row) for row in self._db.rows(query, [self._run, model])]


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

    def rows(self) -> Iterator[tuple[int, str]]:
        return enumerate(self._by_text)


def _body(case: Case) -> str:
    return write_json([case.id, case.decision.state, dict(case.references), case.tags, case.high_stakes])


def _case(body: Json, questions: Mapping[str, Question]) -> Case:
    case_id, state, references, tags, high_stakes = body
    return Case(case_id, Decision(state, questions), references, tuple(tags), tuple(high_stakes))


def _split(result: Result) -> tuple[str, bytes]:
    """Probabilities go apart, as float32, which holds their six decimals in an eighth of the room of JSON."""
    if "error" in result:
        return json.dumps(result), b""
    probs = [p for answer in result["answers"].values() for p in answer["probs"].values()]
    answers = {name: {**answer, "probs": None} for name, answer in result["answers"].items()}
    return json.dumps({**result, "answers": answers}), struct.pack(f"<{len(probs)}f", *probs)


def _joined(text: str, packed_probs: bytes, questions: Mapping[str, Question]) -> Result:
    result: Result = json.loads(text)
    probs = (rounded(p) for (p,) in struct.iter_unpack("<f", packed_probs))
    for name, answer in result.get("answers", {}).items():
        keys = questions[name].keys
        answer["probs"] = dict(zip(keys, islice(probs, len(keys)), strict=True))
    return result
