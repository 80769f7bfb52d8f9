"""The loaded models, the device lock and timing. Every interface reaches a model through here."""

import copy
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, Self, TypeVar

from .backends.base import Backend, Facts, Source
from .backends.handle import FAILED_FOR_VISITORS, ModelHandle
from .backends.loading.discovery import discover
from .backends.loading.pins import Pin
from .backends.loading.variants import has_int8, int8_sources
from .backends.remote.usage import counting
from .backends.scheduling import ServedTraffic
from .decisions import Decision, Json, Limits, Question, Result, parse_decision, to_json
from .decisions.answers import answers_from
from .decisions.keys import int8_key, parent_key
from .errors import InputError, ModelError, Stopped, explain, unknown
from .settings import Settings, load_settings, split_commas
from .stopping import Stop, check_stop

T = TypeVar("T")
Models = str | Iterable[str] | None
"""Model keys, as a list or with commas. None or empty means all local ones but int8, and those in LOAD_ORDER."""
Emit = Callable[[str, int, Result], object]
"""Takes a model's key, a decision's index and the result. It may be called from any thread."""

REMOTE_CALLS_AT_ONCE = 8


class _Models:
    """The handles by key, shared by a lab and its copy for visitors. The dict is replaced, never changed."""

    def __init__(self) -> None:
        self.handles: dict[str, ModelHandle] = {}
        self.pinned: dict[str, tuple[Pin, ModelHandle]] = {}  # policies' own, which no list of models shows
        self.discovering = threading.Lock()


