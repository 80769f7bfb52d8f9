"""Which of the lab's models answer for a policy, and answering many decisions by it, in batches."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..backends.base import Facts
from ..backends.loading.pins import Pin
from ..decisions import Ask, Decision, Result
from ..errors import ModelError
from ..lab import Lab
from .policy import Policy
from .walking import Outcome, Walk, changes, walk

LOAD_ROUNDS = 2  # a model shows only once it has loaded that its engine is not the certified one


def model_keys(lab: Lab, policy: Policy) -> dict[str, str]:
    """By the policy's key for a model, the lab's. Where the lab's own model would not do, this pins one."""
    return {key: _model_key(lab, policy, key) for key in policy.models}


def _model_key(lab: Lab, policy: Policy, key: str) -> str:
    if pin := policy.copies.get(key):
        return lab.pin(pin)
    facts, identity = lab.ready_facts(key), policy.models[key]
    if not facts and lab.is_remote(key) and lab.describe(key).skipped:
        lab.schedule([key]).run()  # which calls no server
    return lab.pin(Pin(key, identity)) if facts and needs_pin(facts, identity) else key


def needs_pin(facts: Facts, identity: Mapping[str, str]) -> bool:
    """Whether the lab runs the certified model, but on another engine or precision."""
    if facts.device == "remote" or facts.matches(identity):
        return False
    return facts.matches({**identity, "engine": facts.engine, "precision": facts.precision})


def needed_keys(lab: Lab, policy: Policy, keys: Mapping[str, str]) -> list[str]:
    """Those that must be ready. A server that is down holds up only the questions that reach it as a later step."""
    first = {rule.steps[0].model for rule in policy.rules}
    return [own for key, own in keys.items() if key in first or not lab.is_remote(own)]


def load_models(lab: Lab, policy: Policy) -> dict[str, str]:
    """As `model_keys`, once the models are ready."""
    keys = model_keys(lab, policy)
    for _ in range(LOAD_ROUNDS):
        if waiting := [key for key in needed_keys(lab, policy, keys) if not lab.ready_facts(key)]:
            lab.refresh()
            lab.require(waiting)
            keys = model_keys(lab, policy)
    return keys


def follow(
    lab: Lab, policy: Policy, decisions: Sequence[Decision], ask: Ask | None = None
) -> list[Outcome | ModelError]:
    """An outcome for each decision, or the reason why no model could answer it. Models load as needed."""
    for _ in range(LOAD_ROUNDS):  # a server's identity is known only once it has answered
        keys = load_models(lab, policy)
        changed = _changes(lab, policy, keys)
        walks = [walk(policy, decision, changed) for decision in decisions]
        outcomes = drive(walks, ask or lab.ask, keys)
        if _changes(lab, policy, keys) == changed:
            return outcomes
    raise ModelError(f"A model of {policy.name} was replaced while it answered.", "Try again.")


def _changes(lab: Lab, policy: Policy, keys: Mapping[str, str]) -> dict[str, str]:
    return changes(policy, {key: facts for key, own in keys.items() if (facts := lab.ready_facts(own))})


def drive(walks: Sequence[Walk], ask: Ask, keys: Mapping[str, str]) -> list[Outcome | ModelError]:
    """Each round asks every model all that is waiting for it."""
    outcomes: dict[int, Outcome | ModelError] = {}
    results: dict[int, Result | None] = dict.fromkeys(range(len(walks)))
    while results:
        waiting: dict[str, dict[int, Decision]] = defaultdict(dict)
        for number, result in results.items():
            try:
                key, decision = next(walks[number]) if result is None else walks[number].send(result)
                waiting[key][number] = decision
            except StopIteration as end:
                outcomes[number] = end.value
            except ModelError as error:
                outcomes[number] = error
        results = {}
        for key, asked in waiting.items():
            results.update(zip(asked, ask(keys[key], list(asked.values())), strict=True))
    return [outcomes[number] for number in range(len(walks))]
