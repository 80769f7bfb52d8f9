"""What the caller of a remote model wants to know: what its calls cost, and when they wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

OnWait = Callable[[str], object]
"""Takes a sentence about a wait, several times a second while it lasts, from any thread."""


@dataclass
class Usage:
    calls: int = 0  # retries and failures included
    input_tokens: int = 0
    output_tokens: int = 0
    waited_seconds: float = 0  # between tries


_usage: ContextVar[Usage] = ContextVar("usage")
_on_wait: ContextVar[OnWait | None] = ContextVar("on_wait", default=None)


@contextmanager
def counting() -> Iterator[Usage]:
    token = _usage.set(usage := Usage())
    try:
        yield usage
    finally:
        _usage.reset(token)


def current_usage() -> Usage:
    return _usage.get(None) or Usage()


@contextmanager
def waiting_out_limits(on_wait: OnWait) -> Iterator[None]:
    """For studies: calls made inside wait for a rate limit for minutes, where a single decision would fail."""
    token = _on_wait.set(on_wait)
    try:
        yield
    finally:
        _on_wait.reset(token)


def wait_listener() -> OnWait | None:
    return _on_wait.get()
