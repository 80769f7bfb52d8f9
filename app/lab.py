"""The loaded models, the device lock and timing. Every interface reaches a model through here."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from .backends.base import Backend, Facts
from .backends.handle import ModelHandle
from .backends.loading.discovery import discover
from .backends.remote.usage import counting
from .decisions import Decision, Json, Limits, Reading, Result, parse_decision, to_json
from .decisions.answers import answers_from
from .errors import InputError, ModelError, Stopped, explain, unknown
from .settings import Settings, load_settings, split_commas
from .stopping import Stop, check_stop

T = TypeVar("T")
Models = str | Iterable[str] | None
"""Model keys, as a list or separated by commas. None or empty means all local ones, and those in LOAD_ORDER."""
Emit = Callable[[str, int, Result], object]
"""Takes a model's key, a decision's index and the result. It may be called from any thread."""

REMOTE_CALLS_AT_ONCE = 8


class Lab:
    """Ask several decision models the same thing. Keyword arguments override settings: `Lab(engine="exact")`."""

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        self.settings = settings or load_settings(**overrides)
        self.limits = Limits(options=self.settings.max_options)
        self._handles: dict[str, ModelHandle] = {}
        self._discovering = threading.Lock()
        # One thread is the device lock: first come, first served, and torch keeps a single thread pool.
        self._device = ThreadPoolExecutor(1, "device")
        self._callers: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(REMOTE_CALLS_AT_ONCE))
        self.refresh()
        self._known(self.settings.load_order, "model in LOAD_ORDER")

    def decide(self, state: Json, questions: Json, models: Models = None) -> dict[str, Json]:
        """`{"results": {KEY: {"answers": ..., "ms": ...}}}`, as `POST /api/decide` gives. Models load as needed."""
        decision = parse_decision(to_json(state, "The state"), to_json(questions, "`questions`"), self.limits)
        self.load(models)
        return self.compare(self.select(models), decision)

    def status(self) -> dict[str, Json]:
        """A card for every model, as `GET /api/status` gives."""
        handles = self._handles
        settings = self.settings
        env = {"models_dir": str(settings.models_dir), "shared": settings.shared, "engine": settings.engine}
        return {"models": {key: handle.card() for key, handle in handles.items()}, "order": list(handles), "env": env}

    # Which models there are

    @property
    def order(self) -> list[str]:
        return list(self._handles)

    def refresh(self) -> list[str]:
        """Look for models again, and return the keys of the new ones."""
        with self._discovering:
            before, handles = self._handles, {}
            for source in discover(self.settings):
                handle = before.get(source.key) or ModelHandle(
                    source, self.on_device, not self.settings.spaces_zero_gpu
                )
                handle.offer(source)
                handles[source.key] = handle
            self._handles = handles | {key: handle for key, handle in before.items() if handle.status != "error"}
            return [key for key in handles if key not in before]

    def select(self, models: Models = None) -> list[str]:
        """The named keys, each once. With none named, all but the remote models that LOAD_ORDER does not name."""
        return self._known(split_commas(models) or []) or [
            key for key, handle in self._handles.items() if not handle.source.remote or key in self.settings.load_order
        ]

    def _known(self, keys: Iterable[str], kind: str = "model") -> list[str]:
        keys = list(dict.fromkeys(keys))
        for key in keys:
            if key not in self._handles:
                raise InputError(unknown(kind, key, self._handles), ("models",))
        return keys

    def _handle(self, key: str) -> ModelHandle:
        self._known([key])
        return self._handles[key]

    def facts(self, key: str) -> Facts:
        return self._handle(key).backend.facts

    def trained_on(self, key: str) -> frozenset[int]:
        return self._handle(key).backend.trained_on

    # Loading

    def load(self, models: Models = None) -> list[str]:
        """Load the named models, or those in LOAD_ORDER, or all local ones. Returns the keys that are ready."""
        named = models or self.settings.load_order
        keys = self.select(named)
        for key in keys if named else self.order:
            handle = self._handle(key)
            if handle.untried:
                handle.queue()
            handle.load()
            if key in keys:
                handle.connect()
        return [key for key in keys if self._handle(key).status == "ready"]

    def require(self, models: Models = None) -> list[str]:
        """The models for a study, loaded: every one that is named, or else all of `load()` that will load."""
        ready = self.load(models)
        for key in self.select(models) if models else ():
            if key not in ready:
                card = self._handle(key).card()
                raise ModelError(f"{key} did not load. {card.get('error', '')}", card.get("remedy", ""))
        if not ready:
            raise ModelError("No model loaded.", "`decisionlab models` shows why.")
        return ready

    def schedule(self, keys: Iterable[str]) -> threading.Thread:
        """Mark these models as loading. Once started, the thread loads them, or loads them again, one by one.

        A remote model is contacted only if LOAD_ORDER names it or it is loaded again.
        """
        handles = [self._handle(key) for key in keys]
        for handle in handles:
            handle.queue(connect=handle.source.key in self.settings.load_order or not handle.untried)
        return threading.Thread(target=lambda: list(map(ModelHandle.load, handles)), name="loader", daemon=True)

    # Answering

    def on_device(self, work: Callable[[], T]) -> T:
        """Do work under the device lock."""
        with _stopped_on_exit():
            return _submit(self._device, work).result()

    def ask(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        """One model on a batch. A failure comes back as a result; only `Stopped` is raised."""
        if not self._handle(key).source.remote:
            return self._ask_local(key, decisions)
        with _stopped_on_exit():
            calls = [_submit(self._callers[key], partial(self._ask_remote, key, [one])) for one in decisions]
            return [call.result()[0] for call in calls]

    def compare(self, keys: Sequence[str], decision: Decision) -> dict[str, Json]:
        results: dict[str, Result] = dict.fromkeys(keys, Result())
        self.answer_each(keys, [decision], lambda key, _, result: results.update({key: result}))
        return {"results": results}

    def answer_each(self, keys: Sequence[str], decisions: Sequence[Decision], emit: Emit) -> None:
        """Every model on every decision, each timed alone and emitted as soon as it is ready."""
        remote = [key for key in keys if self._handle(key).source.remote]

        def call(key: str, index: int) -> None:
            emit(key, index, _or_stopped(self._ask_remote, key, decisions[index]))

        with _stopped_on_exit():
            indexes = range(len(decisions))
            calls = [_submit(self._callers[key], partial(call, key, index)) for index in indexes for key in remote]
            for answered in self._each_local([key for key in keys if key not in remote], decisions):
                emit(*answered)
            for pending in calls:
                pending.result()

    def _each_local(self, keys: Sequence[str], decisions: Sequence[Decision]) -> Iterator[tuple[str, int, Result]]:
        for index, decision in enumerate(decisions):
            for key in keys:
                yield key, index, _or_stopped(self._ask_local, key, decision)

    def _ask_local(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        work = partial(self._answer, key, decisions)
        # A model that is not ready says so at once, without queueing for the device.
        return self.on_device(work) if self._handle(key).status == "ready" else work()

    def _ask_remote(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        """One decision. Its result says what it cost, also when it failed."""
        check_stop()
        self._handle(key).connect()
        with counting() as usage:
            [result] = self._answer(key, decisions)
        return [result | {"calls": usage.calls, "tokens": usage.input_tokens, "output_tokens": usage.output_tokens}]

    def _answer(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        handle = self._handle(key)
        try:
            check_stop()
            return _timed(handle.backend, decisions, handle.source.remote) if decisions else []
        except Stopped:
            raise
        except Exception as error:
            if len(decisions) == 1:
                remedy = error.remedy if isinstance(error, ModelError) and handle.source.remote else ""
                return [{"error": f"{explain(error)} {remedy}".strip()}]
        # One bad decision must not spoil the rest of its batch.
        return [self._answer(key, [one])[0] for one in decisions]


def _timed(backend: Backend, decisions: Sequence[Decision], remote: bool) -> list[Result]:
    started = time.perf_counter()
    batch = backend.predict(decisions)
    ms = round((time.perf_counter() - started) * 1000 / len(decisions), 3)
    facts = backend.facts
    about: Result = {"ms": ms, "network": remote, "engine": facts.engine, "precision": facts.precision}
    return [_result(decision, readings) | about for decision, readings in zip(decisions, batch, strict=True)]


def _result(decision: Decision, readings: dict[str, Reading]) -> Result:
    return {"answers": answers_from(decision, readings), "tokens": sum(reading.tokens for reading in readings.values())}


def _or_stopped(ask: Callable[[str, list[Decision]], list[Result]], key: str, decision: Decision) -> Result:
    try:
        return ask(key, [decision])[0]
    except Stopped as stopped:
        return {"error": str(stopped)}


def _submit(pool: ThreadPoolExecutor, work: Callable[[], T]) -> Future[T]:
    """The work takes the caller's context along, and with it the caller's reasons to stop."""
    return pool.submit(copy_context().run, work)


@contextmanager
def _stopped_on_exit() -> Iterator[None]:
    """Work handed to other threads ends when its caller does, on Ctrl-C for one."""
    stop = Stop()
    try:
        with stop.watching():
            yield
    finally:
        stop.request()
