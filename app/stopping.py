"""Cooperative stopping. Long work calls `check_stop()` between steps, and whoever started it decides when it ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import Stopped

_active: ContextVar[tuple["Stop", ...]] = ContextVar("stops", default=())


class Stop:
    """A cancel flag, with an optional time limit, for all work done inside `with stop.watching():`."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._started = time.monotonic()
        self.requested = False

    def request(self) -> None:
        self.requested = True

    @property
    def due(self) -> bool:
        return self.requested or (self._seconds is not None and time.monotonic() - self._started > self._seconds)

    def check(self) -> None:
        if self.due:
            raise Stopped("Cancelled." if self.requested else f"Stopped at the time limit of {self._seconds:g} s.")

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
