"""One decision's way through a policy's steps, for a caller who asks the models. The certificate says when to act."""

from collections import defaultdict
from collections.abc import Callable, Container, Generator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..analysis.certificate import Route, Rule, Step, why_short
from ..backends.base import Facts
from ..decisions import Answer, Decision, Json, Question, Reading, Result, normalise
from ..errors import ModelError, quoted
from .policy import Policy

_STOPPED = "Audits show that the policy's bound is broken. It defers everything until it is renewed or resumed."


class Ruling(NamedTuple):
    model: str
    question: Question  # as the model was asked it
    answer: Answer
    why_deferred: str | None  # None means act
    bound: Mapping[str, Json] | None  # only where a run certified this very question, model and threshold
    rule: Rule | None = None  # that covers the call, also while an alarm or a changed model voids its bound


@dataclass
class Outcome:
    rulings: dict[str, Ruling] = field(default_factory=dict)
    tokens: int = 0
    id: str = ""  # of a call that has been recorded


Walk = Generator[tuple[str, Decision], Result, Outcome]
"""One call's way through its steps. It yields a model's key and what to ask it, and is sent the result."""


def changes(policy: Policy, facts: Mapping[str, Facts]) -> dict[str, str]:
    """By model, what is no longer as it was certified. A server that has not answered yet has no `facts`."""
    return {
        key: " and ".join(part for part, now in facts[key].identity.items() if then.get(part) != now) or "identity"
        for key, then in policy.models.items()
        if key in facts and not facts[key].matches(then)
    }


def walk(policy: Policy, decision: Decision, changed: Mapping[str, str]) -> Walk:
    """`changed` is what `changes` gives for the policy's models, as they are loaded now."""
    state = policy.prepare(decision.state)
    asked = decision.questions if policy.other_questions and decision.questions is not policy.questions else {}
    replaced = {name: own for name, question in asked.items() if (own := policy.successor(question))}
    routes = policy.route(Decision(state, {**decision.questions, **replaced} if replaced else decision.questions))
    if changed or policy.alarm or policy.withdrawn:
        voided = {name: _unless_void(policy, route, changed) for name, route in routes.items()}
        steps = _with_rules(_walk(state, voided, policy.why_deferred, policy.promised), routes)
    else:
        steps = _walk(state, routes, policy.why_deferred, policy.promised)
    return _as_asked(steps, {name: asked[name] for name in replaced}) if replaced else steps


def walk_threshold(key: str, threshold: float, decision: Decision) -> Walk:
    """One model at a threshold that nothing has certified."""
    step = Step(model=key, threshold=threshold)
    routes = {name: Route(question, [step]) for name, question in decision.questions.items()}
    return _walk(decision.state, routes, lambda _route, _depth, answer: why_short(answer, step, "top_prob"), {})


def _unless_void(policy: Policy, route: Route, changed: Mapping[str, str]) -> Route:
    veto = policy.withdrawn or (_STOPPED if policy.alarm else None)
    for step in route.steps:  # a cascade's bound is for the whole chain
        if parts := changed.get(step.model):
            veto = f"The {parts} of {step.model} changed after {policy.name} was certified. Run and deploy it again."
    return Route(route.question, route.steps[:1], veto=route.veto or veto) if veto else route


def _with_rules(steps: Walk, routes: Mapping[str, Route]) -> Walk:
    outcome = yield from steps
    outcome.rulings = {name: ruling._replace(rule=routes[name].rule) for name, ruling in outcome.rulings.items()}
    return outcome


def _as_asked(steps: Walk, asked: Mapping[str, Question]) -> Walk:
    """Answers among the options of another version's questions. An option that the caller lacks is never acted on."""
    outcome = yield from steps
    for name, question in asked.items():
        ruling = outcome.rulings[name]
        answer, why = ruling.answer, ruling.why_deferred
        if answer["choice"] not in question.keys:
            why = why or f"The answer is {quoted(answer['choice'])}, which this call's question lacks. Add that option."
        probs = [answer["probs"].get(key, 0) + 1e-9 * (1 + (key == answer["choice"])) for key in question.keys]
        outcome.rulings[name] = ruling._replace(
            answer=normalise(question, Reading(probs, answer["flags"])), why_deferred=why
        )
    return outcome


def _walk(
    state: Json,
    routes: Mapping[str, Route],
    why_deferred: Callable[[Route, int, Answer], str | None],
    bound: Mapping[str, Json],
) -> Walk:
    """A question that a model defers goes to the next step. After a failure, the next step may only suggest.

    Its threshold was certified on what the earlier steps leave, and a model that is down would leave it everything.
    """
    outcome, failure = Outcome(), ""
    broken: dict[str, str] = {}  # by question, why its chain may no longer act
    for depth in range(max(len(route.steps) for route in routes.values())):
        for key, questions in _due(routes, outcome, broken, depth).items():
            result = yield key, Decision(state, questions)
            if "error" in result:
                failure = f"{key} could not answer. {result['error']}"
                broken |= dict.fromkeys(questions, f"{key} could not answer, and the bound is for the whole chain.")
            outcome.tokens += result.get("tokens", 0)
            for name, answer in result.get("answers", {}).items():
                route = routes[name]
                promised = {**bound, "scope": route.rule.scope} if route.rule else None
                why = broken.get(name) or why_deferred(route, depth, answer)
                outcome.rulings[name] = Ruling(key, route.question, answer, why, promised, route.rule)
    if len(outcome.rulings) < len(routes):
        raise ModelError(failure)
    return outcome


def _due(
    routes: Mapping[str, Route], outcome: Outcome, broken: Container[str], depth: int
) -> dict[str, dict[str, Question]]:
    """The questions that are still open at this depth, by the model whose turn it is."""
    due: dict[str, dict[str, Question]] = defaultdict(dict)
    for name, route in routes.items():
        ruling = outcome.rulings.get(name)
        if depth < len(route.steps) and (ruling is None or (ruling.why_deferred and name not in broken)):
            due[route.steps[depth].model][name] = route.question
    return due
