"""A policy turns a batch of running episodes into one result each, in the shape that a model gives."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from random import Random

from ..decisions import Ask, Decision, Option, Question, Reading, Result, normalise, write_json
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
    known: dict[str, Result] = {}

    def policy(episodes: Sequence[Environment]) -> list[Result]:
        decisions = [episode.decision() for episode in episodes]
        texts = [write_json(decision.wire()) for decision in decisions]
        new: list[tuple[str, Decision]] = [
            pair for pair in dict(zip(texts, decisions, strict=True)).items() if pair[0] not in known
        ]
        for start in range(0, len(new), BATCH):
            batch = dict(new[start : start + BATCH])
            known.update(zip(batch, ask(key, list(batch.values())), strict=True))
        return [known[text] for text in texts]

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
