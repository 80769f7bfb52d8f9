"""The persona survey's routes."""

import secrets
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cachetools import LRUCache
from fastapi import Response
from pydantic import Base64Bytes, BaseModel, Field

from ..datasets import read_table
from ..datasets.csv_writer import write_csv
from ..decisions import Json
from ..errors import InputError, NotFound
from ..studies import survey as surveys
from ..studies.jobs import JobState, Progress
from ..studies.survey import HeatMaps, Rows, SurveyManifest
from .context import Context, Ctx, Router
from .runs import PlannedCalls

MAX_PROMPTS = 2000  # more than a heat map can show
MAX_IN_MEMORY = 32

router = Router(prefix="/api/surveys")


class File(BaseModel):
    name: str
    base64: Base64Bytes


class NewSurvey(BaseModel):
    name: str = Field("", max_length=80)
    models: list[str] = []
    mock: bool = False
    personas: File | None = None
    scenarios: File | None = None


class ListedSurvey(SurveyManifest):
    id: str


class ShownSurvey(HeatMaps):
    id: str
    manifest: SurveyManifest


@dataclass(frozen=True)
class _Result:
    manifest: SurveyManifest
    policy: Rows


class _SurveyStore:
    """Bundles on disk, by stamp. Visitors' latest surveys are kept in memory, by ids that cannot be guessed."""

    def __init__(self, ctx: Context) -> None:
        self.root = None if ctx.visitor else ctx.settings.surveys_dir
        self._memory: LRUCache[str, _Result] = LRUCache(MAX_IN_MEMORY)
        self._lock = threading.Lock()

    def add(self, result: _Result) -> str:
        if self.root:
            return result.manifest["stamp"]
        with self._lock:
            self._memory[survey_id := secrets.token_urlsafe(16)] = result
        return survey_id

    def get(self, survey_id: str) -> _Result:
        with self._lock:
            if result := self._memory.get(survey_id):
                return result
        folder = self._folder(survey_id)
        return _Result(surveys.read_manifest(folder), surveys.read_rows(folder, "policy"))

    def delete(self, survey_id: str) -> None:
        with self._lock:
            if self._memory.pop(survey_id, None):
                return
        shutil.rmtree(self._folder(survey_id))

    def folders(self) -> list[Path]:
        return surveys.list_bundles(self.root, "policy") if self.root else []

    def _folder(self, stamp: str) -> Path:
        for folder in self.folders():
            if folder.name == stamp:
                return folder
        raise NotFound("There is no such survey.")


@router.post("", status_code=202)
def start(request: NewSurvey, ctx: Ctx) -> JobState:
    survey = _survey(ctx, request)

    def work(progress: Progress) -> ShownSurvey:
        built = surveys.build_survey(ctx.lab, survey, progress)
        result = _Result(built["manifest"], built["policy"])
        return _shown(ctx.service(_SurveyStore).add(result), result)

    return ctx.jobs.start("survey", work).describe()


@router.post("/plan")
def plan(request: NewSurvey, ctx: Ctx) -> PlannedCalls:
    """What the same body would send to other machines as a survey. None of its prompts is sent."""
    calls = surveys.survey_calls(ctx.lab, _survey(ctx, request))
    return PlannedCalls(sentence=calls.sentence, hosts=list(calls.hosts))


@router.get("")
def history(ctx: Ctx) -> list[ListedSurvey]:
    listed: list[ListedSurvey] = []
    for folder in ctx.service(_SurveyStore).folders():
        with suppress(InputError):  # one damaged bundle must not hide the others
            listed.append({**surveys.read_manifest(folder), "id": folder.name})
    return listed


@router.get("/{survey_id}")
def show(survey_id: str, ctx: Ctx) -> ShownSurvey:
    return _shown(survey_id, ctx.service(_SurveyStore).get(survey_id))


@router.get("/{survey_id}/table")
def table(survey_id: str, ctx: Ctx, format: Literal["csv", "parquet"] = "csv") -> Response:
    """The lookup table, as a file."""
    rows = ctx.service(_SurveyStore).get(survey_id).policy
    saved_as = {"Content-Disposition": f'attachment; filename="survey.{format}"'}
    if format == "csv":
        text = "".join(write_csv([list(rows[0]), *(list(row.values()) for row in rows)]))
        return Response(text, headers=saved_as, media_type="text/csv")
    return Response(surveys.as_parquet(rows), headers=saved_as, media_type="application/vnd.apache.parquet")


@router.delete("/{survey_id}")
def delete(survey_id: str, ctx: Ctx) -> Json:
    ctx.service(_SurveyStore).delete(survey_id)
    return {"deleted": survey_id}


def _survey(ctx: Context, request: NewSurvey) -> surveys.Survey:
    ctx.lab.select(request.models)
    root = ctx.service(_SurveyStore).root
    survey = surveys.Survey(request.models, request.mock, runs_root=root, name=request.name.strip())
    if file := request.personas:
        survey = replace(survey, personas=surveys.read_personas(file.base64, file.name))
    if file := request.scenarios:
        scenarios = surveys.read_scenarios(read_table(file.base64, file.name), file.name)
        survey = replace(survey, scenarios=scenarios, scenario_source=file.name)
    surveys.check_size(survey.size, MAX_PROMPTS)
    return survey


def _shown(survey_id: str, result: _Result) -> ShownSurvey:
    return ShownSurvey(id=survey_id, manifest=result.manifest, **dict(surveys.heat_maps(result.policy)))
