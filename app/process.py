"""Whether the lab may change settings of the whole process: in its own commands, but not in someone's service."""

import gc
import threading

YOUNG_OBJECTS = 20_000  # before a garbage collection. At the usual 700, imports and calls in flight are walked often
_allowed = threading.Event()


def tune_process() -> None:
    """Collect garbage less often, and let later loads size torch's threads, oneDNN's kernel cache and glibc's heap."""
    gc.set_threshold(YOUNG_OBJECTS)
    _allowed.set()


def may_tune_process() -> bool:
    return _allowed.is_set()
