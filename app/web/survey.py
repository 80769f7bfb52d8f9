"""The persona survey's routes."""

from dataclasses import replace
from pathlib import Path

from fastapi import APIRouter
from pydantic import Base64Bytes, BaseModel

from ..datasets import read_table
from ..decisions import Json
from ..decisions.shapes import parse_as
from ..errors import NotFound
from ..studies import survey as surveys
from ..studies.jobs import Progress
from .context import Body, Context, Ctx

MAX_PROMPTS = 2000  # more than a heat map can show
MAX_LISTED = 20

router = APIRouter(prefix="/api/surveys")


class File(BaseModel):
    name: str
    base64: Base64Bytes


class Request(BaseModel):
    models: list[str] = []
    mock: bool = False
    personas: File | None = None
    scenarios: File | None = None


@router.post("", status_code=202)
def start(body: Body, ctx: Ctx) -> Json:
    survey = _survey(ctx, parse_as(Request, body))
    surveys.check_size(len(survey.scenarios) * len(survey.personas), MAX_PROMPTS)

    def work(progress: Progress) -> Json:
        built = surveys.build_survey(ctx.lab, survey, progress)
        return _shown(built["manifest"], built["policy"])

    return ctx.jobs.start("survey", work).describe()


@router.get("")
def history(ctx: Ctx) -> Json:
    return [surveys.read_manifest(folder) for folder in _stored(ctx)[:MAX_LISTED]]


@router.get("/{stamp}")
def show(stamp: str, ctx: Ctx) -> Json:
    for folder in _stored(ctx):
        if folder.name == stamp:
            return _shown(surveys.read_manifest(folder), surveys.read_rows(folder, "policy"))
    raise NotFound("There is no such survey.")


def _survey(ctx: Context, request: Request) -> surveys.Survey:
    ctx.lab.select(request.models)
    root = None if ctx.settings.shared else ctx.settings.surveys_dir
    survey = surveys.Survey(request.models, request.mock, runs_root=root)
    if file := request.personas:
        survey = replace(survey, personas=surveys.read_personas(file.base64, file.name))
    if file := request.scenarios:
        scenarios = surveys.read_scenarios(read_table(file.base64, file.name), file.name)
        survey = replace(survey, scenarios=scenarios, scenario_source=file.name)
    return survey


def _stored(ctx: Context) -> list[Path]:
    return [] if ctx.settings.shared else surveys.list_bundles(ctx.settings.surveys_dir, "policy")


def _shown(manifest: Json, policy: Json) -> Json:
    return {"manifest": manifest, **surveys.heat_maps(policy)}
