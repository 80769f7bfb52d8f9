"""Runs over HTTP: start one, follow it, read its report and the cases behind it, probe it and export it."""

import threading
from functools import partial
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..datasets import Dataset
from ..decisions import Json, Measure
from ..decisions.shapes import parse_as
from ..errors import Forbidden
from ..lab import Models
from ..stopping import Stop
from ..store import in_progress
from ..studies.jobs import Job, JobState, Progress, Work
from ..studies.model_set import HostCalls, local_models
from ..studies.policies import deleting
from ..studies.runs import browse, compare, differences, entrants, export, probes
from ..studies.runs.report import Probed, Report, RunSummary, report, summary
from ..studies.runs.resume import resume
from ..studies.runs.stored import comparison
from . import uploads
from .context import Body, Context, Ctx, Router, leaving
from .stored import ReadStore, store_of
from .stream import Asked, Item, case_of

SHARED_SECONDS = 1800  # then a visitor's run stops, and frees its job for others
MaxError = Annotated[float | None, Query(gt=0, lt=1)]

router = Router(prefix="/api")
router.include_router(uploads.router)


class NewRun(uploads.Reading, Asked):
    name: str = ""
    limit: int | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**32)
    max_error: float = 0.05
    measure: Measure = "top_prob"
    protect: str | list[str] = Field([], max_length=500)
    fresh: bool = False
    train: bool = False

    def run_options(self) -> compare.RunOptions:
        terms = compare.terms_of(self.max_error, self.measure, self.seed, self.protect)
        return compare.RunOptions(terms, self.name, self.limit, self.fresh)


class ProbeRequest(BaseModel):
    limit: int = Field(probes.USUAL_SAMPLE, gt=0, le=1000)


class RunJob(JobState):
    run_id: str


class StartedRun(RunJob):
    calls: str  # which hosts get how many calls, or empty


class PlannedCalls(BaseModel):
    sentence: str
    hosts: list[HostCalls]


