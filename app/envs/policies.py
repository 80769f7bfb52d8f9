"""A policy turns a batch of running episodes into one result each, in the shape that a model gives."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from random import Random

from ..decisions import Ask, Option, Question, Reading, Result, normalise
from .contract import Action
from .environment import QUESTION, Environment

Policy = Callable[[Sequence[Environment]], list[Result]]
BATCH = 16  # decisions a call: between calls the device is free for others


def built_in(env: Environment) -> dict[str, Policy]:
    scripts = {name: partial(_on_observation, script) for name, script in env.rules.scripts.items()}
    choosers = scripts | {"oracle": lambda episode: episode.right_actions()[0]}
    return {"random": _random} | {name: _certain(choose) for name, choose in choosers.items()}


def from_model(ask: Ask, key: str) -> Policy:
    """A model is asked each distinct decision once, however many steps and thresholds lead to it."""
    known: dict[object, Result] = {}

    def policy(episodes: Sequence[Environment]) -> list[Result]:
        decisions = [episode.decision() for episode in episodes]
        marks = [(decision.state, decision.questions[QUESTION]) for decision in decisions]
        new = list({mark: one for mark, one in zip(marks, decisions, strict=True) if mark not in known}.items())
        for start in range(0, len(new), BATCH):
            batch = dict(new[start : start + BATCH])
            known.update(zip(batch, ask(key, list(batch.values())), strict=True))
        return [known[mark] for mark in marks]

    return policy


def as_result(probs: Mapping[str, float]) -> Result:
    """The result of a policy that is no model, from its probabilities by label."""
    question = Question("choice", None, tuple(map(Option, probs)))
    return {"answers": {QUESTION: normalise(question, Reading(list(probs.values())))}}


def _on_observation(script: Callable[..., Action], episode: Environment) -> Action:
    return script(episode.observation)


def _certain(choose: Callable[[Environment], Action]) -> Policy:
    def answer(episode: Environment) -> Result:
        return as_result(dict.fromkeys(episode.legal_actions(), 0.0) | {choose(episode).label: 1.0})

    return lambda episodes: list(map(answer, episodes))


def _random(episodes: Sequence[Environment]) -> list[Result]:
    """Equal probabilities, so its confidence is one in the number of legal actions."""
    results = []
    for episode in episodes:
        labels, state = list(episode.legal_actions()), episode.state
        result = as_result(dict.fromkeys(labels, 1.0))
        result["answers"][QUESTION]["choice"] = Random(f"{state.task}/{state.seed}/{state.step_count}").choice(labels)
        results.append(result)
    return results
