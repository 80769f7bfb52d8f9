"""A policy on every row of a file, and the user's table back with its answers."""

import gc
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Unpack

from ...backends.scheduling import fitting
from ...datasets import (
    EXAMPLE,
    File,
    ImportOptions,
    ReadingKeywords,
    TableFormat,
    check_writable,
    import_options,
    read_file,
    table_format,
    write_table,
)
from ...datasets.row_marks import marked_states
from ...decisions import Decision, Json, Result
from ...decisions.formatting import percent
from ...errors import InputError, ModelError
from ...files import check_savable, save_file
from ...lab import Lab
from ...process import may_tune_process
from ...serving import Outcome, Policy, PolicyStore
from ...serving.answering import drive
from ...serving.recorder import Recorder, Ticket, new_ticket
from ...serving.results import policy_answer
from ...serving.walking import changes, walk
from ...stopping import check_stop
from ..batches import GIVE_UP_AFTER, ask_all
from ..jobs import Progress, silent
from ..model_set import CallPlan, ModelSet, plan_calls
from .journal import Journal, open_journal
from .models import open_policy
from .rows import Rows, read_rows

BATCH_SECONDS = 5.0  # what a kill costs at most
MAX_BATCH = 256  # rows, for each worker
_COLUMNS: dict[str, type[str] | type[float]] = {"answer": str, "confidence": float, "action": str, "reason": str}
_NO_TEXT, _FAILED = "The row has no text.", "It could not be answered."


@dataclass(frozen=True)
class Applied:
    policy: str
    version: int
    rows: int
    acted: int  # answers, as are the next two
    deferred: int
    failed: int  # among the deferred
    resumed_after: int  # rows that an earlier try had answered
    model_seconds: float
    notes: list[str]
    warning: str | None  # why it deferred everything
    sentence: str


def apply(
    policy: str,
    file: File,
    out: File,
    *,
    watch: bool = True,
    ray: str = "",
    lab: Lab | None = None,
    progress: Progress = silent,
    **reading: Unpack[ReadingKeywords],
) -> Applied:
    """Write `file` to `out`, with the policy's answer, confidence, action and reason for every row."""
    announce = logging.getLogger("decisionlab").warning
    return apply_to_file(
        lab or Lab(), policy, file, Path(out), import_options(**reading), watch, ray, progress, announce
    )


def apply_to_file(
    lab: Lab,
    name: str,
    file: File,
    out: Path,
    options: ImportOptions,
    watch: bool,
    ray: str,
    progress: Progress,
    announce: Callable[[str], None],
) -> Applied:
    recorder, kind = Recorder(PolicyStore(lab.settings)), table_format(out)
    policy = recorder.policies.get(name.strip().lower())
    path = EXAMPLE if file == "example" else Path(file).expanduser()
    check_savable(out := out.expanduser())
    if out.exists() and path.exists() and out.samefile(path):
        raise InputError(f"{out} is the file that is read. Write to another, so that it stays as it is.", ("out",))
    progress(f"Reading {path.name}")
    rows = read_rows(policy, read_file(path), path.name.encode(errors="replace").decode(), options)
    check_writable(kind, rows.table)
    progress("Loading the models")
    with open_policy(lab, policy, ray) as models:
        if may_tune_process():
            gc.freeze()  # or every full collection would walk the table and the libraries
        return Applying(recorder, policy, models, rows, watch).run(kind, partial(save_file, out), progress, announce)


