"""How a policy is doing: whether it can act, what it has answered, and what its audits and its traffic show."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from ..analysis.shift import OTHER, Mix, shifts
from ..backends.loading.pins import Pin
from ..errors import LabError
from ..lab import Lab
from .answering import needs_pin
from .audits import Audits
from .copies import FILES, holds
from .evidence import Tally, tallies
from .policy import Policy
from .traffic import DAY, Traffic
from .walking import changes

Condition = Literal["acting", "shifted", "stopped", "withdrawn", "unusable", "damaged"]
"""Under the first two it acts. An alarm has stopped it, an unusable one lacks its model, a damaged one its file."""
HISTORY_DAYS = 30


class Version(BaseModel):
    version: int
    created: AwareDatetime | None = None  # None where its file cannot be read
    models: list[str] = []
    run_id: str = ""
    max_error: float | None = None
    stopped: bool = False
    acted: int
    deferred: int


class PolicyHealth(BaseModel):
    name: str
    condition: Condition
    problem: str | None  # why it does not act
    warnings: list[str]
    in_use: int | None
    versions: list[Version]  # oldest first
    audits_waiting: int = 0


class Hour(BaseModel):
    start: int  # in seconds since 1970
    acted: int
    deferred: int


class LabelCount(BaseModel):
    question: str
    label: str
    acted: int
    deferred: int


class PolicyActivity(BaseModel):
    """The hours are of all versions, and the rest is of the one in use."""

    hours: list[Hour]
    labels: list[LabelCount]
    audits: list[Tally]
    kept_texts: int


def health(lab: Lab, traffic: Traffic, name: str) -> PolicyHealth:
    policies, in_use = traffic.policies, None
    versions = _versions(traffic, name)
    try:
        in_use = policies.state(name).version
        policy = policies.get(name)
    except LabError as error:
        if name not in policies:
            raise
        return PolicyHealth(
            name=name, condition="damaged", problem=str(error), warnings=[], in_use=in_use, versions=versions
        )
    warnings = list(_warnings(policy, traffic.recent(name, policy.version)))
    problems: dict[Condition, str | None] = {
        "unusable": next(_model_problems(lab, policy), None),
        "withdrawn": policy.withdrawn,
        "stopped": policy.alarm.reason if policy.alarm else None,
    }
    condition = next((each for each, problem in problems.items() if problem), "shifted" if warnings else "acting")
    return PolicyHealth(
        name=name,
        condition=condition,
        problem=problems.get(condition),
        warnings=warnings,
        in_use=in_use,
        versions=versions,
        audits_waiting=Audits(traffic).waiting(policy),
    )


def activity(traffic: Traffic, policy: Policy) -> PolicyActivity:
    counts: dict[tuple[str, str], Counter[bool]] = {}
    for version, counted, answers in traffic.totals(policy.name):
        if version == policy.version:
            counts.setdefault(counted[:2], Counter())[counted.action == "act"] += answers
    commonest = sorted(counts.items(), key=lambda pair: -pair[1].total())
    hours = traffic.by_hour(policy.name, time.time() - HISTORY_DAYS * DAY)
    return PolicyActivity(
        hours=[Hour(start=start, acted=acted, deferred=deferred) for start, acted, deferred in hours],
        labels=[LabelCount(question=key[0], label=key[1], acted=n[True], deferred=n[False]) for key, n in commonest],
        audits=tallies(traffic, policy),
        kept_texts=traffic.kept_texts(policy.name),
    )


def _versions(traffic: Traffic, name: str) -> list[Version]:
    readable = {policy.version: policy for policy in traffic.policies.readable_versions(name)}
    counts: Counter[tuple[int, bool]] = Counter()
    for version, counted, answers in traffic.totals(name):
        counts[version, counted.action == "act"] += answers
    versions = []
    for number in traffic.policies.versions(name):
        versions.append(one := Version(version=number, acted=counts[number, True], deferred=counts[number, False]))
        if policy := readable.get(number):
            one.created, one.models, one.run_id = policy.created, list(policy.models), policy.run_id
            one.max_error, one.stopped = policy.bound.max_error, bool(policy.alarm)
    return versions


def _warnings(policy: Policy, recent: dict[str, Mix]) -> Iterator[str]:
    for rule in policy.rules:
        name = rule.questions[0].name if rule.scope == "question" else OTHER
        # A policy of format 1 knows only its coverage.
        size = policy.sample.cases if policy.sample else 100
        usual = policy.usual.get(name) or Mix(answers=size, deferred=round(size * (1 - rule.coverage)))
        for sentence in shifts(usual, recent.get(name, Mix())):
            yield f"{name}: {sentence}" if len(policy.rules) > 1 else sentence
    uncovered = recent.get(OTHER, Mix()).answers if all(rule.scope == "question" for rule in policy.rules) else 0
    if uncovered >= max(20, sum(mix.answers for mix in recent.values()) / 10):
        yield f"{uncovered:,} of the latest answers were deferred because it is not certified for their questions."


def _model_problems(lab: Lab, policy: Policy) -> Iterator[str]:
    """As far as they show without loading anything."""
    loaded = {pin.key for pin in lab.pins}
    for key, identity in policy.models.items():
        pin = policy.copies.get(key, Pin(key, identity))
        if pin.folder and not _is_whole(pin.folder, identity.get("revision", ""), _stamps(pin.folder)):
            yield f"Its copy of {key} is damaged. Deploy or import it again, or roll it back."
        elif not pin.folder and key not in lab.keys:
            yield f"This lab has no model {key}. Put it back, or run and deploy again."
        elif (own := pin.key if pin.key in loaded else None if pin.folder else key) is None:
            continue
        elif (card := lab.describe(own)).status == "error" and not card.skipped:
            yield f"{key} did not load. {card.error} {card.remedy}".strip()
        elif (facts := lab.ready_facts(own)) and (own != key or not needs_pin(facts, identity)):
            for parts in changes(policy, {key: facts}).values():
                yield f"The {parts} of {key} changed after it was certified. Run and deploy it again."


def _stamps(folder: Path) -> tuple[tuple[int, int], ...]:
    found = ((folder / name).stat() for name in FILES if (folder / name).is_file())
    return tuple((status.st_size, status.st_ctime_ns) for status in found)


@lru_cache(maxsize=256)
def _is_whole(folder: Path, revision: str, _stamps: object) -> bool:
    return holds(folder, {"revision": revision})
