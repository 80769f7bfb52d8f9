"""Keeps a head's arithmetic on one thread.

numpy, scipy and torch each have a pool of threads that spin while they wait. Used in turn they fight for the cores,
which made a decision and a fit up to three times slower.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  # its library must be loaded before the pools are looked for
from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    with _pools().limit(limits=1):
        yield


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
