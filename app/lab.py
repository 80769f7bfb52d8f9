"""Asking the models, and timing them. Every interface reaches a model through here."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from .backends.base import Backend
from .backends.pools import stopped_on_exit
from .backends.registry import ModelCard, ModelRegistry, Models
from .backends.remote.usage import counting
from .backends.scheduling import ServedTraffic
from .decisions import Decision, Json, Limits, Result, parse_decision, to_json
from .decisions.answers import answers_from
from .errors import ModelError, Stopped, explain
from .settings import Settings, load_settings
from .stopping import check_stop

__all__ = ["REMOTE_CALLS_AT_ONCE", "Lab", "ModelCard", "Models", "timed_results"]

T = TypeVar("T")
Emit = Callable[[str, int, Result], object]
"""Takes a model's key, a decision's index and the result. It may be called from any thread."""

REMOTE_CALLS_AT_ONCE = 8


class Lab(ModelRegistry):
    """Ask several decision models the same thing. Keyword arguments override settings: `Lab(engine="exact")`."""

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        super().__init__(settings or load_settings(**overrides))
        self.limits = Limits(options=self.settings.max_options)
        self._traffic = ServedTraffic()

    def decide(self, state: Json, questions: Json, models: Models = None) -> dict[str, Json]:
        """`{"results": {KEY: {"answers": ..., "ms": ...}}}`, as `POST /api/decide` gives. Models load as needed."""
        decision = parse_decision(to_json(state, "The state"), to_json(questions, "`questions`"), self.limits)
        self.load(models)
        return self.compare(self.select(models), decision)

    def ask(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        """One model on a batch. A failure comes back as a result; only `Stopped` is raised."""
        if not self._handle(key).source.remote:
            return self._ask_local(key, decisions)
        with stopped_on_exit():
            calls = [self._call_out(key, partial(self._ask_remote, key, [one])) for one in decisions]
            return [call.result()[0] for call in calls]

    def serve(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        """As `ask`, for served calls: on the caller's thread, never waiting for a study, a load or another model."""
        if self._handle(key).source.remote:
            return [self._ask_remote(key, [one])[0] for one in decisions]
        if self.settings.spaces_zero_gpu:
            return self._ask_local(key, decisions)
        return self._threads.run_here(partial(self._serve, key, decisions))

    def _serve(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        handle = self._handle(key)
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

        with stopped_on_exit():
            indexes = range(len(decisions))
            calls = [self._call_out(key, partial(call, key, index)) for index in indexes for key in remote]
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

    def _call_out(self, key: str, work: Callable[[], T]) -> Future[T]:
        return self._threads.submit(f"remote-{key}", REMOTE_CALLS_AT_ONCE, work)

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


def _or_stopped(ask: Callable[[str, list[Decision]], list[Result]], key: str, decision: Decision) -> Result:
    try:
        return ask(key, [decision])[0]
    except Stopped as stopped:
        return {"error": str(stopped)}
