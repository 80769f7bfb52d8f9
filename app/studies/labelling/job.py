"""A labelling job at work. Every change is stored first and then read back, so any number of tabs and processes agree.

Nothing that a person does waits for a model: slow work is in `work`, which a caller or a thread runs step by step.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...analysis import Terms
from ...analysis.sequential import round_risk, usual_labels
from ...backends.families.embed import choose_encoder, load_encoder
from ...datasets import dataset
from ...decisions import Json
from ...errors import InputError, quoted, unknown
from ...lab import Lab, Models
from ...store import Label, Store
from ..jobs import Progress, silent
from ..model_set import ModelSet, RunModel
from ..runs.trained_rows import trained_rows
from .candidates import candidates, check_unchanged
from .forms import QuestionForm, read_forms
from .log import Item, LabelLog
from .pool import Pool
from .proving import Draw, Round
from .state import NONE_OF_THESE, SKIP, Rename, RoundState, State, check_job, check_terms, stored_file
from .teaching import Fitted, Quality, Teacher, batch_size

_CURVE = "quality"
_FIRST_FIT = 500  # rows read
_ERASED = (
    "The calls in this renewal have passed their time and are being erased, so it cannot go on. "
    "Renew the policy again: that keeps its labels."
)


class Task(NamedTuple):
    step: str
    run: Callable[[], object]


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
        self._fitted_at = 0, 0  # how many changes to the labels, and how many rows read
        self._shown: Item | None = None
        self._candidates: tuple[int, ModelSet] | None = None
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

    def _draw(self, state: RoundState) -> Draw:
        cases = [self.pool.cases[row] for row in self.pool.held[state.start :]]
        return Draw(self.store, self.id, state, cases, self.state.parsed)

    def round_of(self, state: RoundState) -> Round:
        return Round(self._draw(state), self.pool.held[state.start :])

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
                        self.store.update(self.id, about=about)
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
            check_terms(self.state.parsed, state.terms, self._outside())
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

    def _outside(self) -> list[str]:
        return sorted({NONE_OF_THESE} | {one.value for one in self.log.labels.values() if one.out_of_scope} - {SKIP})

    # Slow work

    def work(self, progress: Progress = silent) -> None:
        """Until nothing is left to do. Rows are all read before a fit, so the same labels give the same rows."""
        while task := self.next_task(progress, eager=False):
            progress(task.step)
            task.run()

    def next_task(self, progress: Progress = silent, eager: bool = True) -> Task | None:
        """Only one caller at a time may run them. `eager` fits before all the rows are read."""
        with self.lock:
            self.refresh()
            if self.store.is_erased(self.id):
                return None
            if not (teacher := self.teacher):
                return Task("Loading the encoder", self._load_encoder)
            if self.round:
                wanted = self.round.wants_answers
                return Task("Answering the next rows", partial(self._answer, self.round, progress)) if wanted else None
            unread, current = teacher.unread(self.teachable), self.state.open_round
            read = len(self.teachable) - len(unread)
            if not current and (not unread or (eager and read >= _FIRST_FIT)) and self._is_fit_due(read, unread):
                return Task("Learning", partial(self._fit, teacher, read))
            if unread:
                return Task(f"Reading the rows: {read:,} of {len(self.teachable):,}", partial(teacher.read, unread))
            return Task("Preparing the proof", partial(self._freeze, teacher, current, progress)) if current else None

    def _load_encoder(self) -> None:
        states = [self.pool.cases[row].decision.state for row in self.pool.text]
        self.teacher = Teacher(self.pool, load_encoder(self.state.encoder or choose_encoder(states), self.lab.settings))

    def _is_fit_due(self, read: int, unread: Sequence[int]) -> bool:
        if not (questions := self.state.parsed) or not self.fitted:
            return bool(questions)
        changes, read_then = self._fitted_at
        options = max(len(question.options) for question in questions.values())
        batch = batch_size(self.fitted.quality.labels // len(questions), options) * len(questions)
        return self.log.changes - changes >= batch or (read > read_then and not unread)

    def _fit(self, teacher: Teacher, read: int) -> None:
        with self.lock:
            state, rows, labels, changes = self.state, self.teachable, dict(self.log.labels), self.log.changes
            if not self.fitted:
                teacher.forget_options()
        fitted = teacher.fit(state.parsed, rows, labels)
        with self.lock:
            if state.edition == self.state.edition:
                self.fitted, self._fitted_at = fitted, (changes, read)
                self.curve[fitted.quality.labels] = fitted.quality
                self.store.keep(self.id, _CURVE, {fitted.quality.labels: fitted.quality.model_dump()})

    def _freeze(self, teacher: Teacher, current: RoundState, progress: Progress) -> None:
        with self.store.working_on(self.id):  # or another process could answer with a model of its own
            with self.lock:
                self.refresh()
                if self.state.open_round != current:
                    return
                draw, rows, labels = self._draw(current), self.teachable, dict(self.log.labels)
                risk, outside = round_risk(current.terms.level, len(self.state.rounds) - 1), self._outside()
            model, learnt = teacher.freeze(draw.questions, rows, labels)
            model_set = candidates(self.lab, teacher.encoder, model, current.models)
            for key in draw.models:  # from an attempt that was cut short
                draw.answers.discard(draw.stored_as(key))
            draw.answer_more(model_set, 0, progress)
            trained_on = self._trained_rows([model_set.models[key] for key in current.models])
            draw.freeze(model_set, model, self.pool.views(current.start, learnt, trained_on), risk, outside)
            with self.changing() as state:
                if state.open_round and state.open_round.id == current.id:
                    state.open_round.frozen, self._candidates = True, (current.id, model_set)

    def _trained_rows(self, others: Sequence[RunModel]) -> set[int]:
        if not any(model.trained_on for model in others):
            return set()
        file, name, cases = stored_file(self.store, self.id), self.state.name, self.pool.cases
        return trained_rows(others, dataset(name, cases, source=file.source(name, cases) if file else None))

    def models_of(self, found: Round) -> ModelSet:
        """The round's candidates, ready to answer exactly as they did in it."""
        if not self.teacher:
            self._load_encoder()
        state, known = found.draw.state, self._candidates
        if not (known and known[0] == state.id) and self.teacher:
            model_set = candidates(self.lab, self.teacher.encoder, found.draw.model(), state.models)
            check_unchanged(model_set, found.frozen.cards)
            known = self._candidates = state.id, model_set
        assert known
        return known[1]

    def _answer(self, found: Round, progress: Progress) -> None:
        found.draw.answer_more(self.models_of(found), found.answered, progress)
        columns = found.draw.columns()
        with self.lock:
            found.see(*columns)
            self.refresh()

    def state_of(self, item: Item) -> Json:
        return self.pool.cases[item.row].decision.state
