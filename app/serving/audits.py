"""Audits: the kept calls that people label blind, what their labels show, and the alarm that follows.

The lab hands audits out in an order of its own. One that is skipped or passed over counts as a mistake, so choosing
which to label cannot make a policy look better. Labels that are sent by id, out of turn, are tested apart.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from ..analysis.alarm import Breach, find_breach
from ..analysis.certificate import Protection, Rule
from ..analysis.intervals import share_interval
from ..analysis.wording import any_of, exact_percent
from ..datasets.matching import Matcher
from ..decisions import RUN_LIMITS, Json, Question, as_text, parse_state, write_json
from ..errors import InputError, NotFound, quoted, unknown
from .policy import Alarm, Policy
from .traffic import DAY, Given, Traffic

LATEST = 5000  # audits that the figures and the alarm read
Word = Annotated[str, Field(min_length=1, max_length=RUN_LIMITS.option_chars)] | bool | int | None
Labels = dict[str, str | None]
"""By question, the right answer in the user's words. None says that no option fits."""
Source = Literal["handed out", "sent by id"]


class Labelling(BaseModel, extra="forbid"):
    """The right answers for one call. `label` is short for `labels`, where the call had one question."""

    id: str = Field(max_length=100)
    label: Word = None
    labels: dict[str, Word] = {}

    def words(self, questions: Mapping[str, Question]) -> Labels:
        if "label" in self.model_fields_set and (self.labels or len(questions) > 1):
            raise InputError(
                f"The call {self.id} asked {', '.join(questions)}. Send `labels`, by question.", ("label",)
            )
        given = {next(iter(questions)): self.label} if "label" in self.model_fields_set else self.labels
        if strangers := given.keys() - questions.keys():
            raise InputError(unknown("question", min(strangers), questions), ("labels",))
        return {name: _word(questions[name], word) for name, word in given.items()}


class Audited(Labelling):
    skip: bool = False


class Feedback(Labelling):
    state: Json = None  # the lab has kept the text of only a few calls

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.labels or "label" in self.model_fields_set):
            raise ValueError("it needs a `label` or `labels`")
        return self


class AuditQuestion(BaseModel):
    instructions: str
    labels: list[str]
    open_ended: bool  # whether a word that is not among the labels is taken


class Audit(BaseModel):
    """It holds nothing of the policy's answer."""

    id: str
    state: Json
    questions: dict[str, AuditQuestion]


class AuditQueue(BaseModel):
    waiting: int
    audits: list[Audit]


class Receipt(BaseModel):
    counted: int
    not_drawn: list[str]  # ids that are no audits
    alarm: Alarm | None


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


class Collected(NamedTuple):
    """A kept call, with its labels under the policy's own names for its questions."""

    id: str
    time: float
    drawn: bool  # at random, from all calls
    state: Json
    audit: Labels
    feedback: Labels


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


