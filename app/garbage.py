"""Keeps the garbage collector out of work that makes millions of lasting objects."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .process import may_tune_process

_MANY_MODULES = 200


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def importing_libraries() -> Iterator[None]:
    """What torch and transformers make as they are imported lasts for good, so later collections may skip it too."""
    modules = len(sys.modules)
    with collector_paused():
        yield
        if may_tune_process() and len(sys.modules) > modules + _MANY_MODULES:
            gc.freeze()
