"""One round of proof: frozen candidates, their stored answers to the drawn rows, and a test for each question."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np
from pydantic import BaseModel

from ...analysis import Answers, Items, Terms, pack
from ...analysis.arrays import Flags, Floats, Ints
from ...analysis.items import OUT_OF_SCOPE, UNLABELLED
from ...analysis.protections import SKEWED, protected_rows
from ...analysis.sequential import SKIPPED, Design, SequentialTest, ladder
from ...analysis.shapes import InputShape
from ...backends.training import TrainedModel
from ...decisions import Case, Decision, Question
from ...errors import ModelError
from ...store import Answered, RunAnswers, Store, StoredModel
from ..batches import GIVE_UP_AFTER, Turn, take_turns
from ..jobs import Progress
from ..model_set import ModelSet, RunModel
from ..runs.compare import TIMED_ALONE, batch_of
from .log import Given, Item, LabelLog
from .state import RoundState

TAUGHT = "(taught)"  # in place of a key, until the model is saved
_FROZEN, _MODEL = "frozen", "model"
_SKEW_MARGIN = 0.05  # the shares are a model's guesses
_ROWS_ALONE, _ROWS_WITH_OTHERS = 1000, 200  # answered at a time: other models may be slow, or paid for
_LOOK_AHEAD = 40


class Frozen(BaseModel):
    """All that is fixed before a round's first label. It is stored."""

    cards: dict[str, StoredModel]  # by model
    designs: dict[str, Design]  # by question
    inputs: InputShape
    views: list[tuple[bool, bool]]


class Draw:
    """A round's rows, in order, and the models' answers to the first of them."""

    def __init__(
        self, store: Store, job_id: str, state: RoundState, cases: Sequence[Case], questions: Mapping[str, Question]
    ) -> None:
        self._store, self._job_id, self.state = store, job_id, state
        self.answers: RunAnswers = store.answers(job_id)
        self._cases, self.questions = cases, questions
        self.models = [TAUGHT, *state.models]

    def __len__(self) -> int:
        return len(self._cases)

    def stored_as(self, model: str) -> str:
        return f"{self.state.id}/{model}"

    def cases(self, count: int) -> list[Case]:
        return [replace(case, decision=Decision(case.decision.state, self.questions)) for case in self._cases[:count]]

    def answer_more(self, model_set: ModelSet, answered: int, progress: Progress) -> None:
        """A failed answer is deferred for the whole proof, so a server that is down stops this, to be tried again."""
        decisions = [case.decision for case in self.cases(answered + self._chunk)]
        todo = {}
        for key in self.models:
            done = self.answers.answered(self.stored_as(key))
            todo[key] = [number for number in range(answered, len(decisions)) if number not in done]
        failing: dict[str, list[Turn]] = {key: [] for key in self.models}  # since the model last answered
        with closing(take_turns(model_set, decisions, todo, progress, 0 if answered else TIMED_ALONE)) as turns:
            for turn in turns:
                model, unstored = model_set.models[turn.key], failing[turn.key]
                unstored.append(turn)
                if not (model.remote and all("error" in result for result in turn.results)):
                    while unstored:
                        self._keep(model, unstored.pop(0), decisions)
                elif sum(len(each.numbers) for each in unstored) >= GIVE_UP_AFTER:
                    remedy = f"Job {self._job_id} keeps the labels so far. Try again, or go back to teaching."
                    raise ModelError(f"{turn.key} does not answer. {turn.results[-1]['error']}", remedy)
        for turn in chain.from_iterable(failing.values()):
            self._keep(model_set.models[turn.key], turn, decisions)

    def _keep(self, model: RunModel, turn: Turn, decisions: Sequence[Decision]) -> None:
        given = zip(
            turn.numbers, model.prediction_keys(decisions[at] for at in turn.numbers), turn.results, strict=True
        )
        batch = [Answered([number], key, result, pack(result)) for number, key, result in given]
        self.answers.add(self.stored_as(turn.key), batch, batch_of(turn))

    @property
    def _chunk(self) -> int:
        return _ROWS_WITH_OTHERS if self.state.models else _ROWS_ALONE

    def columns(self) -> tuple[Items, dict[str, Answers]]:
        """For the rows that every model has reached."""
        packed = {key: self.answers.packed(self.stored_as(key)) for key in self.models}
        count = min(sum(row[0] == at for at, row in enumerate(rows)) for rows in packed.values())
        items = Items.of(self.cases(count))
        return items, {key: Answers.unpack(items, rows[:count]) for key, rows in packed.items()}

    def freeze(self, model_set: ModelSet, model: TrainedModel, views: Flags, risk: float, outside: list[str]) -> None:
        """Once the first rows are answered. `outside` holds the job's words for rows that no option fits."""
        (items, answers), terms = self.columns(), self.state.terms
        inputs = InputShape.of(dict(zip(items.shapes, np.bincount(items.shape).tolist(), strict=True)))
        guessed = replace(items, reference=answers[TAUGHT].choice.clip(min=0), out_of_scope=outside)
        designs = {
            name: _design(guessed, name, _confidences(items, answers, name, inputs, terms), self.state, risk)
            for name in self.questions
        }
        frozen = Frozen(cards=model_set.stored(), designs=designs, inputs=inputs, views=views.tolist())
        kept = {"config": model.config, "weights": base64.b64encode(model.weights).decode()}
        self._store.keep(self._job_id, _FROZEN, {self.state.id: frozen.model_dump(mode="json")})
        self._store.keep(self._job_id, _MODEL, {self.state.id: kept})

    def frozen(self) -> Frozen:
        return Frozen(**self._store.record(self._job_id, _FROZEN, self.state.id))

    def model(self) -> TrainedModel:
        kept = self._store.record(self._job_id, _MODEL, self.state.id)
        return TrainedModel(kept["config"], base64.b64decode(kept["weights"]), 0, [])


