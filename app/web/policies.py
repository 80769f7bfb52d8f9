"""Cascades and policies, for the page."""

from fastapi import Request
from pydantic import BaseModel, Field

from ..decisions import Json
from ..serving import PolicyStore
from ..studies.runs import deployment
from .context import Ctx, Router
from .runs import MaxError
from .stored import ReadStore, store_of

router = Router(prefix="/api")


class Deployment(BaseModel):
    run_id: str = Field(max_length=100)
    name: str = Field("", max_length=100)
    cascade: bool = False
    max_error: float | None = Field(None, gt=0, lt=1)
    replace: bool = False


@router.get("/runs/{run_id}/cascade")
def cascade(run_id: str, store: ReadStore, max_error: MaxError = None) -> deployment.Cascades:
    return deployment.cascades_of(store, run_id, max_error)


@router.post("/policies", status_code=201)
def deploy(asked: Deployment, ctx: Ctx, request: Request) -> deployment.DescribedPolicy:
    policy = deployment.policy_of(store_of(ctx), asked.run_id, asked.name, asked.cascade, asked.max_error)
    return deployment.describe(deployment.save_policy(ctx.settings, policy, asked.replace), str(request.base_url))


@router.get("/policies")
def policies(ctx: Ctx, request: Request) -> list[deployment.DescribedPolicy]:
    return [deployment.describe(policy, str(request.base_url)) for policy in PolicyStore(ctx.settings).readable()]


@router.delete("/policies/{name}")
def delete(name: str, ctx: Ctx) -> Json:
    PolicyStore(ctx.settings).delete(name)
    return {"deleted": name}
