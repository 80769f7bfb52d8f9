"""Deleting the texts of calls when their time is up: from the traffic database, and from renewals' copies of them."""

import time
from contextlib import suppress

from ..errors import LabError
from ..store import database_path, open_store
from .policy import Keeping
from .traffic import DAY, HOUR, Traffic

COUNTS_DAYS = 90  # of the counts by the hour
MOST_KEPT = 10_000  # unlabelled calls of one kind and policy. Past that, the oldest go
COPY_SUFFIX = " calls"  # ends the title of a renewal's labelling job, and so of its runs


def sweep(traffic: Traffic) -> None:
    """Delete the texts that are past their time or over the limit, and all that is left of deleted policies."""
    query = "SELECT policy FROM counts WHERE hour = 0 UNION SELECT policy FROM calls UNION SELECT policy FROM copied"
    with traffic.db.writing() as db:
        changes = db.total_changes
        cutoffs = {name: _cutoff(traffic, name) for (name,) in traffic.db.rows(query)}
        for name, before in cutoffs.items():
            _expire(traffic, name, before) if name in traffic.policies else _forget(traffic, name)
        changed = db.total_changes > changes
    if changed or not traffic.log_emptied:
        traffic.log_emptied = traffic.db.shrink()
    for name, before in cutoffs.items():
        _erase_copies(traffic, name, before)


def _cutoff(traffic: Traffic, name: str) -> float:
    """No text of a call from before this time may be kept."""
    keeping = Keeping()
    if name in traffic.policies:
        keeping = traffic.policies.keeping_for("", 1, None)  # for a damaged one, the usual days
        with suppress(LabError):
            keeping = traffic.policies.state(name).keeping or Keeping()
    return time.time() - keeping.days * DAY if keeping.any else time.time() + DAY


def _forget(traffic: Traffic, name: str) -> None:
    with traffic.db.writing() as db:
        for table in ("counts", "recent", "calls"):
            db.execute(f"DELETE FROM {table} WHERE policy = ?", [name])


def _expire(traffic: Traffic, name: str, before: float) -> None:
    """An audit that was labelled or passed over stays as evidence, without its text."""
    untouched = "policy = :name AND labels IS NULL AND turn IS NULL AND feedback IS NULL AND state IS NOT NULL"
    statements = [
        "UPDATE calls SET state = NULL, feedback = NULL WHERE policy = :name AND time < :before AND state NOT NULL",
        *(
            f"UPDATE calls SET state = NULL, feedback = NULL WHERE number IN (SELECT number FROM calls WHERE {rows}"
            f" ORDER BY number DESC LIMIT -1 OFFSET {MOST_KEPT})"
            for rows in (
                f"{untouched} AND kind = 'audit'",
                f"{untouched} AND kind = 'deferred'",
                "policy = :name AND kind != 'audit' AND feedback IS NOT NULL",
            )
        ),
        # One that was handed out after the last label has not been passed over, and can no longer be labelled.
        """UPDATE calls SET turn = NULL, handed_out = NULL WHERE policy = :name AND state IS NULL AND labels IS NULL
            AND turn NOT NULL AND NOT EXISTS (
                SELECT 1 FROM calls AS later WHERE policy = :name AND version = calls.version
                AND kind = 'audit' AND evidence = 1 AND turn > calls.turn AND labels NOT NULL)""",
        """DELETE FROM calls WHERE policy = :name AND state IS NULL AND labels IS NULL AND turn IS NULL AND (
            NOT evidence OR number > (SELECT coalesce(max(number), 0) FROM calls
                                      WHERE policy = :name AND labels IS NOT NULL AND turn IS NULL))""",
        "DELETE FROM counts WHERE policy = :name AND hour BETWEEN 1 AND :oldest",
    ]
    values = {"name": name, "before": before, "oldest": (time.time() - COUNTS_DAYS * DAY) // HOUR}
    with traffic.db.writing() as db:
        for statement in statements:
            db.execute(statement, values)


def _erase_copies(traffic: Traffic, name: str, before: float) -> None:
    """A copy stays listed until it is gone from the disk, so a failure is tried again."""
    query = "SELECT case_id FROM copied WHERE policy = ? AND time < ?"
    if not (due := [case_id for (case_id,) in traffic.db.rows(query, [name, before])]):
        return
    if database_path(settings := traffic.policies.settings).exists():
        with open_store(settings) as store:
            stored = [*store.list(labelling=True), *store.list()]
            if not store.erase_states([run.id for run in stored if run.title.endswith(COPY_SUFFIX)], due):
                return
    with traffic.db.writing() as db:
        db.executemany("DELETE FROM copied WHERE policy = ? AND case_id = ?", ((name, case_id) for case_id in due))