class Applying:
    """With `watch`, the answers are counted and audited as served calls are."""

    def __init__(self, recorder: Recorder, policy: Policy, models: ModelSet, rows: Rows, watch: bool) -> None:
        self._recorder, self._policy, self._models, self._rows, self._watch = recorder, policy, models, rows, watch
        self._changed = changes(policy, {key: model.facts for key, model in models.models.items()})
        self._model_ms = 0.0

    def run(
        self,
        kind: TableFormat,
        opener: Callable[[], AbstractContextManager[BinaryIO]],
        progress: Progress,
        announce: Callable[[str], None],
    ) -> Applied:
        while True:  # once more if an alarm goes off meanwhile, since nothing may then be acted on
            with self._journal() as journal:
                resumed = journal.rows
                if sentence := self._calls(resumed).sentence:
                    announce(sentence)
                try:
                    finished = self._answer_all(journal, progress)
                finally:
                    self._recorder.flush()
                if finished:
                    progress("Writing the table")
                    return self._write(journal, kind, opener, resumed)
                journal.discard()

    def _journal(self) -> AbstractContextManager[Journal]:
        policy = self._policy
        work = [self._rows.digest, policy.version, policy.created, policy.alarm and policy.alarm.raised, self._changed]
        return open_journal(self._recorder.policies, policy.name, work)

    def _calls(self, start: int) -> CallPlan:
        states = self._rows.states
        todo = {
            key: (Decision(states[row], self._policy.questions) for row in range(start, len(states)) if states[row])
            for key in self._models.models
        }
        return CallPlan(plan_calls(self._models, todo).hosts, at_most=len(todo) > 1)

    def _answer_all(self, journal: Journal, progress: Progress) -> bool:
        """False if the policy's alarm has changed meanwhile."""
        total, most = len(self._rows.states), MAX_BATCH * max(model.width for model in self._models.models.values())
        size = GIVE_UP_AFTER if any(model.remote for model in self._models.models.values()) else 4
        smallest = size
        while True:
            before, self._policy = self._policy, self._recorder.policies.get(self._policy.name, self._policy.version)
            if bool(before.alarm) != bool(self._policy.alarm):
                return False
            if journal.rows == total:
                return True
            progress(f"{journal.rows:,} of {total:,} rows", journal.rows, total)
            check_stop()
            started = time.perf_counter()
            journal.add(self._cells(range(journal.rows, min(journal.rows + size, total))))
            size = max(smallest, min(fitting(BATCH_SECONDS, size, time.perf_counter() - started), most))

    def _cells(self, rows: range) -> list[list[Json]]:
        policy, states, table = self._policy, self._rows.states, self._rows.table
        asked = [row for row in rows if states[row] is not None]
        tickets = self._tickets([states[row] for row in asked])
        walks = [walk(policy, Decision(states[row], policy.questions), self._changed) for row in asked]
        outcomes = drive(walks, self._ask, {key: key for key in policy.models})
        failures = [outcome for outcome in outcomes if isinstance(outcome, ModelError)]
        if len(failures) == len(outcomes) >= GIVE_UP_AFTER:
            raise ModelError(str(failures[-1]), "The answers so far are kept: apply it again to carry on.")
        found = {}
        for row, ticket, outcome in zip(asked, tickets, outcomes, strict=True):
            if isinstance(outcome, ModelError):
                found[row] = self._unanswered(f"{_FAILED} {outcome}")
                continue
            found[row] = _answered(policy, outcome)
            if self._watch:
                self._recorder.record(policy, ticket, states[row], outcome)
        return [found.get(row) or self._unanswered(table.broken.get(row, _NO_TEXT)) for row in rows]

    def _tickets(self, states: Sequence[Json]) -> list[Ticket]:
        """No row that a model was trained on is drawn, because it would flatter the audits."""
        tickets, rate = [new_ticket() for _ in states], self._policy.keeping.deferred_rate
        drawn = [at for at, ticket in enumerate(tickets) if ticket.lot < rate]
        for model in (model for model in self._models.models.values() if model.trained_on):
            for learnt in marked_states(model.trained_on, [states[at] for at in drawn]):
                tickets[drawn[learnt]] = tickets[drawn[learnt]]._replace(lot=1)
        return tickets

    def _unanswered(self, reason: str) -> list[Json]:
        return [None, None, "defer", reason] * len(self._policy.questions)

    def _ask(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        model = self._models.models[key]
        if model.remote or model.width > 1:
            results = ask_all(ModelSet({key: model}, self._models.ask), decisions, silent)[key]
        else:
            results = self._models.ask(key, decisions)
        self._model_ms += sum(result.get("ms", 0) for result in results)
        return results

    def _write(
        self,
        journal: Journal,
        kind: TableFormat,
        opener: Callable[[], AbstractContextManager[BinaryIO]],
        resumed: int,
    ) -> Applied:
        policy, counts = self._policy, Counter[str]()
        prefixes = [f"{name} " if len(policy.questions) > 1 else "" for name in policy.questions]

        def counted() -> Iterator[list[Json]]:
            for batch in journal.batches():
                check_stop()
                counts.update(action for cells in batch for action in cells[2::4])
                counts["failed"] += sum(why.startswith(_FAILED) for cells in batch for why in cells[3::4] if why)
                yield from batch

        with opener() as file:
            added = {prefix + name: holds for prefix in prefixes for name, holds in _COLUMNS.items()}
            write_table(file, kind, self._rows.table, added, counted())
        journal.discard()
        changed = next((f"The {parts} of {key} changed." for key, parts in self._changed.items()), None)
        acted, answers = counts["act"], counts["act"] + counts["defer"]
        failed = f", {counts['failed']:,} of them because no model could answer" if counts["failed"] else ""
        handled = f"acted on {acted:,} of {answers:,} answers ({percent(acted / answers)})"
        return Applied(
            policy=policy.name,
            version=policy.version,
            rows=len(self._rows.states),
            acted=counts["act"],
            deferred=counts["defer"],
            failed=counts["failed"],
            resumed_after=resumed,
            model_seconds=round(self._model_ms / 1000, 3),
            notes=self._rows.notes,
            warning=policy.withdrawn or (policy.alarm.reason if policy.alarm else changed),
            sentence=f"Version {policy.version} of {policy.name} {handled}, and deferred {answers - acted:,}{failed}.",
        )


def _answered(policy: Policy, outcome: Outcome) -> list[Json]:
    cells: list[Json] = []
    for name in policy.questions:
        answer = policy_answer(policy, outcome.rulings[name])
        cells += answer.value, answer.confidence, answer.action, answer.reason
    return cells
