"""Handing out a policy's audits to be labelled blind, and storing their labels and volunteered feedback."""

import json
import time
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from ..decisions import Json, Question, as_text, parse_state, write_json
from ..errors import InputError, LabError, NotFound, quoted
from .evidence import OF_VERSION, check_alarm
from .labels import Audited, Feedback, Labelling
from .policy import Alarm, Policy
from .traffic import Given, Traffic, given_answers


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


class Audits:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic, self._db, self._policies = traffic, traffic.db, traffic.policies

    def waiting(self, policy: Policy) -> int:
        return int(self._db.value(f"SELECT count(*) FROM calls WHERE {OF_VERSION} AND {_OPEN}", _version(policy)))

    def hand_out(self, name: str, limit: int) -> AuditQueue:
        """Those that were handed out and are still open, then the newest, whether or not they have a label by id."""
        policy = self._audited(name)
        values = _version(policy)
        with self._db.writing() as db:
            query = f"SELECT id, state, answers FROM calls WHERE {OF_VERSION} AND {_OPEN} AND turn NOT NULL"
            found = self._db.rows(f"{query} ORDER BY turn LIMIT ?", [*values, limit])
            turn = self._db.value(f"SELECT coalesce(max(turn), 0) FROM calls WHERE {OF_VERSION}", values)
            query = f"SELECT number, labels, id, state, answers FROM calls WHERE {OF_VERSION} AND turn IS NULL"
            taken: list[tuple[int, float, int]] = []
            newest = db.execute(f"{query} AND state NOT NULL ORDER BY number DESC", values)
            while len(found) < limit and (row := newest.fetchone()):
                taken.append((turn + len(taken) + 1, time.time(), row[0]))
                found += [row[2:]] if row[1] is None else []
            newest.close()
            db.executemany("UPDATE calls SET turn = ?, handed_out = ? WHERE number = ?", taken)
        audits = [_blind(call_id, state, _questions_of(policy, given_answers(text))) for call_id, state, text in found]
        return AuditQueue(waiting=self.waiting(policy), audits=audits)

    def label(self, name: str, audited: Sequence[Audited]) -> Receipt:
        """All or none. A label for a call that was not drawn can only teach. Labelling again replaces a label."""
        self._audited(name)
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
                questions = _questions_of(policy, given_answers(call[2]))
                labels = {} if one.skip else one.words(questions)
                if not one.skip and (missing := questions.keys() - labels.keys()):
                    raise InputError(f"The audit {one.id} needs a label for {quoted(min(missing))}.", ("labels",))
                query = "UPDATE calls SET labels = ?, labelled = coalesce(labelled, ?) WHERE policy = ? AND id = ?"
                db.execute(query, [write_json(labels), time.time(), name, one.id])
            for policy in versions.values():  # before the labels are committed, so that no crash can lose an alarm
                check_alarm(self._traffic, policy)
        return Receipt(counted=len(audited) - len(not_drawn), not_drawn=not_drawn, alarm=self._policies.get(name).alarm)

    def feedback(self, name: str, feedback: Feedback) -> bool:
        """It never counts as an audit. Returns whether it is kept, to teach when the policy is renewed."""
        policy = self._policies.get(name)
        with self._db.writing() as db:
            if not self._call(name, feedback.id) and feedback.state is not None and self._traffic.keeps_texts(policy):
                asked = [(place, rule) for place, rule in enumerate(policy.rules) if rule.scope == "question"]
                answers = [Given(rule.questions[0].name, place, 0, "", False) for place, rule in asked]
                state = write_json(policy.prepare(parse_state(feedback.state)))
                query = "INSERT INTO calls (policy, version, id, time, kind, evidence, answers, state)"
                values = [*_version(policy), feedback.id, time.time(), write_json(answers), state]
                db.executemany(f"{query} VALUES (?,?,?,?,'feedback',0,?,?)", [values] if answers else [])
            return bool((call := self._call(name, feedback.id)) and self._keep_feedback(name, feedback, call))

    def _audited(self, name: str) -> Policy:
        policy = self._policies.get(name)
        if self._traffic.read_only:  # labels would be taken, and the alarm that they call for could not be stored
            raise LabError(f"{name} has no audits, because {self._policies.root} is read-only.")
        return policy

    def _call(self, name: str, call_id: str) -> tuple[int, str, str] | None:
        rows = self._db.rows("SELECT version, kind, answers FROM calls WHERE policy = ? AND id = ?", [name, call_id])
        return rows[0] if rows else None

    def _keep_feedback(self, name: str, said: Labelling, call: tuple[int, str, str]) -> bool:
        labels = said.words(_questions_of(self._policies.get(name, call[0]), given_answers(call[2])))
        with self._db.writing() as db:
            query = "UPDATE calls SET feedback = ? WHERE policy = ? AND id = ? AND state NOT NULL"
            return db.execute(query, [write_json(labels), name, said.id]).rowcount > 0


_OPEN = "labels IS NULL AND state NOT NULL"


def _version(policy: Policy) -> list[object]:
    return [policy.name, policy.version]


def _questions_of(policy: Policy, answers: Sequence[Given]) -> dict[str, Question]:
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
