"""The lab's own routes: status, demos, decisions and jobs."""

from functools import partial

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from ..datasets import load_demos, load_groups
from ..decisions import Json, parse_decision
from ..decisions.shapes import parse_as
from ..errors import Forbidden, NotFound, unknown
from ..version import VERSION
from . import stream
from .context import Body, Ctx, leaving

router = APIRouter(prefix="/api")
router.include_router(stream.router)


@router.get("/health")
async def health() -> Json:
    return {"ok": True}


@router.get("/status")
def status(ctx: Ctx) -> Json:
    newcomers = ctx.lab.refresh()
    if newcomers and not (ctx.settings.load_order or ctx.settings.spaces_zero_gpu):
        ctx.lab.schedule(newcomers).start()
    status = ctx.lab.status()
    sizes = {"body_bytes": ctx.settings.max_body_bytes, "upload_bytes": ctx.settings.max_upload_bytes}
    status["env"] |= {"version": VERSION, "limits": vars(ctx.lab.limits) | sizes}
    return status


@router.post("/reload/{key}")
def reload(key: str, ctx: Ctx) -> Json:
    ctx.lab.refresh()
    cards = ctx.lab.status()["models"]
    if key not in cards:
        raise NotFound(unknown("model", key, cards))
    if cards[key]["status"] == "ready" or cards[key].get("skipped"):
        ctx.refuse_if_shared("reload a working model, or load one that LOAD_ORDER leaves out")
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
async def decide(request: Request, body: Body, ctx: Ctx) -> Json:
    decision = parse_decision(body.get("state"), body.get("questions"), ctx.lab.limits)
    keys = ctx.lab.select(parse_as(stream.Asked, body).models)
    return JSONResponse(await ctx.with_models(leaving(request), partial(ctx.lab.compare, keys, decision)))


@router.get("/jobs/{job_id}")
def job(job_id: str, ctx: Ctx) -> Json:
    return JSONResponse(ctx.jobs.get(job_id).describe())


@router.post("/jobs/{job_id}/cancel")
def cancel(job_id: str, ctx: Ctx) -> Json:
    ctx.jobs.get(job_id).stop.request()
    return job(job_id, ctx)
