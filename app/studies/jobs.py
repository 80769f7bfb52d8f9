"""Background jobs, with progress, time left and cancel. A study takes a `Progress` and calls `check_stop()`."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Literal, NotRequired, Protocol

from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from ..decisions import Json
from ..errors import Busy, LabError, ModelError, NotFound, Stopped, explain
from ..stopping import Stop

MAX_RUNNING = 4
MAX_KEPT = 32


class Progress(Protocol):
    def __call__(self, step: str, done: float = 0, total: float = 0) -> None:
        """Say what is happening. `done` of `total` is about the whole job; a total of 0 means not known yet."""


def silent(step: str, done: float = 0, total: float = 0) -> None:
    """The progress of a caller that shows none."""


Work = Callable[[Progress], object]
Status = Literal["running", "done", "failed", "cancelled"]


class _Outcome(TypedDict):
    result: NotRequired[Json]  # of a job that is done
    error: NotRequired[str]  # of one that failed
    remedy: NotRequired[str]


class JobState(_Outcome):
    """A job as the API sends it."""

    id: str
    kind: str
    status: Status
    step: str
    done: float
    total: float
    seconds_left: float | None


class Job:
    """One piece of work on a thread of its own. Its result is JSON, a dataclass or a pydantic model."""

    def __init__(self, kind: str) -> None:
        self.id = secrets.token_urlsafe(16)  # a shared lab lists no jobs, so only its starter knows it
        self.kind = kind
        self.status: Status = "running"
        self.stop = Stop()
        self._step, self._done, self._total = "Starting", 0.0, 0.0
        self._first: tuple[float, float] | None = None
        self._outcome: _Outcome = {}

    def progress(self, step: str, done: float = 0, total: float = 0) -> None:
        if total and self._first is None:
            self._first = time.monotonic(), done
        self._step, self._done, self._total = step, done, total

    @property
    def seconds_left(self) -> float | None:
        """From the pace since the first report, so that resumed work does not count as speed."""
        if self._first is None or self._done <= self._first[1]:
            return None
        since, done_then = self._first
        return round((time.monotonic() - since) / (self._done - done_then) * (self._total - self._done), 1)

    def run(self, work: Work) -> None:
        try:
            with self.stop.watching():
                self._outcome = {"result": to_jsonable_python(work(self.progress))}
            self.status = "done"
        except Stopped:
            self.status = "cancelled"
        except Exception as error:
            if not isinstance(error, LabError):
                logging.getLogger(__name__).exception("A %s job failed", self.kind)
            self._outcome = {"error": explain(error), "remedy": error.remedy if isinstance(error, ModelError) else ""}
            self.status = "failed"

    def describe(self) -> JobState:
        return {
            "id": self.id,
            "kind": self.kind,
            "status": self.status,
            "step": self._step,
            "done": self._done,
            "total": self._total,
            "seconds_left": self.seconds_left,
            **self._outcome,
        }


class Jobs:
    """The server's background jobs. Only the latest finished ones are kept."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def running(self) -> list[Job]:
        return [job for job in list(self._jobs.values()) if job.status == "running"]

    def check_room(self) -> None:
        if len(self.running()) >= MAX_RUNNING:
            raise Busy(f"{MAX_RUNNING} jobs are running, which is the limit. Wait for one, or cancel it.")

    def start(self, kind: str, work: Work) -> Job:
        job = Job(kind)
        with self._lock:
            self.check_room()
            finished = [old for old in self._jobs.values() if old.status != "running"]
            for old in finished[:-MAX_KEPT]:
                del self._jobs[old.id]
            self._jobs[job.id] = job
        threading.Thread(target=job.run, args=(work,), name=kind, daemon=True).start()
        return job

    def get(self, job_id: str) -> Job:
        if job := self._jobs.get(job_id):
            return job
        raise NotFound("There is no such job. It may have ended long ago, or the lab was restarted.")
