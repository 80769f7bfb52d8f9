"""A certificate: the promise, and for each question the rule that keeps it or the reason why there is none.

Whatever acts or defers asks it: `route` and `why_deferred` for one answer, `actions` for a run's columns.
Its JSON is stored in policies.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from ..decisions import (
    Answer,
    Decision,
    Json,
    Measure,
    Question,
    confidence,
    parse_questions,
    prepare_state,
    state_hash,
)
from .arrays import Flags, Floats, Ints
from .items import NO_LIMITS, Answers, Items
from .shapes import InputShape, StateShape

Share = Annotated[float, Field(ge=0, le=1)]
HashText = Annotated[str, Field(pattern=r"^[0-9]{1,19}$")]  # decimal, since JavaScript would round such a number
Scope = Literal["question", "pooled"]  # pooled: the bound is for the sample's mix of these questions, not for each


class Bound(BaseModel):
    """With confidence `level`, at most `max_error` of the answers that are acted on are wrong."""

    max_error: Share
    level: Share


class Protection(BaseModel):
    """Of the rows that truly have one of these labels, at most `max_missed` are acted on as something else."""

    labels: list[str]  # in the user's words
    keys: list[str]
    out_of_scope: bool = False  # whether the rows that no option fits are among them
    max_missed: Share
    default: bool = False  # added because one label dominates


class Step(BaseModel):
    """A model, and the confidence at which its answer is acted on."""

    model: str
    threshold: Share
    by_label: dict[str, Share | None] = {}  # other thresholds, by the key that the model chose; None is never

    def threshold_for(self, key: str) -> float:
        threshold = self.by_label.get(key, self.threshold)
        return math.inf if threshold is None else threshold

    def thresholds(self, items: Items, answers: Answers, rows: Ints) -> Floats:
        """`threshold_for`, for each row's answer."""
        by_label = {key: self.threshold_for(key) for key in self.by_label}
        return items.lookup(answers.choice, rows, by_label, self.threshold)


class NamedQuestion(BaseModel):
    name: str
    question: dict[str, Json]  # as on the wire

    @cached_property
    def parsed(self) -> Question:
        return parse_questions({self.name: self.question}, NO_LIMITS)[self.name]


class Rule(BaseModel):
    """The first step whose model reaches its threshold acts. After the last comes a person."""

    scope: Scope
    questions: list[NamedQuestion] = Field(min_length=1)
    steps: list[Step] = Field(min_length=1)
    coverage: Share  # in the sample
    protections: list[Protection] = []
    most_at_once: int | None = None  # pooled: the most of these questions that one case of the sample asked


class Refusal(BaseModel):
    """Questions of the sample on which nothing is acted."""

    questions: list[NamedQuestion]
    reason: str


class SampleSize(BaseModel):
    cases: int
    texts: int  # distinct
    answers: int  # labelled


class Route(NamedTuple):
    """How one question of one call is answered."""

    question: Question  # as the run posed it
    steps: Sequence[Step]
    rule: Rule | None = None  # only where the promise covers this call
    veto: str | None = None  # a reason to defer whatever the confidence


class Actions(NamedTuple):
    """By item."""

    acted: Flags
    wrong: Flags  # acted on, and not right


class _Entry(NamedTuple):
    asked: NamedQuestion
    outcome: Rule | Refusal


