"""Calling a function in a process of its own, which leaves the lab responsive and gives all its memory back."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from ...errors import LabError, explain
from ...stopping import check_stop
from ..jobs import Progress

T = TypeVar("T")
REPORT_EVERY = 0.1  # seconds

# With one thread, a seed gives the same weights however many cores there are.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_ABOVE_PACKAGE = Path(__file__).parents[3]


def call_in_subprocess(work: Callable[[Progress], T], progress: Progress) -> T:
    """The process ends with this call. If the caller is killed, it ends at its next report, which nobody reads."""
    command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
    env = os.environ | _ONE_THREAD
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=_ABOVE_PACKAGE, env=env
    ) as child:
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                pickle.dump(work, child.stdin)
            result: T = _follow(child.stdout, progress)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise LabError("Training was ended from outside, perhaps for want of memory. Nothing was saved.") from None
        finally:
            child.kill()
    return result


def _follow(reports: IO[bytes], progress: Progress) -> Any:
    while True:
        kind, content = pickle.load(reports)
        check_stop()
        if kind == "result":
            return content
        if kind == "error":
            raise content
        progress(*content)


def _work_for_parent() -> None:
    reported = 0.0

    def send(kind: str, content: object) -> None:
        pickle.dump((kind, content), sys.stdout.buffer)
        sys.stdout.buffer.flush()

    def progress(step: str, done: float = 0, total: float = 0) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_EVERY:
            reported = time.monotonic()
            send("progress", (step, done, total))

    try:
        send("result", pickle.load(sys.stdin.buffer)(progress))
    except Exception as error:
        with suppress(OSError):
            send("error", error if isinstance(error, LabError) else LabError(f"Training failed. {explain(error)}"))


if __name__ == "__main__":
    _work_for_parent()
