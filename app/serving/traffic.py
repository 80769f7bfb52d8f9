"""What policies have answered, in a SQLite file of its own: counts, and the few calls whose text is kept."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..analysis.shift import Mix
from ..decisions import Json, write_json
from ..store.database import Database, Schema
from .policy import Policy
from .store import PolicyStore

FILE = "traffic.db"
HOUR, DAY = 3600, 86_400
RECENT_ANSWERS = 500  # the window in which a shift is looked for

_SCHEMA = Schema(
    "counts and audits",
    [
        """
        CREATE TABLE counts (
            policy TEXT NOT NULL,
            hour INTEGER NOT NULL,  -- since 1970, or 0 for all time
            version INTEGER NOT NULL,
            question TEXT NOT NULL,
            label TEXT NOT NULL,
            action TEXT NOT NULL,
            answers INTEGER NOT NULL,
            PRIMARY KEY (policy, hour, version, question, label, action)
        ) WITHOUT ROWID;
        CREATE TABLE recent (
            policy TEXT NOT NULL,
            version INTEGER NOT NULL,
            upto INTEGER NOT NULL,  -- the version's answers so far
            counts TEXT NOT NULL,
            PRIMARY KEY (policy, version, upto)
        );
        CREATE TABLE calls (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            policy TEXT NOT NULL,
            id TEXT NOT NULL,
            version INTEGER NOT NULL,
            time REAL NOT NULL,
            kind TEXT NOT NULL,
            evidence INTEGER NOT NULL,  -- whether its label would bear on a promise
            answers TEXT NOT NULL,
            state TEXT,
            turn INTEGER,  -- its place among the audits that the lab has handed out
            handed_out REAL,
            labels TEXT,  -- of an audit, and empty if it was skipped
            labelled REAL,
            feedback TEXT,
            UNIQUE (policy, id)
        );
        CREATE INDEX calls_by_version ON calls (policy, version, kind, evidence, turn)
        """,
        """
        CREATE TABLE copied (  -- calls whose text a renewal has copied into the runs database
            policy TEXT NOT NULL,
            case_id TEXT NOT NULL,
            time REAL NOT NULL,  -- of the call
            PRIMARY KEY (policy, case_id)
        ) WITHOUT ROWID
        """,
    ],
)

Action = Literal["act", "defer", "unfamiliar", "stopped"]  # the last two are kinds of deferring
Kind = Literal["audit", "deferred", "feedback"]


class Counted(NamedTuple):
    question: str
    label: str
    action: Action


class Given(NamedTuple):
    """One answer of a kept call."""

    name: str  # as the caller named the question
    rule: int  # an index into the version's rules
    question: int  # and into that rule's questions
    choice: str
    acted: bool


class KeptCall(NamedTuple):
    id: str
    time: float
    kind: Kind
    evidence: bool
    answers: Sequence[Given]
    state: Json


class Traffic:
    def __init__(self, policies: PolicyStore) -> None:
        self.policies = policies
        self.read_only = policies.read_only  # it then counts in memory
        self.db = Database(None if self.read_only else policies.root / FILE, _SCHEMA)
        self.db.rows("PRAGMA secure_delete=ON")  # a deleted text is overwritten
        self.log_emptied = False  # whether the write-ahead log is known to hold no deleted text

    def keeps_texts(self, policy: Policy) -> bool:
        return policy.keeping.any and not self.read_only

    def add(self, name: str, version: int, counts: Mapping[Counted, int], calls: Iterable[KeptCall]) -> None:
        hours, of_version = (0, int(time.time() // HOUR)), [name, version]
        with self.db.writing() as db:
            db.executemany(
                "INSERT INTO counts VALUES (?,?,?,?,?,?,?)"
                " ON CONFLICT DO UPDATE SET answers = answers + excluded.answers",
                ((name, hour, version, *counted, n) for hour in hours for counted, n in counts.items()),
            )
            db.executemany(
                "INSERT INTO calls (policy, version, id, time, kind, evidence, answers, state)"
                # Another process may have been quicker with feedback on the call.
                " VALUES (?1,?2,?3,?4,?5,?6,?7,?8) ON CONFLICT DO UPDATE"
                " SET version = ?2, time = ?4, kind = ?5, evidence = ?6, answers = ?7, state = ?8",
                ((*of_version, *call[:4], write_json(call.answers), write_json(call.state)) for call in calls),
            )
            if judged := [(*counted, n) for counted, n in counts.items() if counted.action != "stopped"]:
                before = self.db.value("SELECT max(upto) FROM recent WHERE policy = ? AND version = ?", of_version)
                upto = (before or 0) + sum(row[-1] for row in judged) // len({row[0] for row in judged})
                db.execute("INSERT INTO recent VALUES (?,?,?,?)", [*of_version, upto, write_json(judged)])
                query = "DELETE FROM recent WHERE policy = ? AND version = ? AND upto <= ?"
                db.execute(query, [*of_version, upto - RECENT_ANSWERS])

    def totals(self, name: str) -> list[tuple[int, Counted, int]]:
        """For all time, each with its version."""
        query = "SELECT version, question, label, action, answers FROM counts WHERE policy = ? AND hour = 0"
        return [(row[0], Counted(*row[1:4]), row[4]) for row in self.db.rows(query, [name])]

    def by_hour(self, name: str, since: float) -> list[tuple[int, int, int]]:
        """An hour's start, and how many answers were acted on and deferred in it."""
        sums = "sum(answers * (action = 'act')), sum(answers * (action != 'act'))"
        query = f"SELECT hour * {HOUR}, {sums} FROM counts WHERE policy = ? AND hour >= ? GROUP BY hour ORDER BY hour"
        return self.db.rows(query, [name, since // HOUR])

    def recent(self, name: str, version: int) -> dict[str, Mix]:
        """The latest answers, by question."""
        counts: dict[str, Counter[tuple[str, str]]] = {}
        for (text,) in self.db.rows("SELECT counts FROM recent WHERE policy = ? AND version = ?", [name, version]):
            for question, label, action, answers in json.loads(text):
                counts.setdefault(question, Counter())[label, action] += answers
        return {question: _mix(found) for question, found in counts.items()}

    def kept_texts(self, name: str) -> int:
        return int(self.db.value("SELECT count(*) FROM calls WHERE policy = ? AND state IS NOT NULL", [name]))


def given_answers(text: str) -> list[Given]:
    """From a kept call's `answers` column."""
    return [Given(*fields) for fields in json.loads(text)]


def _mix(counts: Counter[tuple[str, str]]) -> Mix:
    labels = {label: n for (label, action), n in counts.items() if action == "act"}
    unfamiliar = sum(n for (_, action), n in counts.items() if action == "unfamiliar")
    return Mix(
        answers=counts.total(), deferred=counts.total() - sum(labels.values()), unfamiliar=unfamiliar, labels=labels
    )
