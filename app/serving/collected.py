"""The kept calls that a renewal starts from. Its copies of them are listed, so that they are erased on time."""

import json
import time
from collections.abc import Iterable
from typing import NamedTuple

from ..decisions import Json
from .labels import Labels
from .policy import Keeping, Policy
from .traffic import DAY, Traffic, given_answers

_SHARE_LEFT = 0.25  # of its days, which a call must still have before it, so that there is time to label it


class Collected(NamedTuple):
    """A kept call, with its labels under the policy's own names for its questions."""

    case_id: str  # ends in the call's id
    time: float
    drawn: bool  # at random, from all calls
    state: Json
    audit: Labels
    feedback: Labels


def days_to_renew(keeping: Keeping) -> float:
    """How long it is, at least, from the start of a renewal until the first of its calls is erased."""
    return _SHARE_LEFT * keeping.days


def _oldest(keeping: Keeping) -> float:
    return time.time() - (keeping.days - days_to_renew(keeping)) * DAY


_USABLE = "policy = ?1 AND time >= ?2 AND state NOT NULL"


def count_collected(traffic: Traffic, policy: Policy, since: float) -> tuple[int, int]:
    """All that `collect` gives, and those of them that were drawn since then."""
    query = f"SELECT count(*), total(kind = 'audit' AND time >= ?3) FROM calls WHERE {_USABLE}"
    [(kept, drawn)] = traffic.db.rows(query, [policy.name, _oldest(policy.keeping), since])
    return kept, int(drawn)


def collect(traffic: Traffic, policy: Policy) -> list[Collected]:
    """Of all versions, oldest first."""
    versions, found = {each.version: each for each in traffic.policies.readable_versions(policy.name)}, []
    query = f"SELECT id, time, kind, state, version, answers, labels, feedback FROM calls WHERE {_USABLE}"
    rows = traffic.db.rows(f"{query} ORDER BY number", [policy.name, _oldest(policy.keeping)])
    for call_id, at, kind, state, version, answers, *labels in rows:
        rules = versions[version].rules if version in versions else None
        own = {one.name: rules[one.rule].questions[one.question].name for one in given_answers(answers) if rules}
        said = ({own[name]: word for name, word in json.loads(text or "{}").items() if name in own} for text in labels)
        found.append(Collected(f"call-{call_id}", at, kind == "audit", json.loads(state), *said))
    return found


def list_copies(traffic: Traffic, policy: Policy, calls: Iterable[Collected]) -> None:
    with traffic.db.writing() as db:
        db.executemany("INSERT OR IGNORE INTO copied VALUES (?,?,?)", ((policy.name, *call[:2]) for call in calls))


def expiring_copies(traffic: Traffic) -> set[str]:
    """The cases of earlier renewals, of any policy, that are too near their end to be copied again."""
    query = "SELECT case_id FROM copied WHERE policy = ? AND time < ?"
    found = (traffic.db.rows(query, [policy.name, _oldest(policy.keeping)]) for policy in traffic.policies.readable())
    return {case_id for rows in found for (case_id,) in rows}