class Lab:
    """Ask several decision models the same thing. Keyword arguments override settings: `Lab(engine="exact")`."""

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        self.settings = settings or load_settings(**overrides)
        self.limits = Limits(options=self.settings.max_options)
        self._models = _Models()
        self._for_visitors = False
        self._traffic = ServedTraffic()
        # One thread is the device lock, for studies and loads. They take turns, so their timings never compete.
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
        cards = {key: self._card(handle) for key, handle in self._handles.items()}
        folder = "" if self._for_visitors else str(self.settings.models_dir)
        env = {"models_dir": folder, "shared": self._for_visitors, "engine": self.settings.engine}
        return {"models": cards, "order": list(cards), "env": env}

    # What visitors may see

    def for_visitors(self) -> Self:
        """The same loaded models, less the private ones. Its cards and errors name no path."""
        lab = copy.copy(self)
        lab._for_visitors = True
        return lab

    def _shows(self, handle: ModelHandle) -> bool:
        if not self._hides_details(handle):
            return True
        # A trained model is named after its owner's file and knows its rows. A broken entry could be anything.
        source = handle.source
        return not (source.remote or source.family == "Unknown" or (source.folder and handle.trained is not False))

    def _hides_details(self, handle: ModelHandle) -> bool:
        return self._for_visitors and ("remote" if handle.source.remote else "models") not in self.settings.dlab_open

    # Which models there are

    @property
    def _handles(self) -> dict[str, ModelHandle]:
        return {key: handle for key, handle in self._models.handles.items() if self._shows(handle)}

    @property
    def order(self) -> list[str]:
        """A model in int8 joins it, after its parent, once it has been named."""
        return list(self._handles)

    @property
    def keys(self) -> list[str]:
        """Every key that may be named."""
        return list(dict.fromkeys([*self.order, *filter(None, map(self._int8_of, self._handles.values()))]))

    def _int8_of(self, handle: ModelHandle) -> str:
        """The key of the int8 that this caller may add to the lab, if any."""
        may_add = not self._for_visitors and not self.settings.spaces_zero_gpu
        return int8_key(handle.source.key) if may_add and has_int8(handle.source) else ""

    def _add_int8(self, key: str) -> None:
        with self._models.discovering:
            if key not in self._models.handles and (source := int8_sources(self.settings).get(key)):
                self._models.handles = _beside_parents(self._models.handles | {key: self._new_handle(source)})

    def _new_handle(self, source: Source) -> ModelHandle:
        return ModelHandle(source, self.on_device, not self.settings.spaces_zero_gpu)

    def refresh(self) -> list[str]:
        """Look for models again, and return the keys of the new ones. A model whose folder has gone is dropped."""
        with self._models.discovering:
            before, handles = self._models.handles, {}
            variants = int8_sources(self.settings) if any(old.source.parent for old in before.values()) else {}
            for source in (*discover(self.settings), *(variants[key] for key in before if key in variants)):
                handle = before.get(source.key) or self._new_handle(source)
                handle.offer(source)
                handles[source.key] = handle
            # A slip in models.toml must not take down the listed models that work.
            listed = {key: old for key, old in before.items() if old.status != "error" and not old.source.folder}
            self._models.handles = _beside_parents(handles | listed)
            for pin in self.pins:
                if pin.folder and not pin.folder.exists() and self._models.pinned[pin.key][1].status == "ready":
                    del self._models.pinned[pin.key]  # its policy has been deleted
            return [key for key in handles if key not in before]

    def load_changed(self) -> None:
        """In the background, load the new models that LOAD_ORDER allows, and again those whose folder has changed."""
        wanted = self.settings.load_order
        new = [key for key in self.refresh() if not wanted or key in wanted]
        if due := new + [key for key, handle in self._handles.items() if handle.outdated]:
            self.schedule(due).start()

    def select(self, models: Models = None) -> list[str]:
        """The named keys, each once. With none named, a remote or int8 model only if LOAD_ORDER names it."""
        return self._known(split_commas(models) or []) or [
            key
            for key, handle in self._handles.items()
            if not (handle.source.remote or handle.source.parent) or key in self.settings.load_order
        ]

    def _known(self, keys: Iterable[str], kind: str = "model") -> list[str]:
        keys = list(dict.fromkeys(keys))
        for key in keys:
            self._handle(key, kind)
        return keys

    def _handle(self, key: str, kind: str = "model") -> ModelHandle:
        if not (handle := self._find(key)):
            raise InputError(unknown(kind, key, self.keys if ":" in key else self.order), ("models",))
        return handle

    def _find(self, key: str) -> ModelHandle | None:
        if key not in self._models.handles and key != parent_key(key) and key in self.keys:
            self._add_int8(key)
        if handle := self._models.handles.get(key):
            return handle if self._shows(handle) else None
        pinned = self._models.pinned.get(key)
        return pinned[1] if pinned and not self._for_visitors else None

    def pin(self, pin: Pin) -> str:
        """Add a policy's own model, not yet loaded, and return its key. One that failed to load gets another try."""
        _, handle = self._models.pinned.get(pin.key, (None, None))
        if not handle or (handle.status == "error" and not handle.untried):
            handle = self._new_handle(pin.source(self.settings))
            self._models.pinned[pin.key] = pin, handle
        return pin.key

    @property
    def pins(self) -> list[Pin]:
        return [pin for pin, _ in list(self._models.pinned.values())]

    def is_remote(self, key: str) -> bool:
        return bool((handle := self._find(key)) and handle.source.remote)

    def card(self, key: str) -> dict[str, Json]:
        return self._card(self._handle(key))

    def _card(self, handle: ModelHandle) -> dict[str, Json]:
        card = handle.card_for_visitors() if self._hides_details(handle) else handle.card()
        return card | {"int8": key} if (key := self._int8_of(handle)) else card

    def _backend(self, handle: ModelHandle) -> Backend:
        if self._hides_details(handle) and handle.status == "error" and not handle.untried:
            raise ModelError(FAILED_FOR_VISITORS)
        if handle.source.parent and handle.untried and not self._for_visitors:  # it is loaded when it is first asked
            self.schedule([handle.source.key]).start()
        return handle.backend

    def facts(self, key: str) -> Facts:
        return self._backend(self._handle(key)).facts

    def ready_facts(self, key: str) -> Facts | None:
        """The facts of a model that can answer at once, else None."""
        return handle.ready_facts if (handle := self._find(key)) else None

    def trained_on(self, key: str) -> frozenset[int]:
        return self._backend(self._handle(key)).trained_on

    def questions(self, key: str) -> Mapping[str, Question]:
        """Those that the model was trained for, by name."""
        return self._backend(self._handle(key)).questions

    # Loading

    def load(self, models: Models = None) -> list[str]:
        """Load the named models, or those in LOAD_ORDER, or all local ones. Returns the keys that are ready."""
        handles = self._models.handles
        named = self.select(models) if models else [key for key in self.settings.load_order if key in handles]
        handles = {key: self._handle(key) for key in named} if models else handles
        usual = [key for key, handle in handles.items() if not handle.source.parent]
        for key in named if models or self.settings.load_order else usual:
            handle = handles[key]
            if handle.untried:
                handle.queue()
            handle.load()
            if key in named and self._shows(handle):
                handle.connect()
        chosen = named if models or self.settings.load_order else self.select()
        return [key for key in chosen if self._shows(handles[key]) and handles[key].status == "ready"]

    def require(self, models: Models = None) -> list[str]:
        """The models for a study, loaded: every one that is named, or else all of `load()` that will load."""
        ready = self.load(models)
        for key in self.select(models) if models else ():
            if key not in ready:
                card = self.card(key)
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

    def serve(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        """As `ask`, for served calls: on the caller's thread, never waiting for a study, a load or another model."""
        handle = self._handle(key)
        if handle.source.remote:
            return [self._ask_remote(key, [one])[0] for one in decisions]
        if self.settings.spaces_zero_gpu:
            return self._ask_local(key, decisions)
        with self._traffic.serving():
            if (facts := handle.ready_facts) and facts.thread_safe:
                return self._answer(key, decisions)
            return handle.lock.serve(partial(self._answer, key, decisions))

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
        handle = self._handle(key)
        if handle.status != "ready":  # it says so at once, without queueing for the device
            return self._answer(key, decisions)

        def answer(part: Sequence[Decision]) -> list[Result]:
            started = time.perf_counter()
            results = self._answer(key, part)
            if self._traffic.since(started):
                return [result | {"contended": True} if "ms" in result else result for result in results]
            return results

        def study() -> list[Result]:
            with self._traffic.studying():
                return handle.lock.study(answer, decisions)

        return self.on_device(study)

    def _ask_remote(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        """One decision. Its result says what it cost, also when it failed."""
        check_stop()
        self._handle(key).connect()
        with counting() as usage:
            [result] = self._answer(key, decisions)
        if "ms" in result:  # a wait for a rate limit is not the model's time
            result["ms"] = round(max(0, result["ms"] - 1000 * usage.waited_seconds), 3)
        return [result | {"calls": usage.calls, "tokens": usage.input_tokens, "output_tokens": usage.output_tokens}]

    def _answer(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        handle = self._handle(key)
        try:
            check_stop()
            return timed_results(self._backend(handle), decisions, handle.source.remote) if decisions else []
        except Stopped:
            raise
        except Exception as error:
            if len(decisions) == 1:
                remedy = error.remedy if isinstance(error, ModelError) and handle.source.remote else ""
                return [{"error": f"{explain(error)} {remedy}".strip()}]
        # One bad decision must not spoil the rest of its batch.
        return [self._answer(key, [one])[0] for one in decisions]


def timed_results(backend: Backend, decisions: Sequence[Decision], remote: bool) -> list[Result]:
    """The backend's answers to a batch, each with an equal share of its time."""
    started = time.perf_counter()
    batch = backend.predict(decisions)
    ms = round((time.perf_counter() - started) * 1000 / len(decisions), 3)
    facts = backend.facts
    about: Result = {"ms": ms, "network": remote, "engine": facts.engine, "precision": facts.precision}
    return [
        {"answers": answers, "tokens": sum(reading.tokens for reading in readings.values()), **about}
        for answers, readings in zip(answers_from(decisions, batch), batch, strict=True)
    ]


def _beside_parents(handles: dict[str, ModelHandle]) -> dict[str, ModelHandle]:
    places = {key: place for place, key in enumerate(handles)}
    return {key: handles[key] for key in sorted(handles, key=lambda key: places.get(parent_key(key), places[key]))}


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
