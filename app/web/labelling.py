"""Labelling over HTTP. Every change replies with the job as it then stands, the next row included."""

import io
import threading
from pathlib import PurePath
from typing import Annotated

from fastapi import Depends, Query, Response
from pydantic import BaseModel, Field

from ..datasets import TableFormat
from ..decisions import Json
from ..errors import Forbidden, NotReady
from ..stopping import Stop
from ..studies.labelling import results
from ..studies.labelling.clusters import MOST_ROWS, Cluster, find_clusters
from ..studies.labelling.forms import QuestionForm
from ..studies.labelling.job import LabellingJob
from ..studies.labelling.log import Item
from ..studies.labelling.state import PERSON, JobLine, Setup, check_job, jobs, read_for_labelling, start_on_file
from ..studies.labelling.view import JobView
from ..studies.labelling.worker import Worker
from ..studies.runs.compare import terms_of
from .context import Context, Ctx, Router
from .replies import download
from .runs import SHARED_SECONDS
from .stored import store_of
from .uploads import Reading, Uploads

MAX_OPEN = 6  # jobs whose rows and embeddings are in memory; the others open again when they are asked for

router = Router(prefix="/api/labelling")


class NewJob(Reading):
    encoder: str = Field("", max_length=1000)
    seed: int = Field(0, ge=0, lt=2**32)


class ItemRequest(BaseModel):
    row: int
    question: str

    @property
    def item(self) -> Item:
        return Item(self.row, self.question)


class LabelRequest(ItemRequest):
    key: str | None  # None is "none of these"


class QuestionsRequest(BaseModel):
    questions: list[QuestionForm]


class ProofRequest(BaseModel):
    models: list[str] = []
    max_error: float | None = None  # by default, the terms stay
    protect: list[str] = Field([], max_length=500)


class _Workers:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._open: dict[str, Worker] = {}
        self._lock = threading.Lock()
        ctx.owner.on_shutdown.callback(self._close_all)

    def _close_all(self) -> None:
        for job_id in list(self._open):
            self.close(job_id)

    def get(self, job_id: str) -> Worker:
        check_job(store := store_of(self._ctx), job_id)
        if store.is_erased(job_id):  # an open job still has the texts in memory
            self.close(job_id)
        with self._lock:
            worker = self._open.pop(job_id, None) or Worker(LabellingJob(self._ctx.lab, store, job_id))
            self._open[job_id] = worker
            oldest = list(self._open)[:-MAX_OPEN]
        for other in oldest:
            self.close(other)
        return worker

    def close(self, job_id: str) -> None:
        if worker := self._open.pop(job_id, None):
            worker.close()


def _worker(job_id: str, ctx: Ctx) -> Worker:
    return ctx.service(_Workers).get(job_id)


Open = Annotated[Worker, Depends(_worker)]


@router.post("", status_code=201)
def start(asked: NewJob, ctx: Ctx) -> JobView:
    if asked.encoder and ctx.visitor:
        raise Forbidden("Only the lab's owner can choose the encoder.")
    read = ctx.service(Uploads).read(asked.upload, asked.options(), read_for_labelling)
    setup = Setup(terms=terms_of(0.05, "top_prob", asked.seed), encoder=asked.encoder)
    return _worker(start_on_file(store_of(ctx), read, setup), ctx).view()


@router.get("")
def listed(ctx: Ctx) -> list[JobLine]:
    return jobs(store_of(ctx))


@router.get("/{job_id}")
def show(worker: Open) -> JobView:
    return worker.view()


@router.delete("/{job_id}")
def delete(job_id: str, ctx: Ctx) -> Json:
    check_job(store_of(ctx), job_id)
    ctx.service(_Workers).close(job_id)
    store_of(ctx).delete(job_id)
    return {"deleted": job_id}


@router.get("/{job_id}/clusters")
def clusters(worker: Open, count: Annotated[int, Query(ge=2, le=150)] = 12) -> list[Cluster]:
    """Empty while the rows are still being read."""
    job, rows = worker.job, worker.job.teachable[:MOST_ROWS]
    if (error := worker.view().error) and not job.teacher:
        raise NotReady(error)
    if not (rows and job.teacher) or job.teacher.unread(rows):
        return []
    read = job.teacher.distinct(rows)
    return find_clusters([job.pool.cases[row].decision.state for row in read], list(read.values()), count)


@router.get("/{job_id}/file")
def labelled_file(worker: Open, ctx: Ctx, format: TableFormat = "csv", answers: bool = True) -> Response:
    with Stop(SHARED_SECONDS if ctx.visitor else None).watching():
        results.write_labelled(worker.job, file := io.BytesIO(), format, answers=answers)
    return download(f"{PurePath(worker.job.state.name).stem}-labelled.{format}", file.getvalue())


@router.post("/{job_id}/label")
def label(asked: LabelRequest, worker: Open) -> JobView:
    worker.job.label(asked.item, asked.key, PERSON)
    return worker.view()


@router.post("/{job_id}/skip")
def skip(asked: ItemRequest, worker: Open) -> JobView:
    worker.job.skip(asked.item, PERSON)
    return worker.view()


@router.post("/{job_id}/undo")
def undo(asked: ItemRequest, worker: Open) -> JobView:
    worker.job.undo(asked.item, PERSON)
    return worker.view()


@router.post("/{job_id}/questions")
def set_questions(asked: QuestionsRequest, worker: Open) -> JobView:
    worker.job.set_questions(asked.questions)
    return retry(worker)


@router.post("/{job_id}/prove")
def prove(asked: ProofRequest, worker: Open) -> JobView:
    bound = asked.max_error
    worker.job.prove(asked.models, None if bound is None else terms_of(bound, "top_prob", 0, asked.protect))
    return retry(worker)


@router.post("/{job_id}/teach")
def teach(worker: Open) -> JobView:
    worker.job.teach()
    return retry(worker)


@router.post("/{job_id}/finish")
def finish(worker: Open) -> JobView:
    results.finish(worker.job)
    return worker.view()


@router.post("/{job_id}/retry")
def retry(worker: Open) -> JobView:
    worker.error = ""
    return worker.view()
