"""Answering many decisions by a policy, in batches."""

from collections import defaultdict
from collections.abc import Sequence

from ..decisions import Decision, Result
from ..errors import ModelError
from ..lab import Lab
from .policy import Policy
from .walking import Outcome, Walk, changes, walk


def follow(lab: Lab, policy: Policy, decisions: Sequence[Decision]) -> list[Outcome | ModelError]:
    """An outcome for each decision, or the reason why no model could answer it. The models must be loaded."""
    changed = _changes(lab, policy)
    outcomes = _drive(lab, [walk(policy, decision, changed) for decision in decisions])
    if _changes(lab, policy) != changed:
        raise ModelError(f"A model of {policy.name} was replaced while it answered.", "Try again.")
    return outcomes


def _changes(lab: Lab, policy: Policy) -> dict[str, str]:
    return changes(policy, {key: lab.facts(key) for key in policy.models})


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
