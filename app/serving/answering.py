"""Answering many decisions by a policy, in batches."""

from collections import defaultdict
from collections.abc import Sequence

from ..decisions import Decision, Result
from ..errors import ModelError
from ..lab import Lab
from .policy import Policy
from .walking import Outcome, Walk, walk


def follow(lab: Lab, policy: Policy, decisions: Sequence[Decision]) -> list[Outcome | ModelError]:
    """An outcome for each decision, or the reason why no model could answer it. The models must be loaded."""
    identities = _identities(lab, policy)
    outcomes = _drive(lab, [walk(policy, decision, identities) for decision in decisions])
    if _identities(lab, policy) != identities:
        raise ModelError(f"A model of {policy.name} was replaced while it answered.", "Try again.")
    return outcomes


def _identities(lab: Lab, policy: Policy) -> dict[str, dict[str, str]]:
    return {key: lab.facts(key).identity for key in policy.models}


def _drive(lab: Lab, walks: list[Walk]) -> list[Outcome | ModelError]:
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
            results.update(zip(asked, lab.ask(key, list(asked.values())), strict=True))
    return [outcomes[number] for number in range(len(walks))]
