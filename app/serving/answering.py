"""Answering a decision by a policy: who answers each question, and whether to act on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..decisions import Answer, Decision, Json, Measure, Question, acts, confidence
from ..errors import ModelError
from ..lab import Lab
from .policy import Policy, Step


class Ruling(NamedTuple):
    model: str
    answer: Answer
    why_deferred: str | None  # None means act
    bound: Mapping[str, Json] | None  # only where a run certified this very question, model and threshold


@dataclass
class Outcome:
    rulings: dict[str, Ruling] = field(default_factory=dict)
    tokens: int = 0


class _Route(NamedTuple):
    question: Question
    steps: Sequence[Step]
    bound: Mapping[str, Json] | None = None
    veto: str | None = None  # a reason to defer whatever the confidence


def follow(lab: Lab, policy: Policy, decision: Decision) -> Outcome:
    """The policy's models must be loaded."""
    before = _changed(lab, policy)
    routes = {name: _route(policy, name, question, before) for name, question in decision.questions.items()}
    outcome = _walk(lab, decision.state, routes, policy.measure)
    # A model may have been reloaded between the check and its answer.
    return outcome if _changed(lab, policy) == before else follow(lab, policy, decision)


def follow_threshold(lab: Lab, key: str, threshold: float, decision: Decision) -> Outcome:
    """One model at a threshold that nothing has certified."""
    steps = [Step(model=key, threshold=threshold)]
    routes = {name: _Route(question, steps) for name, question in decision.questions.items()}
    return _walk(lab, decision.state, routes, "top_prob")


def _changed(lab: Lab, policy: Policy) -> dict[str, str]:
    """By model, what is no longer as it was certified."""
    changes = {}
    for key, then in policy.models.items():
        now = lab.facts(key).identity
        if parts := [part for part in then if now.get(part) != then[part]]:
            changes[key] = " and ".join(parts)
    return changes


def _route(policy: Policy, name: str, question: Question, changed: Mapping[str, str]) -> _Route:
    if not (certified := policy.certified(name, question)):
        return _Route(question, policy.rules[0].steps[:1], veto=f"{policy.name} is not certified for this question.")
    rule = certified.rule
    for step in rule.steps:  # a cascade's bound is for the whole chain
        if parts := changed.get(step.model):
            veto = f"The {parts} of {step.model} changed after {policy.name} was certified. Run and deploy it again."
            return _Route(question, rule.steps[:1], veto=veto)
    return _Route(certified.question, rule.steps, {**policy.bound.model_dump(), "scope": rule.scope})


def _walk(lab: Lab, state: Json, routes: Mapping[str, _Route], measure: Measure) -> Outcome:
    """As in the run, a question that a model defers or fails on goes to the next step."""
    outcome, failure = Outcome(), ""
    for depth in range(max(len(route.steps) for route in routes.values())):
        for key, questions in _due(routes, outcome, depth).items():
            [result] = lab.ask(key, [Decision(state, questions)])
            failure = f"{key} could not answer. {result['error']}" if "error" in result else failure
            outcome.tokens += result.get("tokens", 0)
            for name, answer in result.get("answers", {}).items():
                route = routes[name]
                why = route.veto or _why_deferred(answer, route.steps[depth].threshold, measure)
                outcome.rulings[name] = Ruling(key, answer, why, route.bound)
    if len(outcome.rulings) < len(routes):
        raise ModelError(failure)
    return outcome


def _due(routes: Mapping[str, _Route], outcome: Outcome, depth: int) -> dict[str, dict[str, Question]]:
    """The questions that are still open at this depth, by the model whose turn it is."""
    due: dict[str, dict[str, Question]] = defaultdict(dict)
    for name, route in routes.items():
        ruling = outcome.rulings.get(name)
        if depth < len(route.steps) and (ruling is None or ruling.why_deferred):
            due[route.steps[depth].model][name] = route.question
    return due


def _why_deferred(answer: Answer, threshold: float, measure: Measure) -> str | None:
    if acts(answer, threshold, measure):
        return None
    if flags := answer["flags"]:
        return " ".join(flag["message"] for flag in flags)
    return f"Its {measure}, {confidence(answer, measure):g}, is under the threshold of {threshold:g}."