def _confidences(
    items: Items, answers: Mapping[str, Answers], name: str, inputs: InputShape, terms: Terms
) -> dict[str, Floats]:
    """By model and row; NaN where serving would defer at any threshold."""
    fits = np.array([not inputs.mismatch(shape) for shape in items.shapes], bool)[items.shape]
    return {
        key: np.where(fits, each.confidence(terms.measure)[items.named(name)], np.nan) for key, each in answers.items()
    }


def _design(guessed: Items, name: str, confidences: Mapping[str, Floats], state: RoundState, risk: float) -> Design:
    """No random label is known yet, so the taught model's answers say whether one label dominates."""
    rows, terms = np.flatnonzero(guessed.named(name)), state.terms
    keys = list(guessed.asked[guessed.question[rows[0]]].keys)
    protected = protected_rows(guessed, rows, terms, SKEWED - _SKEW_MARGIN)
    harmless = [key for key in keys if protected and not any(each.could_hide(key) for each in protected)]
    return Design(
        keys=keys,
        max_error=terms.max_error,
        risk=risk / len(guessed.asked),
        likely_labels=state.likely_labels,
        protections=[each.protection for each in protected],
        ladders=[
            ladder(key, confidence, terms.max_error, harmless, state.likely_labels if key == TAUGHT else None)
            for key, confidence in confidences.items()
        ],
    )


class Round:
    """Its state follows from the stored answers and labels alone, so a restart finds it as it was."""

    def __init__(self, draw: Draw, rows: Sequence[int]) -> None:
        self.draw, self.rows, self.frozen = draw, rows, draw.frozen()
        self.place = {row: at for at, row in enumerate(rows)}
        self.tests = {name: SequentialTest(design) for name, design in self.frozen.designs.items()}
        self.answered = 0
        self._references: dict[str, Ints] = {}
        self.see(*draw.columns())

    def see(self, items: Items, answers: Mapping[str, Answers]) -> None:
        self.answered = len(items.states)
        views = np.array(self.frozen.views[: self.answered], bool)
        for name, test in self.tests.items():
            choices = {key: each.choice[items.named(name)] for key, each in answers.items()}
            test.see(choices, _confidences(items, answers, name, self.frozen.inputs, self.draw.state.terms), views)

    def count(self, log: LabelLog, undoable: Iterable[Item] = ()) -> None:
        """What can still be undone is not counted yet, or the figures would tell which labels to change."""
        end = min((self.place[item.row] for item in undoable), default=self.answered)
        for name, test in self.tests.items():
            self._references[name] = references = np.full(self.answered, UNLABELLED)
            for at in range(test.position, self.answered):
                if given := log.labels.get(Item(self.rows[at], name)):
                    references[at] = _reference(given, test.design.keys)
            test.count(references, end)

    def next_item(self) -> Item | None:
        """After `count`. None when no answered row needs a label."""
        wanted = []
        for order, (name, test) in enumerate(self.tests.items()):
            missing = test.needed(test.position, self.answered) & (
                self._references[name][test.position :] == UNLABELLED
            )
            if test.is_open and missing.any():
                wanted.append((test.position + int(missing.argmax()), order, name))
        return Item(self.rows[min(wanted)[0]], min(wanted)[2]) if wanted else None

    @property
    def wants_answers(self) -> bool:
        item = self.next_item()
        is_near_end = not item or self.place[item.row] >= self.answered - _LOOK_AHEAD
        return is_near_end and self.answered < len(self.draw) and any(test.is_open for test in self.tests.values())

    @property
    def coverage(self) -> float:
        return float(np.mean([test.coverage for test in self.tests.values()]))

    @property
    def is_spent(self) -> bool:
        return any(test.asked for test in self.tests.values())

    def used(self, log: LabelLog) -> int:
        """How many rows it has drawn, the one on show included."""
        shown = (self.place[row] + 1 for row in log.shown if row in self.place)
        return min(len(self.rows), max(*shown, *(test.position for test in self.tests.values()), 0) + 1)


def _reference(given: Given, keys: list[str]) -> int:
    return SKIPPED if given.is_skip else OUT_OF_SCOPE if given.out_of_scope else keys.index(given.value)
