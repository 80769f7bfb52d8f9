"""Predictions, which know no run and no label, and which of them answer the cases of a run."""

import hashlib
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from ..decisions import Case, Decision, Json, Question, Result, wire_questions, write_json
from .database import Database

_PAGE = 900  # under SQLite's oldest limit on a query's parameters
_OF_MODEL = "run = ? AND model = ?"
_WITH_PREDICTIONS = "run_answers AS a LEFT JOIN predictions AS p ON p.number = a.prediction"


class Answered(NamedTuple):
    cases: Sequence[int]  # all that ask this very decision
    asked: bytes  # from `prediction_keys`
    result: Result
    packed: bytes  # what the statistics need of the result, so that a report parses no answer


class Batch(NamedTuple):
    """What one call to a model took. `cases` counts those that it answered."""

    alone: bool
    cases: int
    seconds: float
    contended: bool = False
    calls: int = 0
    tokens: int = 0
    output_tokens: int = 0


def prediction_keys(identity: Json, decisions: Iterable[Decision]) -> list[bytes]:
    """For each decision, a hash of the model's identity and of exactly what is asked."""
    by_questions: dict[int, hashlib.blake2b] = {}
    keys = []
    for decision in decisions:
        if id(decision.questions) not in by_questions:
            start = write_json([identity, wire_questions(decision.questions)]).encode()
            by_questions[id(decision.questions)] = hashlib.blake2b(start, digest_size=16)
        digest = by_questions[id(decision.questions)].copy()
        digest.update(write_json(decision.state).encode())
        keys.append(digest.digest())
    return keys


