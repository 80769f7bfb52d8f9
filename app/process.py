"""Settings of the whole process. The lab makes lasting changes in its own commands, but not in someone's service."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG_OBJECTS = 20_000  # before a garbage collection. At the usual 700, imports and calls in flight are walked often
_MANY_MODULES = 200  # an import that adds more is of a large library
_allowed = threading.Event()


def tune_process() -> None:
    """Collect garbage less often, and let later loads size torch's threads, oneDNN's kernel cache and glibc's heap."""
    gc.set_threshold(YOUNG_OBJECTS)
    _allowed.set()


def may_tune_process() -> bool:
    return _allowed.is_set()


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes millions of lasting objects, and next to no garbage."""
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
