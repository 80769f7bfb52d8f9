"""Keeps a head's arithmetic on one thread.

numpy, scipy and torch each have a pool of threads that spin while they wait. Used in turn they fight for the cores,
which made a decision and a fit up to three times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  # its library must be loaded before the pools are looked for
from threadpoolctl import ThreadpoolController

_counting, _limit, _users = threading.Lock(), ExitStack(), 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""
    global _users
    with _counting:
        if not _users:
            _limit.enter_context(_pools().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _counting:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
