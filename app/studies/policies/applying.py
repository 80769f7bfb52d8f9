"""A policy on every row of a file, and the user's table back with its answers.

Answers go to a journal, batch by batch, so memory holds only one batch of them and a second try carries on.
"""

import gc
import hashlib
import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Unpack

from filelock import FileLock, Timeout
from pydantic_core import from_json, to_json

from ...backends.scheduling import fitting
from ...datasets import (
    EXAMPLE,
    File,
    ImportOptions,
    ReadingKeywords,
    Table,
    TableFormat,
    check_writable,
    import_options,
    read_file,
    read_table,
    table_format,
    write_table,
)
from ...datasets.options import NONE
from ...datasets.reader import CaseReader
from ...decisions import Decision, Json, Result, state_hash
from ...decisions.formatting import percent
from ...errors import Busy, InputError, ModelError
from ...files import check_savable, save_file
from ...lab import Lab
from ...process import may_tune_process
from ...serving import Outcome, Policy, PolicyStore
from ...serving.answering import drive
from ...serving.recorder import Recorder, new_ticket
from ...serving.results import decision_of, policy_answer
from ...serving.walking import changes, walk
from ...stopping import check_stop
from ..batches import GIVE_UP_AFTER, ask_all
from ..jobs import Progress, silent
from ..model_set import CallPlan, ModelSet, plan_calls
from .models import open_policy, reading_for

BATCH_SECONDS = 5.0  # what a kill costs at most
MAX_BATCH = 256  # rows, for each worker
JOURNAL_DAYS = 30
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


class Rows(NamedTuple):
    table: Table
    states: list[Json]  # None for a row that has none
    notes: list[str]
    digest: str  # of the file and of how it was read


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
    policy, path = (
        recorder.policies.get(name.strip().lower()),
        EXAMPLE if file == "example" else Path(file).expanduser(),
    )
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


def read_rows(policy: Policy, data: bytes, name: str, options: ImportOptions) -> Rows:
    decision_of(policy, "")  # refuses a policy that has no questions of its own
    options = replace(reading_for(policy, options), label_column=options.label_column or NONE, date_column=NONE)
    reader = CaseReader(read_table(data, name, options, lenient=True), options)
    states, columns = reader.states(), [column.name for column in reader.layout.text]
    if policy.inputs and policy.inputs.kinds == ["text"] and len(columns) > 1:
        problem = f"{policy.name} reads one text, and {name} has {' and '.join(columns)}."
        raise InputError(f"{problem} Choose one (--text-column).", ("text_column",))
    digest = hashlib.sha256(data)
    digest.update(
        json.dumps([columns, options.encoding, options.sheet, options.separator, options.header_row]).encode()
    )
    notes = [*reader.table.notes, f"The policy read {' and '.join(columns)}."]
    return Rows(reader.table, states, notes, digest.hexdigest())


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

    @contextmanager
    def _journal(self) -> Iterator["_Journal"]:
        policy = self._policy
        what = [self._rows.digest, policy.version, policy.created, policy.alarm and policy.alarm.raised, self._changed]
        folder = self._recorder.policies.folder(policy.name) / "applying"
        folder.mkdir(parents=True, exist_ok=True)
        for old in folder.iterdir():
            with suppress(OSError):
                if old.stat().st_mtime < time.time() - JOURNAL_DAYS * 86_400:
                    old.unlink()
        path = folder / f"{hashlib.sha256(to_json(what)).hexdigest()[:32]}.jsonl"
        try:
            with FileLock(path.with_suffix(".lock"), timeout=0), closing(_Journal(path)) as journal:
                yield journal
        except Timeout:
            raise Busy(f"{policy.name} is being applied to this file already.") from None

    def _calls(self, start: int) -> CallPlan:
        states = self._rows.states
        todo = {
            key: (Decision(states[row], self._policy.questions) for row in range(start, len(states)) if states[row])
            for key in self._models.models
        }
        return CallPlan(plan_calls(self._models, todo).hosts, at_most=len(todo) > 1)

    def _answer_all(self, journal: "_Journal", progress: Progress) -> bool:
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
        tickets = [new_ticket() for _ in asked]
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
                # The rows that a model was trained on would flatter its audits.
                learnt = ticket.lot < policy.keeping.deferred_rate and self._was_learnt(states[row])
                self._recorder.record(policy, ticket._replace(lot=1) if learnt else ticket, states[row], outcome)
        return [found.get(row) or self._unanswered(table.broken.get(row, _NO_TEXT)) for row in rows]

    def _was_learnt(self, state: Json) -> bool:
        return any(state_hash(state) in model.trained_on for model in self._models.models.values() if model.trained_on)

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
        journal: "_Journal",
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


class _Journal:
    """The new cells so far, as a line of JSON for each batch. It holds none of the file's text."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("a+b")
        self.rows = whole = 0
        with suppress(ValueError):
            for batch in self.batches():
                self.rows, whole = self.rows + len(batch), self._file.tell()
        self._file.truncate(whole)  # of a line that a kill cut short

    def batches(self) -> Iterator[list[list[Json]]]:
        self._file.seek(0)
        while (line := self._file.readline()).endswith(b"\n"):
            yield from_json(line)

    def add(self, batch: list[list[Json]]) -> None:
        self._file.write(to_json(batch) + b"\n")
        self._file.flush()
        self.rows += len(batch)

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)
