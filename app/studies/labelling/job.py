"""A labelling job at work. Every change is stored first and then read back, so any number of tabs and processes agree.

Nothing that a person does waits for a model: the slow work is in `tasks`.
"""

import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from ...analysis import Terms
from ...analysis.sequential import usual_labels
from ...decisions import Json
from ...errors import InputError, quoted, unknown
from ...lab import Lab, Models
from ...store import Label, Store
from .forms import QuestionForm, read_forms
from .log import Item, LabelLog
from .pool import Pool
from .proving import Draw, Round
from .state import NONE_OF_THESE, SKIP, Rename, RoundState, State, check_job, check_terms
from .teaching import Fitted, Quality, Teacher

_CURVE = "quality"
_ERASED = (
    "The calls in this renewal have passed their time and are being erased, so it cannot go on. "
    "Renew the policy again: that keeps its labels."
)


class FitPoint(NamedTuple):
    """How far the job had come at the latest fit."""

    changes: int  # to the labels
    rows_read: int


class LabellingJob:
    def __init__(self, lab: Lab, store: Store, job_id: str) -> None:
        check_job(store, job_id)
        self.lab, self.store, self.id = lab, store, job_id
        self.lock = threading.RLock()
        self._dataset, self._about = store.dataset(job_id), store.about(job_id)
        self.state = State(**self._about)
        self.log = self._read_log()
        from_file = {item.row for item in self.log.labels.keys() - set(self.log.history)}
        cases = self._dataset.read(0, self.state.rows, 0)
        self.pool = Pool(cases, self.state.traffic, self.state.terms.seed, from_file)
        self.teacher: Teacher | None = None
        self.fitted: Fitted | None = None
        self.round: Round | None = None
        self.curve = {number: Quality(**point) for number, point in store.kept(job_id, _CURVE).items()}
        self.fitted_at = FitPoint(0, 0)
        self._shown: Item | None = None
        self._adopt(self.state)

    # Keeping up with the store

    def _read_log(self, until: int | None = None) -> LabelLog:
        log = LabelLog(self.state.renames)
        log.read(entry for entry in self._dataset.labels_after(0) if until is None or entry.number <= until)
        return log

    def refresh(self) -> None:
        with self.lock:
            if (about := self.store.about(self.id)) != self._about:
                self._about = about
                self._adopt(State(**about))
            self.log.read(self._dataset.labels_after(self.log.last))
            if self.round:
                self.round.count(self.log, self.undoable)

    def _adopt(self, state: State) -> None:
        before, self.state = self.state, state
        if state.edition != before.edition:
            self.log, self.fitted = self._read_log(), None
        self.teachable = self.pool.teachable(state.released)
        self._may_teach = set(self.teachable)
        if not (current := state.open_round) or not current.frozen:
            self.round = None
        elif not self.round or self.round.draw.state.id != current.id:
            self.round = self.round_of(current)

    def draw_of(self, state: RoundState) -> Draw:
        cases = [self.pool.cases[row] for row in self.pool.held[state.start :]]
        return Draw(self.store, self.id, state, cases, self.state.parsed)

    def round_of(self, state: RoundState) -> Round:
        return Round(self.draw_of(state), self.pool.held[state.start :])

    @contextmanager
    def changing(self) -> Iterator[State]:
        """Yields a copy of the latest state to change, in one transaction."""
        with self.lock:
            try:
                with self.store.together():
                    if self.store.is_erased(self.id):
                        raise InputError(_ERASED)
                    self.refresh()
                    yield (state := State(**self._about))
                    if (about := state.model_dump(mode="json")) != self._about:
                        self.store.set_about(self.id, about)
            finally:
                self.refresh()

    # Labelling

    @property
    def undoable(self) -> list[Item]:
        """Oldest first."""
        if current := self.state.open_round:
            return self.log.since(self.log.recent, max(current.since, current.sealed))
        return self.log.since(self.log.history[-1:], max((each.until or 0 for each in self.state.rounds), default=0))

    def next_item(self) -> Item | None:
        """It stays the same until it is labelled. None when there is nothing to ask, for now or for good."""
        with self.lock:
            if self.state.open_round:
                return self.round.next_item() if self.round else None
            queue = self.fitted.queue if self.fitted and not self.state.at_random else []
            shown = [self._shown.row] if self._shown else []
            items = (
                Item(row, name) for rows in (shown, queue, self.teachable) for row in rows for name in self.state.parsed
            )
            self._shown = next(filter(self._is_teachable, items), None)
            return self._shown

    def state_of(self, item: Item) -> Json:
        return self.pool.cases[item.row].decision.state

    def _is_teachable(self, item: Item) -> bool:
        return item.row in self._may_teach and item.question in self.state.parsed and item not in self.log.labels

    def label(self, item: Item, key: str | None, source: str) -> None:
        """None is "none of these"."""
        self._store(Label(*item, NONE_OF_THESE if key is None else key, key is None), source)

    def skip(self, item: Item, source: str) -> None:
        self._store(Label(*item, SKIP, True), source)

    def _store(self, label: Label, source: str) -> None:
        item = Item(label.row, label.question)
        with self.changing() as state:
            if given := self.log.labels.get(item):
                if (given.value, given.out_of_scope) == (label.value, label.out_of_scope):
                    return  # the same request, sent again
                raise InputError(f"That row had been labelled {quoted(given.value)} already, perhaps in another tab.")
            if not (item == self.next_item() if state.open_round else self._is_teachable(item)):
                raise InputError("The job had moved on from that row, perhaps in another tab. Its label was not kept.")
            if not label.out_of_scope and label.value not in (keys := self.state.parsed[item.question].keys):
                raise InputError(unknown("option", label.value, keys))
            self._dataset.append_labels([label], source)

    def undo(self, item: Item, source: str) -> None:
        with self.changing():
            if item not in self.log.labels:
                return
            if self.undoable[-1:] != [item]:
                raise InputError("That label can no longer be undone.")
            self._dataset.append_labels([Label(*item, None)], source)
            self._shown = item

    def counts(self) -> Counter[tuple[str, str]]:
        """Of the rows with each question's each key."""
        return Counter((item.question, one.value) for item, one in self.log.labels.items() if not one.out_of_scope)

    def keep_fit(self, fitted: Fitted, edition: int, changes: int, rows_read: int) -> None:
        """Unless the questions have changed since it began."""
        with self.lock:
            if edition == self.state.edition:
                self.fitted, self.fitted_at = fitted, FitPoint(changes, rows_read)
                self.curve[fitted.quality.labels] = fitted.quality
                self.store.keep(self.id, _CURVE, {fitted.quality.labels: fitted.quality.model_dump()})

    # Moving between teaching and proving

    def set_questions(self, forms: Sequence[QuestionForm]) -> None:
        """An open proof ends, and what earlier ones certified was for other questions."""
        with self.changing() as state:
            wire, keys = read_forms(forms, self.state.parsed)
            moved = {name: {old: new for old, new in pairs.items() if old != new} for name, pairs in keys.items()}
            if list(map(str, wire.items())) == list(map(str, state.questions.items())) and not any(moved.values()):
                return
            for (name, key), count in self.counts().items():
                if name in keys and key not in keys[name]:
                    word = self.state.parsed[name].label(key) if name in self.state.parsed else key
                    have = "1 row has" if count == 1 else f"{count:,} rows have"
                    raise InputError(f"{have} the label {quoted(word)}. Keep it, or merge it with another.")
            self._close_round(state)
            state.renames.append(Rename(until=self.log.last, keys=moved))
            state.questions, state.edition = wire, state.edition + 1

    def prove(self, models: Models = None, terms: Terms | None = None, budget: int | None = None) -> None:
        """Start a proof of the taught model and these others. It is sharpest at its `budget`, if that is known."""
        keys = self.lab.select(models) if models else []
        with self.changing() as state:
            if state.open_round:
                return
            if not state.questions:
                raise InputError("Type the options first.")
            if terms:
                state.terms = replace(state.terms, max_error=terms.max_error, protect=terms.protect)
            check_terms(self.state.parsed, state.terms, self.outside_words())
            if state.released >= len(self.pool.held):
                raise InputError("Earlier proofs have used every held-back row. A new proof needs a larger file.")
            state.attempts += 1
            # Whoever has taught for long will also prove for long.
            questions = len(state.questions)
            likely = budget or max(usual_labels(state.terms.max_error) * questions, 0.7 * len(self.log.labels))
            start, since = state.released, self.log.last
            state.rounds.append(
                RoundState(
                    id=state.attempts,
                    edition=state.edition,
                    models=keys,
                    terms=state.terms,
                    likely_labels=math.ceil(likely / questions),
                    start=start,
                    since=since,
                )
            )

    def teach(self) -> None:
        """End the proof. What it has certified stands, and its rows may now be taught on."""
        with self.changing() as state:
            self._close_round(state)

    def _close_round(self, state: State) -> None:
        if not (current := state.open_round):
            return
        if found := self.round and self.round_of(current):  # a copy, in case the change cannot be stored
            found.count(self.log)
        if found and (found.is_spent or self.log.since(self.log.history[-1:], current.since)):
            current.end, current.until = current.start + found.used(self.log), self.log.last
            current.coverage = found.coverage
        else:  # nothing could have been certified, so it takes no risk
            state.rounds.pop()

    def best_earlier(self) -> RoundState | None:
        """Of the closed proofs of these questions on these terms."""
        state = self.state
        alike = (one for one in state.rounds if one.end and (one.edition, one.terms) == (state.edition, state.terms))
        return max(alike, key=lambda one: (one.coverage, one.id), default=None)

    def seal(self) -> tuple[Round, LabelLog]:
        """The best proof so far, with every label counted."""
        with self.changing() as state:
            if current := state.open_round:
                current.sealed = self.log.last
        earlier = self.best_earlier()
        if self.round and self.round.is_spent and not (earlier and earlier.coverage > self.round.coverage):
            return self.round, self.log
        if not earlier:
            raise InputError("There is no proof to end in yet. Choose Prove, and label the rows that it draws.")
        found, log = self.round_of(earlier), self._read_log(earlier.until)
        found.count(log)
        return found, log

    def outside_words(self) -> list[str]:
        """The job's words for rows that no option fits."""
        return sorted({NONE_OF_THESE} | {one.value for one in self.log.labels.values() if one.out_of_scope} - {SKIP})