class Audits:
    def __init__(self, traffic: Traffic) -> None:
        self._db, self._policies = traffic.db, traffic.policies

    def waiting(self, policy: Policy) -> int:
        return int(self._db.value(f"SELECT count(*) FROM calls WHERE {_OF_VERSION} AND {_OPEN}", _version(policy)))

    def hand_out(self, name: str, limit: int) -> AuditQueue:
        """Those that were handed out and are still open, then the newest, whether or not they have a label by id."""
        policy = self._policies.get(name)
        values = _version(policy)
        with self._db.writing() as db:
            query = f"SELECT id, state, answers FROM calls WHERE {_OF_VERSION} AND {_OPEN} AND turn NOT NULL"
            found = self._db.rows(f"{query} ORDER BY turn LIMIT ?", [*values, limit])
            turn = self._db.value(f"SELECT coalesce(max(turn), 0) FROM calls WHERE {_OF_VERSION}", values)
            query = f"SELECT number, labels, id, state, answers FROM calls WHERE {_OF_VERSION} AND turn IS NULL"
            taken: list[tuple[int, float, int]] = []
            newest = db.execute(f"{query} AND state NOT NULL ORDER BY number DESC", values)
            while len(found) < limit and (row := newest.fetchone()):
                taken.append((turn + len(taken) + 1, time.time(), row[0]))
                found += [row[2:]] if row[1] is None else []
            newest.close()
            db.executemany("UPDATE calls SET turn = ?, handed_out = ? WHERE number = ?", taken)
        audits = [_blind(call_id, state, questions_of(policy, given_answers(text))) for call_id, state, text in found]
        return AuditQueue(waiting=self.waiting(policy), audits=audits)

    def label(self, name: str, audited: Sequence[Audited]) -> Receipt:
        """All or none. A label for a call that was not drawn can only teach. Labelling again replaces a label."""
        self._policies.get(name)
        versions: dict[int, Policy] = {}
        not_drawn = []
        with self._db.writing() as db:
            for one in audited:
                if not (call := self._call(name, one.id)) or call[1] != "audit":
                    not_drawn.append(one.id)
                    if call and not one.skip:
                        self._keep_feedback(name, one, call)
                    continue
                policy = versions[call[0]] = versions.get(call[0]) or self._policies.get(name, call[0])
                questions = questions_of(policy, given_answers(call[2]))
                labels = {} if one.skip else one.words(questions)
                if not one.skip and (missing := questions.keys() - labels.keys()):
                    raise InputError(f"The audit {one.id} needs a label for {quoted(min(missing))}.", ("labels",))
                query = "UPDATE calls SET labels = ?, labelled = coalesce(labelled, ?) WHERE policy = ? AND id = ?"
                db.execute(query, [write_json(labels), time.time(), name, one.id])
            for policy in versions.values():  # before the labels are committed, so that no crash can lose an alarm
                self._check(policy)
        return Receipt(counted=len(audited) - len(not_drawn), not_drawn=not_drawn, alarm=self._policies.get(name).alarm)

    def feedback(self, name: str, feedback: Feedback) -> bool:
        """It never counts as an audit. Returns whether it is kept, to teach when the policy is renewed."""
        policy = self._policies.get(name)
        with self._db.writing() as db:
            if not self._call(name, feedback.id) and feedback.state is not None and policy.keeping.any:
                asked = [(place, rule) for place, rule in enumerate(policy.rules) if rule.scope == "question"]
                answers = [Given(rule.questions[0].name, place, 0, "", False) for place, rule in asked]
                state = write_json(policy.prepare(parse_state(feedback.state)))
                query = "INSERT INTO calls (policy, version, id, time, kind, evidence, answers, state)"
                values = [*_version(policy), feedback.id, time.time(), write_json(answers), state]
                db.executemany(f"{query} VALUES (?,?,?,?,'feedback',0,?,?)", [values] if answers else [])
            return bool((call := self._call(name, feedback.id)) and self._keep_feedback(name, feedback, call))

    def _call(self, name: str, call_id: str) -> tuple[int, str, str] | None:
        rows = self._db.rows("SELECT version, kind, answers FROM calls WHERE policy = ? AND id = ?", [name, call_id])
        return rows[0] if rows else None

    def _keep_feedback(self, name: str, said: Labelling, call: tuple[int, str, str]) -> bool:
        labels = said.words(questions_of(self._policies.get(name, call[0]), given_answers(call[2])))
        with self._db.writing() as db:
            query = "UPDATE calls SET feedback = ? WHERE policy = ? AND id = ? AND state NOT NULL"
            return db.execute(query, [write_json(labels), name, said.id]).rowcount > 0

    def count_collected(self, name: str, since: float) -> tuple[int, int]:
        """All kept calls, and those that were drawn since then."""
        query = "SELECT count(*), total(kind = 'audit' AND time >= ?) FROM calls WHERE policy = ? AND state NOT NULL"
        kept, drawn = self._db.rows(query, [since, name])[0]
        return kept, int(drawn)

    def collected(self, name: str) -> list[Collected]:
        """Of all versions, oldest first."""
        versions, found = {policy.version: policy for policy in self._policies.readable_versions(name)}, []
        query = "SELECT id, time, kind, state, version, answers, labels, feedback FROM calls"
        for row in self._db.rows(f"{query} WHERE policy = ? AND state NOT NULL ORDER BY number", [name]):
            rules = versions[row[4]].rules if row[4] in versions else None
            own = {one.name: rules[one.rule].questions[one.question].name for one in given_answers(row[5]) if rules}
            said = ({own[n]: word for n, word in json.loads(text or "{}").items() if n in own} for text in row[6:])
            found.append(Collected(row[0], row[1], row[2] == "audit", json.loads(row[3]), *said))
        return found

    def tallies(self, policy: Policy) -> list[Tally]:
        return [
            _tally(promise, source)
            for source, rows in self._sources(policy).items()
            for promise in _promises(policy, rows)
            if promise.cases
        ]

    def _sources(self, policy: Policy) -> dict[Source, list[_Row]]:
        """Each in the order that the lab chose, up to its last label."""

        def rows(decided: str, condition: str, order: str) -> list[_Row]:
            query = f"SELECT time, answers, labels, {decided} FROM calls WHERE {_OF_VERSION} AND {condition}"
            found = self._db.rows(f"{query} ORDER BY {order} DESC LIMIT {LATEST}", _version(policy))
            return [
                _Row(at, given_answers(text), labels and json.loads(labels), when)
                for at, text, labels, when in found[::-1]
            ]

        labelled = f"FROM calls WHERE {_OF_VERSION} AND labels NOT NULL"
        # One that stays open for a day, while later ones are labelled, has been skipped.
        overdue = f"coalesce(labelled, CASE WHEN handed_out < {time.time() - DAY} THEN handed_out + {DAY} END)"
        sources: dict[Source, list[_Row]] = {
            "handed out": rows(overdue, f"turn <= (SELECT max(turn) {labelled})", "turn")
        }
        out_of_turn = f"{labelled} AND (turn IS NULL OR labelled < handed_out)"
        if by_id := rows("labelled", f"number <= (SELECT max(number) {out_of_turn})", "number"):
            sources["sent by id"] = by_id
        return sources

    def _check(self, policy: Policy) -> None:
        state = self._policies.state(policy.name)
        if policy.version in state.alarms:
            return
        resumed = state.resumed.get(policy.version, 0)
        sources = [[row for row in rows if (row.decided or 0) > resumed] for rows in self._sources(policy).values()]
        promises = [promise for rows in sources if rows for promise in _promises(policy, rows)]
        for promise in promises:
            counted, wrong = [case.counted for case in promise.cases], [case.wrong for case in promise.cases]
            if breach := find_breach(counted, wrong, promise.limit, promise.rule.most_at_once or 1, len(promises)):
                self._policies.raise_alarm(policy.name, _alarm(policy, promise, breach))
                return


