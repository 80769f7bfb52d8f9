"""The lab's worker threads."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

from ..stopping import Stop

T = TypeVar("T")
_FORKED_THREADS = 8


class ThreadPools:
    """Pools by name. A forked process gets its own, because it has none of its parent's threads."""

    def __init__(self) -> None:
        self._pools: dict[tuple[int, str], ThreadPoolExecutor] = {}
        self._process = os.getpid()

    def run_here(self, work: Callable[[], T]) -> T:
        """On the caller's thread, but not in a forked process: torch hangs there if the parent used that thread."""
        if os.getpid() == self._process:
            return work()
        with stopped_on_exit():
            return self.submit("forked", _FORKED_THREADS, work).result()

    def submit(self, name: str, size: int, work: Callable[[], T]) -> Future[T]:
        """The work takes the caller's context along, and with it the caller's reasons to stop."""
        key = os.getpid(), name
        pool = self._pools.get(key) or self._pools.setdefault(key, ThreadPoolExecutor(size, name))
        return pool.submit(copy_context().run, work)


@contextmanager
def stopped_on_exit() -> Iterator[None]:
    """Work handed to other threads ends when its caller does, on Ctrl-C for one."""
    stop = Stop()
    try:
        with stop.watching():
            yield
    finally:
        stop.request()