class Certificate(BaseModel):
    bound: Bound
    measure: Measure
    sample: SampleSize | None = None
    inputs: InputShape | None = None  # None where the sample is no longer known
    rules: list[Rule]
    refusals: list[Refusal] = []
    labeller: str = ""  # the model that gave the labels, if one did: the bound is then on disagreeing with it
    # The `state_hash` of common texts that the sample left out as trained on, and that a model gets wrong.
    disputed_states: list[HashText] = []

    def prepare(self, state: Json) -> Json:
        """The state as the run's model would have read it."""
        state = prepare_state(state)
        return self.inputs.conform(state) if self.inputs else state

    def route(self, decision: Decision) -> dict[str, Route]:
        """For each question of a call whose state has been prepared."""
        entries = {name: self._entry(name, question) for name, question in decision.questions.items()}
        mismatch = self._mismatch(StateShape.of(decision.state)) or self._disputed(decision.state)
        routes = {}
        for name, entry in entries.items():
            if entry is None or isinstance(entry.outcome, Refusal):
                why = "The policy is not certified for this question."
                reason = f"{why} {entry.outcome.reason}" if entry and isinstance(entry.outcome, Refusal) else why
                routes[name] = Route(
                    decision.questions[name], self.rules[0].steps[:1] if self.rules else [], veto=reason
                )
                continue
            rule = entry.outcome
            together = sum(other.outcome is rule for other in entries.values() if other)
            if veto := mismatch or _too_many(rule, together):
                routes[name] = Route(entry.asked.parsed, rule.steps[:1], veto=veto)
            else:
                routes[name] = Route(entry.asked.parsed, rule.steps, rule)
        return routes

    def why_deferred(self, route: Route, depth: int, answer: Answer) -> str | None:
        """For the answer of the route's step at `depth`. None means act."""
        return route.veto or why_short(answer, route.steps[depth], self.measure)

    def actions(self, items: Items, answers: Mapping[str, Answers]) -> Actions:
        """What serving would do with every item of a run."""
        acted, wrong = np.zeros((2, len(items)), bool)
        fits = np.array([not self._mismatch(shape) for shape in items.shapes], bool)[items.shape][items.case]
        fits &= ~np.isin(items.states, list(self._disputed_hashes))[items.case]
        for rule, rows in self.rows_by_rule(items):
            together = np.bincount(items.case[rows])[items.case[rows]]
            rows = rows[fits[rows] & (together <= (rule.most_at_once or math.inf))]
            acted[rows], wrong[rows] = follow_steps(rule.steps, items, answers, self.measure, rows)
        return Actions(acted, wrong)

    def rows_by_rule(self, items: Items) -> list[tuple[Rule, Ints]]:
        outcomes = [entry and entry.outcome for entry in (self._entry(*pair) for pair in items.questions)]
        covered = (np.array([outcome is rule for outcome in outcomes], bool) for rule in self.rules)
        return [(rule, np.flatnonzero(asks[items.question])) for rule, asks in zip(self.rules, covered, strict=True)]

    def _mismatch(self, shape: StateShape) -> str | None:
        return self.inputs.mismatch(shape) if self.inputs else None

    def _disputed(self, state: Json) -> str | None:
        if self._disputed_hashes and state_hash(state) in self._disputed_hashes:
            return "A model was trained on this text, but its answer differs from a label in the certified file."
        return None

    @cached_property
    def _disputed_hashes(self) -> frozenset[int]:
        return frozenset(map(int, self.disputed_states))

    @cached_property
    def _entries(self) -> dict[str, list[_Entry]]:
        found: dict[str, list[_Entry]] = {}
        outcomes: list[Rule | Refusal] = [*self.rules, *self.refusals]
        for outcome in outcomes:
            for asked in outcome.questions:
                found.setdefault(asked.parsed.meaning, []).append(_Entry(asked, outcome))
        return found

    def _entry(self, name: str, question: Question) -> _Entry | None:
        """A question is known by its wording. Where several share that, its name must say which is meant."""
        alike = self._entries.get(question.meaning, [])
        if not (named := [entry for entry in alike if entry.asked.name == name]):
            return alike[0] if alike and all(entry.outcome is alike[0].outcome for entry in alike) else None
        if len(named) == 1:
            return named[0]
        return next((entry for entry in named if entry.asked.parsed == question), named[0])


def named_questions(items: Items, indexes: Ints) -> list[NamedQuestion]:
    asked = sorted((items.asked[index].name, items.asked[index].wire) for index in indexes)
    return [NamedQuestion(name=name, question=json.loads(wire)) for name, wire in asked]


def follow_steps(
    steps: Sequence[Step], items: Items, answers: Mapping[str, Answers], measure: Measure, rows: Ints
) -> Actions:
    """By row, for rows of the right shape. No step acts after one that failed."""
    acted, wrong, failed = np.zeros((3, len(rows)), bool)
    for step in steps:
        model = answers[step.model]
        acting = ~acted & ~failed & (model.confidence(measure)[rows] >= step.thresholds(items, model, rows))
        acted |= acting
        failed |= ~model.answered[rows]
        wrong |= acting & items.labelled[rows] & ~model.correct[rows]
    return Actions(acted, wrong)


def why_short(answer: Answer, step: Step, measure: Measure) -> str | None:
    """Why an answer does not reach a step's threshold, or None if it does."""
    if (value := confidence(answer, measure)) is None:
        return " ".join(flag["message"] for flag in answer["flags"])
    if value >= (threshold := step.threshold_for(answer["choice"])):
        return None
    if math.isinf(threshold):
        return "This answer is never acted on, because it could hide a protected label."
    return f"Its {measure}, {value:g}, is under the threshold of {threshold:g}."


def _too_many(rule: Rule, together: int) -> str | None:
    if rule.most_at_once is None or together <= rule.most_at_once:
        return None
    return f"The call asks {together} of these questions, and no certified case asked more than {rule.most_at_once}."
