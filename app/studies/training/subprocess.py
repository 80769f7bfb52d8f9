"""Calling a function in a process of its own, which leaves the lab responsive and gives all its memory back.

multiprocessing does not suit a library: its child imports the caller's script again, and so would train again.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import IO, Any, TypeVar

from ...errors import LabError, explain
from ...process import tune_process
from ...stopping import check_stop
from ..jobs import Progress

T = TypeVar("T")
REPORT_EVERY = 0.1  # seconds

# With one thread for numpy, a seed gives the same weights however many cores there are.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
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
    """Reports come at a steady pace whatever the work is doing, because the parent looks for a stop at each."""
    tune_process()
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not reach the parent
    latest: list[tuple[str, float, float]] = [("Starting", 0, 0)]
    outcome: Future[tuple[str, object]] = Future()

    def progress(step: str, done: float = 0, total: float = 0) -> None:
        latest[0] = step, done, total

    def work() -> None:
        try:
            outcome.set_result(("result", pickle.load(sys.stdin.buffer)(progress)))
        except Exception as error:
            failure = error if isinstance(error, LabError) else LabError(f"Training failed. {explain(error)}")
            outcome.set_result(("error", failure))

    threading.Thread(target=work, daemon=True).start()
    try:
        while not wait([outcome], REPORT_EVERY).done:
            pickle.dump(("progress", latest[0]), reports)
            reports.flush()
        pickle.dump(outcome.result(), reports)
        reports.flush()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _work_for_parent()
