"""Training from the page."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ..backends.loading.discovery import folder_key
from ..decisions import Json
from ..decisions.shapes import parse_as
from ..studies.jobs import Progress
from .context import Body, Ctx
from .uploads import dataset_of

router = APIRouter()


class Plan(BaseModel):
    name: str = Field(min_length=1, max_length=60)
    tier: str = "base"
    teacher: str = ""
    seed: int = Field(0, ge=0, lt=2**32)


@router.post("/api/train", status_code=202)
def start(body: Body, ctx: Ctx) -> Json:
    from ..studies.training.study import check_plan, train_on  # scipy.sparse would slow the server's start

    ctx.refuse_if_shared("train a model")
    plan = parse_as(Plan, body)
    folder = ctx.settings.trained_dir / folder_key(plan.name)
    check_plan(ctx.lab, folder, plan.tier, plan.teacher)
    data = dataset_of(ctx, body)

    def work(progress: Progress) -> Json:
        trained = train_on(ctx.lab, data, folder, plan.tier, plan.teacher, plan.seed, progress)
        ctx.lab.require([trained["key"]])
        return trained

    return ctx.jobs.start("train", work).describe()
