"""The lab's own routes: status, demos, decisions and jobs."""

from functools import partial

from fastapi import Request
from fastapi.responses import JSONResponse

from ..datasets import load_demos, load_groups
from ..decisions import Json, parse_decision
from ..errors import Forbidden, NotFound, unknown
from ..studies.jobs import JobState
from ..version import VERSION
from . import stream
from .context import Ctx, Router, leaving

router = Router(prefix="/api", tags=["Lab"])
router.include_router(stream.router)


class NewDecision(stream.Asked):
    state: Json = None
    questions: Json = None


@router.get("/status")
def status(ctx: Ctx) -> Json:
    """A card for every model, and what this caller may do."""
    settings = ctx.settings
    if not settings.spaces_zero_gpu:
        ctx.owner.lab.load_changed()
    status = ctx.lab.status()
    sizes = {"body_bytes": settings.max_body_bytes, "upload_bytes": settings.max_upload_bytes}
    access = {"shared": ctx.visitor, "keyed": settings.dlab_key is not None, "opened": settings.dlab_open}
    status["env"] |= {"version": VERSION, "limits": vars(ctx.lab.limits) | sizes, **access}
    return status


@router.post("/reload/{key}")
def reload(key: str, ctx: Ctx) -> Json:
    ctx.lab.refresh()
    if key not in ctx.lab.keys:
        raise NotFound(unknown("model", key, ctx.lab.order))
    if ctx.visitor and ((card := ctx.lab.describe(key)).status == "ready" or card.skipped):
        raise Forbidden("Only the lab's owner can reload a working model, or load one that is left out (LOAD_ORDER).")
    if ctx.settings.spaces_zero_gpu:
        raise Forbidden("On ZeroGPU, models load only at start. Restart the Space to try again.")
    ctx.lab.schedule([key]).start()
    return ctx.lab.status()["models"][key]


@router.get("/demos")
def demos(group: str | None = None) -> Json:
    return JSONResponse([demo.wire() for demo in load_demos(group)])


@router.get("/groups")
def groups() -> Json:
    return load_groups()


@router.post("/decide")
async def decide(asked: NewDecision, request: Request, ctx: Ctx) -> Json:
    """Every named model's answers to one decision."""
    decision = parse_decision(asked.state, asked.questions, ctx.lab.limits)
    keys = ctx.lab.select(asked.models)
    return JSONResponse(await ctx.with_models(leaving(request), partial(ctx.lab.compare, keys, decision)))


@router.get("/jobs")
def jobs(ctx: Ctx) -> list[JobState]:
    """The running jobs. Visitors' jobs are never listed, so that only whoever started one knows its id."""
    return [] if ctx.visitor else [job.describe() for job in ctx.jobs.running()]


@router.get("/jobs/{job_id}")
def job(job_id: str, ctx: Ctx) -> JobState:
    return ctx.jobs.get(job_id).describe()


@router.post("/jobs/{job_id}/cancel")
def cancel(job_id: str, ctx: Ctx) -> JobState:
    ctx.jobs.get(job_id).stop.request()
    return job(job_id, ctx)