class _RunJobs:
    """Each run's latest job, so that a page that is reloaded finds it again."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._latest: WeakValueDictionary[str, Job] = WeakValueDictionary()  # for as long as `ctx.jobs` keeps it
        self._starting = threading.Lock()

    def start(self, run_id: str, kind: str, work: Work) -> RunJob:
        def limited(progress: Progress) -> object:
            with Stop(SHARED_SECONDS if self._ctx.visitor else None).watching():
                return work(progress)

        with self._starting:
            job = self._latest.get(run_id)
            if store_of(self._ctx).get(run_id).status == "running" or (job and job.status == "running"):
                raise in_progress(run_id)
            job = self._latest[run_id] = self._ctx.jobs.start(kind, limited)
        return {**job.describe(), "run_id": run_id}

    def describe(self, run_id: str) -> JobState | None:
        job = self._latest.get(run_id)
        return job.describe() if job else None


@router.post("/runs", status_code=202)
def start_run(asked: NewRun, ctx: Ctx) -> StartedRun | JobState:
    """With `train`, the reply is a training job. Its result is the reply that comes at once without."""
    options = asked.run_options()
    ctx.lab.select(asked.models)
    if asked.train and ctx.visitor:
        raise Forbidden("Only the lab's owner can train a model.")
    data = _read(asked, ctx)
    compare.check_terms(data, options.terms)
    ctx.jobs.check_room()

    def begin(models: Models, data: Dataset) -> StartedRun:
        model_set, store = local_models(ctx.lab, ctx.lab.require(models)), store_of(ctx)
        run_id = compare.begin(model_set, store, data, options).id
        calls = compare.calls_left(model_set, store, run_id).sentence
        return {**resume_run(run_id, ctx), "calls": calls}

    def train_first(progress: Progress) -> StartedRun:
        return begin(*entrants.with_trained_model(ctx.lab, asked.models, data, options.terms, progress))

    return ctx.jobs.start("train", train_first).describe() if asked.train else begin(asked.models, data)


@router.post("/runs/plan")
def plan_run(asked: NewRun, ctx: Ctx) -> PlannedCalls:
    """What the same body would send to other machines as a run. None of its rows is sent."""
    keys = [] if asked.train and not asked.models else ctx.lab.require(asked.models)
    plan = compare.planned_calls(local_models(ctx.lab, keys), _read(asked, ctx), asked.run_options())
    return PlannedCalls(sentence=plan.sentence, hosts=list(plan.hosts))


def _read(asked: NewRun, ctx: Context) -> Dataset:
    read = partial(uploads.read_upload, ctx, asked.upload)
    return entrants.read_for_run(ctx.lab, asked.models, read, asked.options(), asked.train)


@router.get("/runs")
def history(store: ReadStore) -> list[RunSummary]:
    return [summary(store, run) for run in store.list()]


@router.get("/runs/{run_id}", responses={200: {"model": Report}})
def run_report(run_id: str, ctx: Ctx, store: ReadStore, max_error: MaxError = None) -> JSONResponse:
    job = ctx.service(_RunJobs).describe(run_id)  # read first: a job that has ended has stored all it will
    return JSONResponse(report(store, run_id, max_error) | {"job": job})


@router.get("/runs/{run_id}/compare/{other}")
def compare_runs(
    run_id: str, other: str, store: ReadStore, model_a: str = "", model_b: str = ""
) -> differences.RunDifference:
    return differences.difference(store, run_id, other, model_a, model_b)


@router.post("/runs/{run_id}/resume", status_code=202)
def resume_run(run_id: str, ctx: Ctx) -> RunJob:
    def work(progress: Progress) -> Json:
        resume(ctx.lab, store_of(ctx), run_id, progress)
        return {"run_id": run_id}

    return ctx.service(_RunJobs).start(run_id, "run", work)


@router.delete("/runs/{run_id}")
def delete_run(run_id: str, ctx: Ctx, force: bool = False) -> Json:
    """Refused, with their names, while policies rest on it."""
    deleting.delete_run(ctx.settings, store_of(ctx), run_id, force or ctx.visitor)
    return {"deleted": run_id}


@router.get("/runs/{run_id}/cases")
def cases(run_id: str, store: ReadStore, wanted: Annotated[browse.Wanted, Query()]) -> browse.CasePage:
    return browse.page(store, run_id, wanted)


@router.get("/runs/{run_id}/cases/{number}")
def case(run_id: str, number: int, store: ReadStore, max_error: MaxError = None) -> browse.OpenedCase:
    return browse.case(store, run_id, number, max_error)


@router.get("/runs/{run_id}/export")
def export_run(
    run_id: str, store: ReadStore, format: export.Format = "html", max_error: MaxError = None
) -> StreamingResponse:
    pieces = export.export(store, run_id, format, max_error)
    saved_as = {"Content-Disposition": f'attachment; filename="{export.file_name(run_id, format)}"'}
    return StreamingResponse(pieces, media_type=export.MEDIA_TYPES[format], headers=saved_as)


@router.post("/runs/{run_id}/probes", status_code=202)
def probe_run(run_id: str, asked: ProbeRequest, ctx: Ctx) -> RunJob:
    comparison(store_of(ctx), run_id)
    work = partial(probes.probe_run, ctx.lab, store_of(ctx), run_id, asked.limit)
    return ctx.service(_RunJobs).start(run_id, "probes", work)


@router.post("/probes")
async def probe_decision(request: Request, body: Body, ctx: Ctx) -> Probed:
    keys, item = ctx.lab.select(parse_as(Asked, body).models), parse_as(Item, body)
    decision = (await run_in_threadpool(case_of, ctx, item)).decision
    work = partial(probes.probe_decision, ctx.lab, keys, decision)
    return await ctx.with_models(leaving(request), work, rounds=probes.ROUNDS)