class RunAnswers:
    def __init__(self, db: Database, run: int) -> None:
        self._db = db
        self._run = run

    def add(self, model: str, answers: Sequence[Answered], batch: Batch) -> None:
        with self._db.writing() as db:
            first = self._db.value("SELECT coalesce(max(number), 0) + 1 FROM predictions")
            numbered = [(None if "error" in one.result else n, one) for n, one in enumerate(answers, first)]
            predictions = ((n, one.asked, one.packed, *_split(one.result)) for n, one in numbered if n)
            db.executemany("INSERT INTO predictions VALUES (?,?,?,?,?)", predictions)
            self._link(model, ((case, n, one.result.get("error")) for n, one in numbered for case in one.cases))
            db.execute("INSERT INTO batches VALUES (?,?,?,?,?,?,?,?,?)", [self._run, model, *batch])

    def reuse(self, model: str, wanted: Mapping[bytes, Sequence[int]]) -> set[bytes]:
        """Answer cases from stored predictions, by their keys, and return the keys that were found."""
        keys, found = list(wanted), dict[bytes, int]()
        with self._db.writing():
            for start in range(0, len(keys), _PAGE):
                page = keys[start : start + _PAGE]
                query = f"SELECT asked, max(number) FROM predictions WHERE asked IN ({','.join('?' * len(page))})"
                found.update(self._db.rows(f"{query} GROUP BY asked", page))
            if found and not self.batches(model):
                self._copy_timings(model, max(found.values()))
            self._link(model, ((case, number, None) for key, number in found.items() for case in wanted[key]))
        return set(found)

    def share(self, model: str, source: "RunAnswers", source_model: str, count: int) -> None:
        """Take another run's answers to its first `count` cases, with what they cost."""
        values = [self._run, model, source._run, source_model]
        with self._db.writing() as db:
            copy = "INSERT INTO run_answers SELECT ?, ?, number, prediction, error FROM run_answers"
            db.execute(f"{copy} WHERE {_OF_MODEL} AND number < ?", [*values, count])
            copy = f"INSERT INTO batches SELECT ?, ?, {', '.join(Batch._fields)} FROM batches"
            db.execute(f"{copy} WHERE {_OF_MODEL}", values)

    def _copy_timings(self, model: str, prediction: int) -> None:
        """From the run that asked, so that a run which asks nothing still knows the model's speed."""
        query = "SELECT run, model FROM run_answers WHERE prediction = ? ORDER BY run LIMIT 1"
        columns = "alone, cases, seconds, contended"
        with self._db.writing() as db:
            for source in self._db.rows(query, [prediction]):
                copy = f"INSERT INTO batches (run, model, {columns}) SELECT ?, ?, {columns} FROM batches"
                db.execute(f"{copy} WHERE {_OF_MODEL}", [self._run, model, *source])

    def _link(self, model: str, links: Iterable[tuple[int, int | None, str | None]]) -> None:
        with self._db.writing() as db:
            rows = ((self._run, model, *link) for link in links)
            db.executemany("INSERT OR REPLACE INTO run_answers VALUES (?,?,?,?,?)", rows)

    def discard(self, model: str) -> None:
        with self._db.writing() as db:
            for table in ("run_answers", "batches"):
                db.execute(f"DELETE FROM {table} WHERE {_OF_MODEL}", [self._run, model])

    def answered(self, model: str) -> set[int]:
        """The cases that the model has answered. Failures are not among them."""
        query = f"SELECT number FROM run_answers WHERE {_OF_MODEL} AND prediction IS NOT NULL"
        return {number for (number,) in self._db.rows(query, [self._run, model])}

    def count(self, model: str) -> int:
        """How many cases the model has answered, or failed on."""
        return int(self._db.value(f"SELECT count(*) FROM run_answers WHERE {_OF_MODEL}", [self._run, model]))

    def first_error(self, model: str) -> str | None:
        query = f"SELECT error FROM run_answers WHERE {_OF_MODEL} AND error IS NOT NULL LIMIT 1"
        found: str | None = self._db.value(query, [self._run, model])
        return found

    def packed(self, model: str) -> list[tuple[int, bytes | None, bytes | None]]:
        """In case order: a case's number, its packed result and its probabilities. A failure has neither."""
        query = f"SELECT a.number, packed, probs FROM {_WITH_PREDICTIONS} WHERE {_OF_MODEL} ORDER BY a.number"
        return self._db.rows(query, [self._run, model])

    def results(self, first: int, cases: Sequence[Case], models: Iterable[str]) -> list[dict[str, Result]]:
        """For consecutive cases from number `first`, the results of those of the models that have reached each."""
        found: list[dict[str, Result]] = [{} for _ in cases]
        query = f"SELECT a.number, error, result, probs FROM {_WITH_PREDICTIONS} WHERE {_OF_MODEL}"
        for model in models:
            span = [self._run, model, first, first + len(cases)]
            for number, error, text, probs in self._db.rows(f"{query} AND a.number >= ? AND a.number < ?", span):
                questions = cases[number - first].decision.questions
                found[number - first][model] = _joined(text, probs, questions) if text else {"error": error}
        return found

    def batches(self, model: str) -> list[Batch]:
        query = f"SELECT {', '.join(Batch._fields)} FROM batches WHERE {_OF_MODEL}"
        return [Batch(*row) for row in self._db.rows(query, [self._run, model])]


def _split(result: Result) -> tuple[bytes, str]:
    """Probabilities go apart, as float32, which holds their six decimals in an eighth of the room of JSON."""
    probs = [p for answer in result["answers"].values() for p in answer["probs"].values()]
    answers = {name: {**answer, "probs": None} for name, answer in result["answers"].items()}
    return struct.pack(f"<{len(probs)}f", *probs), to_json({**result, "answers": answers}).decode()


def _joined(text: str, packed_probs: bytes, questions: Mapping[str, Question]) -> Result:
    result: Result = from_json(text)
    probs = iter(np.frombuffer(packed_probs, "<f4").astype(float).round(6).tolist())
    for name, answer in result["answers"].items():
        answer["probs"] = dict(zip(questions[name].keys, probs, strict=False))
    return result
