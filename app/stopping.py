"""Cooperative stopping. Long work calls `check_stop()` between steps, and whoever started it decides when it ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import Stopped

_active: ContextVar[tuple["Stop", ...]] = ContextVar("stops", default=())


class Stop:
    """A switch, with an optional time limit, for all work done inside `with stop.watching():`."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._started = time.monotonic()
        self.requested = False

    def request(self) -> None:
        self.requested = True

    def check(self) -> None:
        if self.requested:
            raise Stopped("Cancelled.")
        if self._seconds is not None and time.monotonic() - self._started > self._seconds:
            raise Stopped(f"Stopped at the time limit of {self._seconds:g} s.")

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _active.set((*_active.get(), self))
        try:
            yield
        finally:
            _active.reset(token)


def check_stop() -> None:
    """Raise `Stopped` if the work in progress should end."""
    for stop in _active.get():
        stop.check()
