"""Training from the page."""

from pydantic import Field

from ..backends.loading.discovery import folder_key
from ..studies.jobs import JobState, Progress
from .context import Ctx, Router
from .uploads import Reading, read_upload

router = Router()


class TrainingRequest(Reading):
    name: str = Field(min_length=1, max_length=60)
    learner: str = ""
    tier: str = ""
    encoder: str = Field("", max_length=1000)
    teacher: str = ""
    hold_back: int | None = Field(None, ge=0)
    seed: int = Field(0, ge=0, lt=2**32)


@router.post("/api/train", status_code=202)
def start(request: TrainingRequest, ctx: Ctx) -> JobState:
    from ..studies.training.plan import Plan  # numpy and the families would slow the server's start
    from ..studies.training.study import check_plan, train_on

    plan = Plan(request.learner, request.tier, request.encoder, request.teacher, request.hold_back, request.seed)
    folder = ctx.settings.trained_dir / folder_key(request.name)
    check_plan(ctx.lab, folder, plan)
    data = read_upload(ctx, request.upload, request.options())

    def work(progress: Progress) -> object:
        trained = train_on(ctx.lab, data, folder, plan, progress)
        ctx.lab.require([folder.name])
        return trained

    return ctx.jobs.start("train", work).describe()
