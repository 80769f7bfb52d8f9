"""What remote calls cost, counted for whoever made them, and how long that caller will wait for a rate limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Usage:
    calls: int = 0  # retries and failures included
    input_tokens: int = 0
    output_tokens: int = 0


_usage: ContextVar[Usage] = ContextVar("usage")
in_study: ContextVar[bool] = ContextVar("in_study", default=False)
"""A study waits out a rate limit for minutes. Somebody who asks one decision does not."""


@contextmanager
def counting() -> Iterator[Usage]:
    token = _usage.set(usage := Usage())
    try:
        yield usage
    finally:
        _usage.reset(token)


def current_usage() -> Usage:
    return _usage.get(None) or Usage()
