"""Runs over HTTP: start one, follow it, read its report and the cases behind it, probe it and export it."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..decisions import Json, Measure
from ..decisions.shapes import parse_as
from ..stopping import Stop
from ..store import in_progress
from ..studies.jobs import Job, Progress
from ..studies.model_set import local_models
from ..studies.runs import browse, compare, export, probes
from ..studies.runs.report import comparison, report, summary
from ..studies.runs.resume import resume
from . import uploads
from .context import Body, Context, Ctx, leaving
from .stored import store_of
from .stream import Asked, Item, case_of

SHARED_SECONDS = 1800  # then a visitor's run stops, and frees its job for others
MaxError = Annotated[float | None, Query(gt=0, lt=1)]

router = APIRouter(prefix="/api")
router.include_router(uploads.router)


class NewRun(Asked):
    limit: int | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**32)
    max_error: float = 0.05
    measure: Measure = "top_prob"


class Sample(BaseModel):
    limit: int = Field(probes.USUAL_SAMPLE, gt=0, le=1000)


class _RunJobs:
    """Each run's latest job, so that a page that is reloaded finds it again."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._latest: WeakValueDictionary[str, Job] = WeakValueDictionary()  # for as long as `ctx.jobs` keeps it
        self._starting = threading.Lock()

    def start(self, run_id: str, kind: str, work: Callable[[Progress], Json]) -> Json:
        def limited(progress: Progress) -> Json:
            with Stop(SHARED_SECONDS if self._ctx.settings.shared else None).watching():
                return work(progress)

        with self._starting:
            job = self._latest.get(run_id)
            if store_of(self._ctx).get(run_id).status == "running" or (job and job.status == "running"):
                raise in_progress(run_id)
            job = self._latest[run_id] = self._ctx.jobs.start(kind, limited)
        return job.describe() | {"run_id": run_id}

    def describe(self, run_id: str) -> Json:
        job = self._latest.get(run_id)
        return job and job.describe()


@router.post("/runs", status_code=202)
def start_run(body: Body, ctx: Ctx) -> Json:
    asked = parse_as(NewRun, body)
    terms = compare.terms_of(asked.max_error, asked.measure, asked.seed)
    ctx.lab.select(asked.models)
    data = uploads.dataset_of(ctx, body)
    ctx.jobs.check_room()
    model_set = local_models(ctx.lab, ctx.lab.require(asked.models))
    return resume_run(compare.begin(model_set, store_of(ctx), data, terms, asked.limit).id, ctx)


@router.get("/runs")
def history(ctx: Ctx) -> Json:
    store = store_of(ctx)
    return JSONResponse([summary(store, run) for run in store.list()])


@router.get("/runs/{run_id}")
def run_report(run_id: str, ctx: Ctx, max_error: MaxError = None) -> Json:
    job = ctx.service(_RunJobs).describe(run_id)  # read first: a job that has ended has stored all it will
    return JSONResponse(report(store_of(ctx), run_id, max_error) | {"job": job})


@router.post("/runs/{run_id}/resume", status_code=202)
def resume_run(run_id: str, ctx: Ctx) -> Json:
    def work(progress: Progress) -> Json:
        resume(ctx.lab, store_of(ctx), run_id, progress)
        return {"run_id": run_id}

    return ctx.service(_RunJobs).start(run_id, "run", work)


@router.delete("/runs/{run_id}")
def delete_run(run_id: str, ctx: Ctx) -> Json:
    store_of(ctx).delete(run_id)
    return {"deleted": run_id}


@router.get("/runs/{run_id}/cases")
def cases(run_id: str, ctx: Ctx, wanted: Annotated[browse.Wanted, Query()]) -> Json:
    return JSONResponse(browse.page(store_of(ctx), run_id, wanted))


@router.get("/runs/{run_id}/cases/{number}")
def case(run_id: str, number: int, ctx: Ctx) -> Json:
    return JSONResponse(browse.case(store_of(ctx), run_id, number))


@router.get("/runs/{run_id}/export")
def export_run(run_id: str, ctx: Ctx, format: export.Format = "html", max_error: MaxError = None) -> StreamingResponse:
    pieces = export.export(store_of(ctx), run_id, format, max_error)
    saved_as = {"Content-Disposition": f'attachment; filename="{export.file_name(run_id, format)}"'}
    return StreamingResponse(pieces, media_type=export.MEDIA_TYPES[format], headers=saved_as)


@router.post("/runs/{run_id}/probes", status_code=202)
def probe_run(run_id: str, body: Body, ctx: Ctx) -> Json:
    comparison(store_of(ctx), run_id)
    limit = parse_as(Sample, body).limit
    work = partial(probes.probe_run, ctx.lab, store_of(ctx), run_id, limit)
    return ctx.service(_RunJobs).start(run_id, "probes", work)


@router.post("/probes")
async def probe_decision(request: Request, body: Body, ctx: Ctx) -> Json:
    keys, item = ctx.lab.select(parse_as(Asked, body).models), parse_as(Item, body)
    decision = (await run_in_threadpool(case_of, ctx, item)).decision
    work = partial(probes.probe_decision, ctx.lab, keys, decision)
    return JSONResponse(await ctx.with_models(leaving(request), work, rounds=probes.ROUNDS))
