"""Served calls wait in a bounded queue for each model, and are answered in batches on that model's own threads."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context
from typing import NamedTuple

from ..backends.scheduling import fitting
from ..decisions import Decision, Result
from ..errors import Busy, explain
from ..lab import REMOTE_CALLS_AT_ONCE, Lab
from ..stopping import Stop

BATCH_SECONDS = 0.1
MAX_BATCH = 256
WAIT_SECONDS = 10.0  # once the oldest call has waited this long, new ones are refused
BYTES_A_CALL = 65_536  # a larger request counts as several calls, which bounds the queue's memory


class _Call(NamedTuple):
    decision: Decision
    result: asyncio.Future[Result]  # done early when its caller has gone or run out of time
    weight: int
    queued: float
    context: Context


class ModelQueue:
    """Nobody waits for a batch to fill: a batch is whatever came in while the one before it ran."""

    def __init__(self, lab: Lab, key: str, remote: bool, thread_safe: bool) -> None:
        self._lab, self._key = lab, key
        # A server takes one decision a call, and ZeroGPU charges each call to its own visitor.
        self._max_batch = 1 if remote or lab.settings.spaces_zero_gpu else MAX_BATCH
        self._batch_size = 1
        if thread_safe and self._max_batch > 1:
            from ..engine.threads import one_core_threads

            self._threads, self._idle_threads = one_core_threads(f"serve-{key}")
        else:
            self._idle_threads = REMOTE_CALLS_AT_ONCE if remote else 1
            self._threads = ThreadPoolExecutor(self._idle_threads, f"serve-{key}")
        self._calls: deque[_Call] = deque()
        self._weight = 0
        self._lock = threading.Lock()

    def ask(self, decision: Decision, size: int = 0) -> asyncio.Future[Result]:
        """Queue a decision whose request had `size` bytes. Ending the future withdraws it."""
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        call = _Call(decision, result, 1 + size // BYTES_A_CALL, time.monotonic(), copy_context())
        with self._lock:
            if self._weight >= self._lab.settings.max_queued_calls:
                raise Busy("Too many calls are waiting for this model (MAX_QUEUED_CALLS). Try again shortly.")
            if self._calls and call.queued - self._calls[0].queued > WAIT_SECONDS:
                raise Busy(f"Calls have waited over {WAIT_SECONDS:g} s for this model. Try again shortly.")
            self._calls.append(call)
            self._weight += call.weight
            if self._idle_threads:
                self._idle_threads -= 1
                result.get_loop().call_soon(self._threads.submit, self._drain)  # after the calls that came with it
        return result

    def _drain(self) -> None:
        while batch := self._next_batch():
            started = time.perf_counter()
            results = batch[0].context.run(self._answer, batch)
            fits = fitting(BATCH_SECONDS, len(batch), time.perf_counter() - started)
            self._batch_size = min(fits, self._max_batch)
            for loop in {call.result.get_loop() for call in batch}:
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(_deliver, loop, batch, results)

    def _next_batch(self) -> list[_Call]:
        """Empty when no call waits, and then this thread counts as idle again."""
        batch: list[_Call] = []
        with self._lock:
            while self._calls and len(batch) < self._batch_size:
                call = self._calls.popleft()
                self._weight -= call.weight
                if not call.result.done():
                    batch.append(call)
            self._idle_threads += not batch
        return batch

    def _answer(self, batch: Sequence[_Call]) -> list[Result]:
        try:
            with _StopWhenAbandoned(batch).watching():
                return self._lab.serve(self._key, [call.decision for call in batch])
        except Exception as error:  # stopped, or the model has just been removed
            return [{"error": explain(error)}] * len(batch)


class _StopWhenAbandoned(Stop):
    def __init__(self, batch: Sequence[_Call]) -> None:
        super().__init__()
        self._awaited = [call.result for call in batch]

    @property
    def due(self) -> bool:
        while self._awaited and self._awaited[-1].done():
            self._awaited.pop()
        self.requested = not self._awaited
        return self.requested


def _deliver(loop: asyncio.AbstractEventLoop, batch: Sequence[_Call], results: Sequence[Result]) -> None:
    for call, result in zip(batch, results, strict=True):
        if call.result.get_loop() is loop and not call.result.done():
            call.result.set_result(result)