_OF_VERSION = "policy = ?1 AND version = ?2 AND kind = 'audit' AND evidence = 1"
_OPEN = "labels IS NULL AND state NOT NULL"


def _version(policy: Policy) -> list[object]:
    return [policy.name, policy.version]


def given_answers(text: str) -> list[Given]:
    return [Given(*fields) for fields in json.loads(text)]


def questions_of(policy: Policy, answers: Sequence[Given]) -> dict[str, Question]:
    try:
        return {each.name: policy.rules[each.rule].questions[each.question].parsed for each in answers}
    except IndexError:
        raise NotFound(f"Version {policy.version} of {policy.name} is not the one that answered.") from None


def _blind(call_id: str, state: str, questions: Mapping[str, Question]) -> Audit:
    shown = {
        name: AuditQuestion(
            instructions=as_text(one.instructions),
            labels=list(map(one.label, one.keys)),
            open_ended=one.type == "choice",
        )
        for name, one in questions.items()
    }
    return Audit(id=call_id, state=json.loads(state), questions=shown)


def _word(question: Question, word: str | int | None) -> str | None:
    """An option's own label, however it is spelt. Only a choice can get a new one."""
    if word is None:
        return None
    text, matcher = as_text(word).strip(), Matcher(question)
    if question.type == "choice" and text and matcher.find(text) is None:
        return text
    return question.label(matcher.key(text))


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
