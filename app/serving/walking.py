"""One decision's way through a policy's steps, for a caller who asks the models itself."""

from collections.abc import Generator, Mapping

from ..decisions import Decision, Json, Measure, Result
from ..errors import ModelError
from .answering import Outcome, Ruling, _due, _Route, _route, _why_deferred
from .policy import Policy, Step

Walk = Generator[tuple[str, Decision], Result, Outcome]
"""Yields a model's key and what to ask it, is sent the result, and returns the outcome."""


def walk(policy: Policy, decision: Decision, identities: Mapping[str, Mapping[str, str]]) -> Walk:
    """`identities` has the `Facts.identity` of each of the policy's models, as it is loaded now."""
    changed = {
        key: " and ".join(part for part in then if identities[key].get(part) != then[part])
        for key, then in policy.models.items()
        if identities[key] != then
    }
    routes = {name: _route(policy, name, question, changed) for name, question in decision.questions.items()}
    return _steps(decision.state, routes, policy.measure)


def walk_threshold(key: str, threshold: float, decision: Decision) -> Walk:
    """One model at a threshold that nothing has certified."""
    steps = [Step(model=key, threshold=threshold)]
    routes = {name: _Route(question, steps) for name, question in decision.questions.items()}
    return _steps(decision.state, routes, "top_prob")


def _steps(state: Json, routes: Mapping[str, _Route], measure: Measure) -> Walk:
    outcome, failure = Outcome(), ""
    for depth in range(max(len(route.steps) for route in routes.values())):
        for key, questions in _due(routes, outcome, depth).items():
            result = yield key, Decision(state, questions)
            failure = f"{key} could not answer. {result['error']}" if "error" in result else failure
            outcome.tokens += result.get("tokens", 0)
            for name, answer in result.get("answers", {}).items():
                route = routes[name]
                why = route.veto or _why_deferred(answer, route.steps[depth].threshold, measure)
                outcome.rulings[name] = Ruling(key, answer, why, route.bound)
    if len(outcome.rulings) < len(routes):
        raise ModelError(failure)
    return outcome
