"""Giving each call an id, counting its answers, and keeping the text of a random few. Another thread writes them."""

import atexit
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from ..analysis.shift import OTHER
from ..decisions import Json, Question
from ..errors import LabError, NotFound
from .policy import Policy
from .retention import sweep
from .store import PolicyStore
from .traffic import FILE, Action, Counted, Given, KeptCall, Kind, Traffic
from .walking import Outcome, Ruling

FLUSH_SECONDS = 0.2  # what a killed process loses at most
SWEEP_SECONDS = 60
NOT_SWEPT = "Old texts of policies' calls may not have been deleted."
_MOST_WAITING = 10_000  # kept calls in memory, while the file cannot be written
_NOT_A_SHIFT = ("state", "instructions", "options")  # flags for what a model read only in part
_log = logging.getLogger("decisionlab")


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
        _recorders[id(self)] = self

    def _start_afresh(self) -> None:
        self._traffic: Traffic | None = None
        self._batches: dict[int, _Batch] = {}
        self._adding, self._writing = threading.Lock(), threading.RLock()
        self._swept = float("-inf")
        self._timer: threading.Timer | None = None
        self._warned: set[str] = set()

    @property
    def traffic(self) -> Traffic:
        with self._writing:
            self._traffic = self._traffic or Traffic(self.policies)
            if self._traffic.read_only:
                lost = "only this process's answers are counted, and there are no audits and no alarm"
                self._warn(f"{self.policies.root} is read-only, so {lost}.")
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
        self._timer = threading.Timer(FLUSH_SECONDS, self.flush)
        # A worker of `multiprocessing` runs no `atexit` hook, so its end must wait for this thread, but only once.
        self._timer.daemon = not threading.main_thread().is_alive()
        self._timer.start()

    def flush(self) -> None:
        """Write what is waiting. Where that fails, the policy answers all the same."""
        with self._writing:
            with self._adding:
                batches, self._batches = self._batches, {}
                if self._timer:
                    self._timer.cancel()
            for batch in batches.values():
                with self._warning("Answers are not being counted or audited."):
                    self._write(batch)
            if batches:
                with self._warning(NOT_SWEPT):
                    self.sweep_if_due()

    def sweep_if_due(self) -> None:
        if time.monotonic() > self._swept + SWEEP_SECONDS:
            self.sweep()

    def sweep(self) -> None:
        with self._writing:
            self._swept = time.monotonic()
            if self._traffic or (self.policies.root / FILE).exists():
                sweep(self.traffic)

    def _write(self, batch: _Batch) -> None:
        """Nothing of a policy that has been deleted meanwhile, and no text of one that now keeps none."""
        try:
            now = self.policies.get(batch.policy.name, batch.policy.version)
        except NotFound:
            return
        if now.created == batch.policy.created:
            counts = {Counted(*key): count for key, count in batch.counts.items()}
            self.traffic.add(now.name, now.version, counts, batch.calls if self.traffic.keeps_texts(now) else ())

    @contextmanager
    def _warning(self, what: str) -> Iterator[None]:
        try:
            yield
        except LabError as error:
            self._warn(f"{what} {error}")

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning("%s", message)


_recorders: WeakValueDictionary[int, Recorder] = WeakValueDictionary()
_held_for_fork = threading.local()


def _all_recorders() -> list[Recorder]:
    return [recorder for reference in _recorders.valuerefs() if (recorder := reference())]


@atexit.register
def flush_all() -> None:
    """Write all that this process has answered."""
    for recorder in _all_recorders():
        recorder.flush()


def _before_fork() -> None:
    """A child that inherited a transaction in progress would find the database locked for good."""
    _held_for_fork.recorders = _all_recorders()
    for recorder in _held_for_fork.recorders:
        recorder._writing.acquire()


def _after_fork(in_child: bool) -> None:
    """The child has neither its parent's timer nor the use of its connection, and must not count its calls again."""
    for recorder in vars(_held_for_fork).pop("recorders"):
        recorder._start_afresh() if in_child else recorder._writing.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=partial(_after_fork, False), after_in_child=partial(_after_fork, True)
    )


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
