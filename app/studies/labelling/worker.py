"""A job's slow work on a thread, so that the person who labels never waits for it."""

import logging
import threading

from ...errors import LabError, Stopped, explain
from ...stopping import Stop
from .job import LabellingJob
from .tasks import Task, next_task
from .view import JobView, job_view


class Worker:
    def __init__(self, job: LabellingJob) -> None:
        self.job = job
        self.error = ""  # no more is tried until it is cleared
        self._step = ""
        self._thread: threading.Thread | None = None
        self._stop = Stop()

    def view(self) -> JobView:
        """This also starts whatever work has become due."""
        with self.job.lock:
            if not (self._step or self.error) and (task := self._take()):
                self._thread = threading.Thread(target=self._run, args=(task,), name="labelling", daemon=True)
                self._thread.start()
            return job_view(self.job).model_copy(update={"working": self._step, "error": self.error})

    def wait(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(seconds)

    def close(self) -> None:
        self._stop.request()
        self.wait(10)

    def _take(self) -> Task | None:
        with self.job.lock:
            task = None if self._stop.due else next_task(self.job, self._report)
            self._step = task.step if task else ""
            return task

    def _report(self, step: str, done: float = 0, total: float = 0) -> None:
        self._step = f"Asking the models: {step}"

    def _run(self, task: Task | None) -> None:
        try:
            with self._stop.watching():
                while task:
                    task.run()
                    task = self._take()
        except Exception as error:
            if not isinstance(error, LabError):
                logging.getLogger(__name__).exception("A labelling job failed")
            said = f"{explain(error)} {getattr(error, 'remedy', '')}".strip()
            self.error, self._step = "" if isinstance(error, Stopped) else said, ""
