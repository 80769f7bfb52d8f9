"""What a policy's labelled audits show of each of its promises, and the alarm that follows.

The lab hands audits out in an order of its own. One that is skipped or passed over counts as a mistake, so choosing
which to label cannot make a policy look better. Labels that are sent by id, out of turn, are tested apart.
"""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ..analysis.alarm import Breach, find_breach
from ..analysis.certificate import Protection, Rule
from ..analysis.intervals import share_interval
from ..analysis.wording import any_of, exact_percent
from .labels import Labels
from .policy import Alarm, Policy
from .traffic import DAY, Given, Traffic, given_answers

LATEST = 5000  # audits that the figures and the alarm read
OF_VERSION = "policy = ?1 AND version = ?2 AND kind = 'audit' AND evidence = 1"
Source = Literal["handed out", "sent by id"]


class Tally(BaseModel):
    """What the audits show of one promise."""

    of: str  # which answers it is about
    protects: bool  # whether the promise is a protection of some labels
    source: Source
    limit: float
    audits: int
    wrong: int
    unknown: int  # skipped or passed over
    interval: list[float]  # at 95%, with the unknown ones as right at its low end and as wrong at its high end


class _Row(NamedTuple):
    time: float
    answers: list[Given]
    labels: Labels | None  # None where it was passed over, and empty where it was skipped
    decided: float | None  # when it was labelled, or came to count as skipped


class _Case(NamedTuple):
    counted: int
    wrong: int  # the unknown ones too
    row: _Row


@dataclass
class _Promise:
    rule: Rule
    protection: Protection | None
    limit: float
    cases: list[_Case] = field(default_factory=list)

    @property
    def of(self) -> str:
        asked = f"“{self.rule.questions[0].name}”" if self.rule.scope == "question" else "the pooled questions"
        if self.protection:
            return f"calls whose right answer to {asked} is {any_of(self.protection.labels)}"
        return f"answers to {asked} that it acted on"


def tallies(traffic: Traffic, policy: Policy) -> list[Tally]:
    return [
        _tally(promise, source)
        for source, rows in _sources(traffic, policy).items()
        for promise in _promises(policy, rows)
        if promise.cases
    ]


def _sources(traffic: Traffic, policy: Policy) -> dict[Source, list[_Row]]:
    """Each in the order that the lab chose, up to its last label."""

    def rows(decided: str, condition: str, order: str) -> list[_Row]:
        query = f"SELECT time, answers, labels, {decided} FROM calls WHERE {OF_VERSION} AND {condition}"
        found = traffic.db.rows(f"{query} ORDER BY {order} DESC LIMIT {LATEST}", [policy.name, policy.version])
        return [
            _Row(at, given_answers(text), labels and json.loads(labels), when) for at, text, labels, when in found[::-1]
        ]

    labelled = f"FROM calls WHERE {OF_VERSION} AND labels NOT NULL"
    # One that stays open for a day, while later ones are labelled, has been skipped.
    overdue = f"coalesce(labelled, CASE WHEN handed_out < {time.time() - DAY} THEN handed_out + {DAY} END)"
    sources: dict[Source, list[_Row]] = {"handed out": rows(overdue, f"turn <= (SELECT max(turn) {labelled})", "turn")}
    out_of_turn = f"{labelled} AND (turn IS NULL OR labelled < handed_out)"
    if by_id := rows("labelled", f"number <= (SELECT max(number) {out_of_turn})", "number"):
        sources["sent by id"] = by_id
    return sources


def check_alarm(traffic: Traffic, policy: Policy) -> None:
    """Raise it, if the audits since the version was last resumed show that a promise is broken."""
    state = traffic.policies.state(policy.name)
    if policy.version in state.alarms:
        return
    resumed = state.resumed.get(policy.version, 0)
    sources = [[row for row in rows if (row.decided or 0) > resumed] for rows in _sources(traffic, policy).values()]
    promises = [promise for rows in sources if rows for promise in _promises(policy, rows)]
    for promise in promises:
        counted, wrong = [case.counted for case in promise.cases], [case.wrong for case in promise.cases]
        if breach := find_breach(counted, wrong, promise.limit, promise.rule.most_at_once or 1, len(promises)):
            traffic.policies.raise_alarm(policy.name, _alarm(policy, promise, breach))
            return


def _promises(policy: Policy, rows: Sequence[_Row]) -> Iterator[_Promise]:
    for place, rule in enumerate(policy.rules):
        for protection in [None, *rule.protections]:
            promise = _Promise(rule, protection, protection.max_missed if protection else policy.bound.max_error)
            for row in rows:
                judged = [_judge(promise, each, row.labels) for each in row.answers if each.rule == place]
                if counted := sum(counts for counts, _ in judged):
                    promise.cases.append(_Case(counted, sum(wrong for _, wrong in judged), row))
            yield promise


def _judge(promise: _Promise, given: Given, labels: Labels | None) -> tuple[bool, bool]:
    """Whether an answer counts for a promise, and whether against it. With no label, the worst is assumed."""
    question, protection = promise.rule.questions[given.question].parsed, promise.protection
    if not labels:
        hides = given.acted and (not protection or protection.out_of_scope or protection.keys != [given.choice])
        return hides, hides
    word = labels[given.name]
    wrong = given.acted and word != question.label(given.choice)
    if not protection:
        return given.acted, wrong
    key = next((key for key in question.keys if question.label(key) == word), None)
    protected = protection.out_of_scope if key is None else key in protection.keys
    return protected, protected and wrong


def _tally(promise: _Promise, source: Source) -> Tally:
    known = [case for case in promise.cases if case.row.labels]
    audits, wrong = sum(case.counted for case in known), sum(case.wrong for case in known)
    total = sum(case.counted for case in promise.cases)
    interval = [share_interval(wrong, total)[0], share_interval(wrong + total - audits, total)[1]]
    return Tally(
        of=promise.of,
        protects=bool(promise.protection),
        source=source,
        limit=promise.limit,
        audits=audits,
        wrong=wrong,
        unknown=total - audits,
        interval=interval,
    )


def _alarm(policy: Policy, promise: _Promise, breach: Breach) -> Alarm:
    cases = promise.cases[breach.start : breach.stop]
    first = min(case.row.time for case in cases)
    good = (case.row.time for case in promise.cases[: breach.start] if case.row.time < first)
    audits, wrong = sum(case.counted for case in cases), sum(case.wrong for case in cases)
    skipped = sum(case.wrong for case in cases if not case.row.labels)
    found = f"version {policy.version} wrong on {wrong:,} of {audits:,} {promise.of}"
    of_them = f" That counts {skipped:,} that were skipped." if skipped else ""
    return Alarm(
        raised=datetime.now(UTC),
        since=datetime.fromtimestamp(max(good, default=policy.created.timestamp()), UTC),
        version=policy.version,
        reason=f"The latest audits found {found}, and its bound is {exact_percent(promise.limit)}.{of_them}",
        audits=audits,
        wrong=wrong,
        limit=promise.limit,
    )
