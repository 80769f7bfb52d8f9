"""Whether the lab may change settings of the whole process: in its own commands, but not in someone's service."""

import threading

_allowed = threading.Event()


def tune_process() -> None:
    """Let models that load from now on size torch's threads, oneDNN's kernel cache and glibc's heap."""
    _allowed.set()


def may_tune_process() -> bool:
    return _allowed.is_set()
