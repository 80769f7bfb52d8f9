"""The models of one study, wherever they are: what they are, how to ask them, and what asking will send out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlsplit

from ..backends.base import Facts
from ..decisions import Ask, Decision, Result
from ..errors import ModelError
from ..lab import Lab, Models
from ..store import StoredModel, prediction_keys

RELOADS = 5  # that one batch, or one wait for a load, outlasts


@dataclass(frozen=True)
class RunModel:
    key: str
    name: str
    family: str
    remote: bool
    facts: Facts
    trained_on: frozenset[int]
    lane: str  # models that share a lane take turns
    width: int = 1  # how many batches the lane takes at once
    host: str = ""  # of a remote model

    def prediction_keys(self, decisions: Iterable[Decision]) -> list[bytes]:
        return prediction_keys([self.family, self.facts.identity], decisions)

    def calls_for(self, decision: Decision) -> int:
        """A chat server is called for each question, and a System One server for each decision."""
        return len(decision.questions) if self.family == "Chat" else int(self.remote)


@dataclass(frozen=True)
class ModelSet:
    models: dict[str, RunModel]
    ask: Ask

    def stored(self) -> dict[str, StoredModel]:
        return {
            key: StoredModel(model.name, model.family, model.remote, model.facts.device, model.facts.identity)
            for key, model in self.models.items()
        }


@dataclass(frozen=True)
class HostCalls:
    host: str
    model: str  # its key
    calls: int  # without retries


@dataclass(frozen=True)
class CallPlan:
    """What a study is about to send to other machines."""

    hosts: tuple[HostCalls, ...] = ()
    at_most: bool = False  # the count depends on the answers

    @property
    def sentence(self) -> str:
        """Empty when nothing is sent."""
        totals: Counter[str] = Counter()
        for one in self.hosts:
            totals[one.host] += one.calls
        parts = [f"{calls:,} {'call' if calls == 1 else 'calls'} to {host}" for host, calls in totals.items()]
        return f"This sends {'at most ' if self.at_most else ''}{' and '.join(parts)}." if parts else ""


def plan_calls(model_set: ModelSet, todo: Mapping[str, Iterable[Decision]]) -> CallPlan:
    """`todo` holds, by key, the decisions that each model has still to answer. Those of local models are not read."""
    remote = (model for key, model in model_set.models.items() if model.remote and key in todo)
    hosts = (HostCalls(model.host, model.key, sum(map(model.calls_for, todo[model.key]))) for model in remote)
    return CallPlan(tuple(one for one in hosts if one.calls))


@contextmanager
def open_models(lab: Lab, models: Models, ray: str = "") -> Iterator[ModelSet]:
    """The named models, or all that load: in this lab, or on the Ray cluster at that address."""
    if not ray:
        yield local_models(lab, lab.require(models))
        return
    from .cluster import ray_replicas

    keys = lab.select(models or lab.settings.load_order)
    remote = [key for key in keys if lab.is_remote(key)]  # asked from here, where their keys are
    here = local_models(lab, (lab.require if models else lab.load)(remote) if remote else [])
    with ray_replicas(lab, [key for key in keys if key not in remote], bool(models), ray) as replicas:
        found = here.models | {
            key: replace(_described(lab, key, *actors.loaded()), lane=key, width=actors.count)
            for key, actors in replicas.items()
        }
        if not found:
            raise ModelError("No model loaded on the cluster.", "Name one with --models to see why.")

        def ask(key: str, decisions: Sequence[Decision]) -> list[Result]:
            return replicas[key].ask(decisions) if key in replicas else here.ask(key, decisions)

        yield ModelSet({key: found[key] for key in keys if key in found}, ask)


def local_models(lab: Lab, keys: Sequence[str]) -> ModelSet:
    """A remote model has answered a greeting by now, so its identity names the model behind an alias."""
    models = {key: _described(lab, key, _once_loaded(lab, key), lab.trained_on(key)) for key in keys}
    return ModelSet(models, partial(_ask_one_version, lab, models))


def _described(lab: Lab, key: str, facts: Facts, trained_on: frozenset[int]) -> RunModel:
    card = lab.describe(key)
    model = RunModel(key, card.name, card.family, card.remote, facts, trained_on, lane="")
    return replace(model, lane=key, host=urlsplit(card.origin).netloc) if model.remote else model


def _ask_one_version(lab: Lab, models: dict[str, RunModel], key: str, decisions: Sequence[Decision]) -> list[Result]:
    """Wait out a reload, ask again if one cut into the batch, and never mix the answers of two versions."""
    model = models[key]
    _check_unchanged(model, before := _once_loaded(lab, key))
    for _ in range(RELOADS):
        results = lab.ask(key, decisions)
        _check_unchanged(model, after := _once_loaded(lab, key))
        if after is before:
            return results
        before = after
    raise ModelError(f"{key} keeps changing during the run.", "Resume the run when it has settled.")


def _check_unchanged(model: RunModel, facts: Facts) -> None:
    if facts.identity == model.facts.identity:
        return
    remedy = "Resume the run to ask it everything afresh."
    if model.remote and facts.revision != model.facts.revision:
        raise ModelError(
            f"{model.key} changed during the run, from {model.facts.revision} to {facts.revision}.",
            f"{remedy} If its server picks a model for each call, give it `router = true` in models.toml.",
        )
    raise ModelError(f"{model.key} changed during the run.", remedy)


def _once_loaded(lab: Lab, key: str) -> Facts:
    for _ in range(RELOADS):
        lab.require([key])
        try:
            return lab.facts(key)
        except ModelError:  # another reload has just begun
            continue
    return lab.facts(key)
