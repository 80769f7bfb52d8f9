"""Cascades and policies, for the page."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from ..decisions import Json
from ..decisions.shapes import parse_as
from ..serving import PolicyStore
from ..studies.runs import deployment
from .context import Body, Ctx
from .runs import MaxError
from .stored import store_of

router = APIRouter(prefix="/api")


class Deployment(BaseModel):
    run_id: str = Field(max_length=100)
    name: str = Field("", max_length=100)
    cascade: bool = False
    max_error: float | None = Field(None, gt=0, lt=1)
    replace: bool = False


@router.get("/runs/{run_id}/cascade")
def cascade(run_id: str, ctx: Ctx, max_error: MaxError = None) -> Json:
    return deployment.cascades_of(deployment.finished_run(store_of(ctx), run_id, max_error))


@router.post("/policies", status_code=201)
def deploy(body: Body, ctx: Ctx, request: Request) -> Json:
    ctx.refuse_if_shared("deploy a policy")
    asked = parse_as(Deployment, body)
    evidence = deployment.finished_run(store_of(ctx), asked.run_id, asked.max_error)
    policy = deployment.save_policy(ctx.settings, evidence, asked.name, asked.cascade, asked.replace)
    return deployment.describe(policy, str(request.base_url))


@router.get("/policies")
def policies(ctx: Ctx, request: Request) -> Json:
    """A shared lab serves its owner's policies, but does not show visitors what is in them."""
    shelved = [] if ctx.settings.shared else PolicyStore(ctx.settings).readable()
    return [deployment.describe(policy, str(request.base_url)) for policy in shelved]


@router.delete("/policies/{name}")
def delete(name: str, ctx: Ctx) -> Json:
    ctx.refuse_if_shared("delete a policy")
    PolicyStore(ctx.settings).delete(name)
    return {"deleted": name}
