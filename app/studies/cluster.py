"""A run's models on an existing Ray cluster: an actor holds one model, and batches go to whichever is free."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from ..backends.base import Facts
from ..backends.loading.pins import Pin
from ..decisions import Decision, Json, Result
from ..errors import InputError, LabError, ModelError, explain, quoted
from ..lab import Lab
from ..process import tune_process
from ..stopping import check_stop

try:
    import ray
except ImportError:
    raise LabError("--ray needs Ray. In DecisionLab's folder, run: pip install '.[ray]'") from None

T = TypeVar("T")
TRIES = 3  # for one batch, which may itself be what kills its actors
POLL_SECONDS = 0.05


class Loaded(NamedTuple):
    facts: Facts
    trained_on: frozenset[int]


class _Setup(NamedTuple):
    settings: dict[str, Json]
    pins: list[Pin]


class _Worker:
    """The actor: a lab of its own, on a node. Errors go back as values, so that their words arrive unchanged."""

    def __init__(self, setup: _Setup) -> None:
        tune_process()
        self._lab = Lab(**setup.settings)
        for pin in setup.pins:
            self._lab.pin(pin)

    def loadable(self, keys: list[str]) -> list[str]:
        return self._lab.load([key for key in keys if key in self._lab.keys])

    def load(self, key: str) -> Loaded | LabError:
        try:
            self._lab.require([key])
            return Loaded(self._lab.facts(key), self._lab.trained_on(key))
        except LabError as error:
            return ModelError(f"On the cluster: {error}", getattr(error, "remedy", ""))

    def ask(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        return self._lab.ask(key, decisions)


class Replicas:
    """The actors of one model. One that dies is replaced, and its batch goes to the next that is free."""

    def __init__(self, key: str, count: int, worker: Any, setup: _Setup) -> None:
        self._key, self.count, self._worker, self._setup = key, count, worker, setup
        self._free: dict[Any, Any] = {}  # actors, by the reference to their load
        self._taking = threading.Lock()
        self._first: Loaded | None = None
        for _ in range(count):
            self._add()

    def loaded(self) -> Loaded:
        """The model, once one actor has loaded it."""
        first = self._with_actor(lambda _: self._first)
        if first is None:
            remedy = "Check that DecisionLab is installed on every node, and that the model fits in memory."
            raise ModelError(f"The cluster's workers died while loading {self._key}.", remedy)
        return first

    def ask(self, decisions: Sequence[Decision]) -> list[Result]:
        results = self._with_actor(lambda actor: _value(actor.ask.remote(self._key, decisions)))
        return results or [{"error": "Every Ray worker that took this batch died."} for _ in decisions]

    def _with_actor(self, work: Callable[[Any], T]) -> T | None:
        """None when every actor that was tried has died."""
        for _ in range(TRIES + self.count - 1):
            loaded, actor = self._take()
            try:
                self._check(_value(loaded))
                done = work(actor)
            except ray.exceptions.RayError:
                ray.kill(actor)
                self._add()
            else:
                self._free[loaded] = actor
                return done
        return None

    def _add(self) -> None:
        actor = self._worker.remote(self._setup)
        self._free[actor.load.remote(self._key)] = actor

    def _take(self) -> tuple[Any, Any]:
        while True:
            check_stop()
            with self._taking:
                for loaded in ray.wait(list(self._free), timeout=0)[0]:
                    return loaded, self._free.pop(loaded)
            time.sleep(POLL_SECONDS)

    def _check(self, loaded: Loaded | LabError) -> None:
        if isinstance(loaded, LabError):
            raise loaded
        self._first = self._first or loaded
        if loaded.facts.identity != self._first.facts.identity:
            remedy = "Give every node the same checkpoint and version, and set ENGINE=exact if their processors differ."
            raise ModelError(f"{self._key} is not the same on every node.", remedy)


@contextmanager
def ray_replicas(lab: Lab, keys: list[str], required: bool, address: str) -> Iterator[dict[str, Replicas]]:
    """Every node gets an actor for each model. One that does not load there is left out, unless they are `required`."""
    setup = _setup_for_workers(lab)
    with _connected(address):
        if keys and not required:
            keys = _value(_workers(1)[1].remote(setup).loadable.remote(keys))
        count, worker = _workers(len(keys) or 1)
        yield {key: Replicas(key, count, worker, setup) for key in keys}


def _setup_for_workers(lab: Lab) -> _Setup:
    """This lab's settings, less its secrets. Workers run in another folder, so paths are made absolute."""
    settings = lab.settings.model_dump(exclude={"hf_token", "dlab_key", "dlab_policy_key", "alarm_webhook"})
    settings = {name: value.absolute() if isinstance(value, Path) else value for name, value in settings.items()}
    return _Setup(settings, [replace(pin, folder=pin.folder and pin.folder.absolute()) for pin in lab.pins])


def _workers(models: int) -> tuple[int, Any]:
    """How many nodes can work, and the actor class that takes one model's share of a node."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    nodes = [node for node in nodes if node.get("GPU")] or nodes
    if not nodes:
        raise LabError("The Ray cluster has no node with a CPU to give.")
    cpus, gpus = (min(node.get(kind, 0) for node in nodes) / models for kind in ("CPU", "GPU"))
    shares = {"num_cpus": _rounded_down(cpus), "num_gpus": _rounded_down(min(gpus, 1))}
    return len(nodes), ray.remote(scheduling_strategy="SPREAD", **shares)(_Worker)


def _rounded_down(share: float) -> float:
    """Ray takes a whole number, or a fraction of one."""
    return int(share) or int(share * 100) / 100


def _value(reference: Any) -> Any:
    while not ray.wait([reference], timeout=1)[0]:
        check_stop()
    return ray.get(reference)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    _check_reachable(address)
    ours = not ray.is_initialized()
    try:
        if ours:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise LabError(f"The Ray cluster at {quoted(address)} cannot be joined. {explain(error)}") from None
    try:
        yield
    except ray.exceptions.RayError as error:
        raise LabError(f"The Ray cluster failed. Is DecisionLab installed on every node? {explain(error)}") from None
    finally:
        if ours:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would try a dead address for minutes, and would start a new cluster for "local"."""
    if address == "auto":
        return
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError
        socket.create_connection((place.hostname, place.port), timeout=5).close()
    except ValueError:
        raise InputError(f"{quoted(address)} is no Ray address. Give HOST:PORT, ray://HOST:PORT or auto.") from None
    except OSError as error:
        raise LabError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
