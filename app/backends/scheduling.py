"""Whose turn it is on this machine's processors: served calls go before studies."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

QUIET_SECONDS = 0.002  # with no served call for this long, a study goes on
SLICE_SECONDS = 0.015  # the longest that a study keeps a model that is being served
SERVED_LATELY_SECONDS = 60
STUDY_NICENESS = 10


class ServedTraffic:
    """The served batches of all local models. They never wait for the device lock, so studies make way for them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._ended = float("-inf")
        self._last_study_seconds = 0.0

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self._lock:
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                self._ended = time.perf_counter()

    def since(self, moment: float) -> bool:
        """Whether a served batch ran at any time after that `perf_counter` reading."""
        return self._running > 0 or self._ended > moment

    @contextmanager
    def studying(self) -> Iterator[None]:
        """Wait for a pause in served calls, but no longer than the last study batch took, so that no study starves."""
        if self._ended > float("-inf"):
            lower_priority()
        deadline = time.perf_counter() + self._last_study_seconds
        while (now := time.perf_counter()) < deadline and self.since(now - QUIET_SECONDS):
            time.sleep(QUIET_SECONDS)
        try:
            yield
        finally:
            self._last_study_seconds = time.perf_counter() - now


class ModelLock:
    """One batch at a time on a model. Served calls and a study take turns, and the study's turns are short."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next = threading.Lock()  # held while waiting, so that whoever has just had a turn cannot take the next
        self._served = float("-inf")

    def serve(self, work: Callable[[], T]) -> T:
        self._served = time.monotonic()
        return self.run(work)

    def study(self, work: Callable[[Sequence[T]], list[R]], items: Sequence[T]) -> list[R]:
        if time.monotonic() - self._served > SERVED_LATELY_SECONDS:
            return self.run(lambda: work(items))
        done: list[R] = []
        size = 1
        while part := items[len(done) : len(done) + size]:
            with self._turn():
                started = time.perf_counter()
                done += work(part)
                size = fitting(SLICE_SECONDS, len(part), time.perf_counter() - started)
        return done

    def run(self, work: Callable[[], T]) -> T:
        with self._turn():
            return work()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._next:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()


def lower_priority() -> None:
    """Let served calls take this thread's core at once. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        with suppress(OSError):  # it is lower already
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), STUDY_NICENESS)


def fitting(seconds: float, size: int, took: float) -> int:
    """The size of a batch that takes about `seconds`, given that one of `size` has just taken `took`."""
    return max(1, int(size * seconds / max(took, 1e-6)))
