"""Giving each call an id, counting its answers, and keeping the text of a random few. Another thread writes them."""

import atexit
import logging
import os
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet

from ..analysis.shift import OTHER
from ..decisions import Json, Question
from ..errors import LabError, NotFound
from .policy import Policy
from .store import PolicyStore
from .traffic import FILE, Action, Counted, Given, KeptCall, Kind, Traffic
from .walking import Outcome, Ruling

FLUSH_SECONDS = 0.2  # what a killed process loses at most
SWEEP_SECONDS = 60
_MOST_WAITING = 10_000  # kept calls in memory, while the file cannot be written
_NOT_A_SHIFT = ("state", "instructions", "options")  # flags for what a model read only in part


class Ticket(NamedTuple):
    """Made before a call is answered, so nothing about the answer can bear on whether it is audited."""

    id: str
    lot: float  # uniform, from 0 to 1


def new_ticket() -> Ticket:
    token = os.urandom(16)
    return Ticket(token[:12].hex(), int.from_bytes(token[12:]) / 2**32)


@dataclass
class _Batch:
    policy: Policy
    counts: Counter[tuple[str, str, Action]] = field(default_factory=Counter)
    calls: list[KeptCall] = field(default_factory=list)


class Recorder:
    def __init__(self, policies: PolicyStore) -> None:
        self.policies = policies
        self._start_afresh()
        _recorders.add(self)

    def _start_afresh(self) -> None:
        self._traffic: Traffic | None = None
        self._batches: dict[int, _Batch] = {}
        self._adding, self._writing = threading.Lock(), threading.RLock()
        self._swept = float("-inf")
        self._warned = False

    @property
    def traffic(self) -> Traffic:
        with self._writing:
            self._traffic = self._traffic or Traffic(self.policies)
            return self._traffic

    def record(self, policy: Policy, ticket: Ticket, state: Json, outcome: Outcome) -> None:
        kept = _kept(policy, ticket, state, outcome) if ticket.lot < policy.keeping.deferred_rate else None
        with self._adding:
            if not (batch := self._batches.get(id(policy))):
                if not self._batches:
                    self._flush_soon()
                batch = self._batches[id(policy)] = _Batch(policy)
            for ruling in outcome.rulings.values():
                batch.counts[_counted(policy, ruling)] += 1
            if kept and len(batch.calls) < _MOST_WAITING:
                batch.calls.append(kept)

    def _flush_soon(self) -> None:
        timer = threading.Timer(FLUSH_SECONDS, self.flush)
        timer.daemon = True
        timer.start()

    def flush(self) -> None:
        """Write what is waiting. Where that fails, the policy answers all the same."""
        with self._writing:
            with self._adding:
                batches, self._batches = self._batches, {}
            try:
                for batch in batches.values():
                    self._write(batch)
                if batches:
                    self.sweep_if_due()
            except LabError as error:
                if not self._warned:
                    logging.getLogger("decisionlab").warning("Answers are not being counted or audited. %s", error)
                self._warned = True

    def sweep_if_due(self) -> None:
        if time.monotonic() > self._swept + SWEEP_SECONDS:
            self.sweep()

    def sweep(self) -> None:
        self._swept = time.monotonic()
        if self._traffic or (self.policies.root / FILE).exists():
            self.traffic.sweep()

    def _write(self, batch: _Batch) -> None:
        """Nothing of a policy that has been deleted meanwhile, and no text of one that now keeps none."""
        try:
            now = self.policies.get(batch.policy.name, batch.policy.version)
        except NotFound:
            return
        if now.created == batch.policy.created:
            counts = {Counted(*key): count for key, count in batch.counts.items()}
            self.traffic.add(now.name, now.version, counts, batch.calls if now.keeping.any else ())


_recorders: WeakSet[Recorder] = WeakSet()
atexit.register(lambda: list(map(Recorder.flush, list(_recorders))))
if hasattr(os, "register_at_fork"):  # a server's worker has neither its parent's timer nor the use of its connection
    os.register_at_fork(after_in_child=lambda: list(map(Recorder._start_afresh, _recorders)))


def _counted(policy: Policy, ruling: Ruling) -> tuple[str, str, Action]:
    """Only the policy's own words become labels, so a caller cannot make their number grow."""
    action: Action = "act"
    if ruling.why_deferred:
        flags = [flag["kind"] in _NOT_A_SHIFT for flag in ruling.answer["flags"]]
        action = (
            "stopped" if ruling.rule and not ruling.bound else "unfamiliar" if flags and not any(flags) else "defer"
        )
    for name, question in policy.questions.items():
        if question is ruling.question:
            return name, question.label(ruling.answer["choice"]), action
    return OTHER, "", action


def _kept(policy: Policy, ticket: Ticket, state: Json, outcome: Outcome) -> KeptCall | None:
    """Only calls that the certificate covers are kept."""
    answers, evidence = [], False
    for name, ruling in outcome.rulings.items():
        if rule := ruling.rule:
            place = next(index for index, each in enumerate(policy.rules) if each is rule)
            asked = _index([each.parsed for each in rule.questions], ruling.question)
            answers.append(Given(name, place, asked, ruling.answer["choice"], not ruling.why_deferred))
            evidence |= bool(ruling.bound and (rule.protections or not ruling.why_deferred))
    kind: Kind = "audit" if ticket.lot < policy.keeping.rate else "deferred"
    if not (answers and policy.keeping.any) or (kind == "deferred" and all(each.acted for each in answers)):
        return None
    return KeptCall(ticket.id, time.time(), kind, evidence and kind == "audit", answers, policy.prepare(state))


def _index(questions: list[Question], question: Question) -> int:
    return next(index for index, each in enumerate(questions) if each is question)
