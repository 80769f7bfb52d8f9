"""The models of one run, wherever they are: who they are, and the one way to ask them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ..backends.base import Facts
from ..decisions import Ask, Decision, Json, Result
from ..errors import ModelError
from ..lab import Lab, Models


@dataclass(frozen=True)
class RunModel:
    key: str
    name: str
    family: str
    remote: bool
    facts: Facts
    trained_on: frozenset[int]
    lane: str  # members that share a lane take turns
    width: int = 1  # how many batches the lane takes at once

    def card(self) -> dict[str, Json]:
        """What a run remembers of the model."""
        about = {"name": self.name, "family": self.family, "remote": self.remote}
        return about | {"device": self.facts.device, "identity": self.facts.identity}


@dataclass(frozen=True)
class ModelSet:
    models: dict[str, RunModel]
    ask: Ask


@contextmanager
def open_models(lab: Lab, models: Models, ray: str = "") -> Iterator[ModelSet]:
    """The named models, or all that load: in this lab, or on the Ray cluster at that address."""
    if not ray:
        yield local_models(lab, lab.require(models))
        return
    from .cluster import ray_models

    with ray_models(lab, models, ray) as model_set:
        yield model_set


def local_models(lab: Lab, keys: Sequence[str]) -> ModelSet:
    members = {key: run_model(lab, key) for key in keys}
    return ModelSet(members, partial(_ask_steadily, lab, members))


def run_model(lab: Lab, key: str) -> RunModel:
    lab.require([key])
    card = lab.status()["models"][key]
    lane = key if card["remote"] else ""
    return RunModel(key, card["name"], card["family"], card["remote"], lab.facts(key), lab.trained_on(key), lane)


def check_unchanged(member: RunModel, facts: Facts) -> None:
    if facts.identity != member.facts.identity:
        raise ModelError(f"{member.key} changed during the run.", "Resume the run to ask it everything afresh.")


def _ask_steadily(lab: Lab, members: dict[str, RunModel], key: str, decisions: Sequence[Decision]) -> list[Result]:
    """Wait out a reload, ask again if one cut into the batch, and never mix the answers of two versions."""
    while True:
        check_unchanged(members[key], facts := _once_loaded(lab, key))
        results = lab.ask(key, decisions)
        if _once_loaded(lab, key) is facts:
            return results


def _once_loaded(lab: Lab, key: str) -> Facts:
    while True:
        lab.require([key])
        try:
            return lab.facts(key)
        except ModelError:  # another reload has just begun
            continue
