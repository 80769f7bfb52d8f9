"""Files that a visitor sends: held in capped memory under an unguessable id, and never written down."""

import secrets
import threading
from typing import NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from ..decisions import RUN_LIMITS, Json, parse_questions
from ..decisions.shapes import parse_as
from ..errors import InputError, NotFound
from ..suites import EXAMPLE, Dataset, ImportOptions, demo_dataset, load_cases, preview, read_questions
from .context import Body, Context, Ctx

MAX_HELD = 64
FULL_SIZE_FILES = 3  # the cap on memory, in files of the largest size

router = APIRouter()


class Upload(NamedTuple):
    name: str
    data: bytes


class Uploads:
    """The latest uploads. The one used longest ago makes room for a new one."""

    def __init__(self, ctx: Context) -> None:
        self._room = FULL_SIZE_FILES * ctx.settings.max_upload_bytes
        self._held: dict[str, Upload] = {}
        self._lock = threading.Lock()
        self.reading = threading.Lock()  # a parsed file is many times its size, so one is parsed at a time

    def add(self, upload: Upload) -> str:
        upload_id = secrets.token_hex(16)
        with self._lock:
            self._held[upload_id] = upload
            while len(self._held) > MAX_HELD or sum(len(held.data) for held in self._held.values()) > self._room:
                del self._held[next(iter(self._held))]
        return upload_id

    def get(self, upload_id: str) -> Upload:
        if upload_id == "example":
            return Upload(EXAMPLE.name, EXAMPLE.read_bytes())
        with self._lock:
            if upload_id not in self._held:
                raise NotFound("The lab no longer holds that file. Choose it again.")
            self._held[upload_id] = self._held.pop(upload_id)
            return self._held[upload_id]


class Reading(BaseModel):
    """Which file, and how to read it."""

    upload: str = Field(max_length=100)
    text_column: str | None = None
    label_column: str | None = None
    questions: Json = None  # JSON text keeps the order of integer-like options, which a browser's objects do not

    def options(self) -> ImportOptions:
        if isinstance(self.questions, str):
            questions = read_questions(self.questions.encode(), "The questions")
        else:
            questions = None if self.questions is None else parse_questions(self.questions, RUN_LIMITS)
        return ImportOptions(self.text_column or "", self.label_column or "", questions)


def dataset_of(ctx: Context, body: Json) -> Dataset:
    """Every case of the upload that a request names. "example" and "demos" are always there."""
    reading, uploads = parse_as(Reading, body), ctx.service(Uploads)
    if reading.upload == "demos":
        return demo_dataset()
    name, data = uploads.get(reading.upload)
    with uploads.reading:
        return load_cases(data, name, reading.options())


@router.post("/uploads", status_code=201)
async def upload(request: Request, ctx: Ctx, name: str = "upload") -> Json:
    data = await request.body()
    if not data:
        raise InputError("The file is empty.")
    return {"upload": ctx.service(Uploads).add(Upload(name[:200], data)), "bytes": len(data)}


@router.post("/preview")
def preview_upload(body: Body, ctx: Ctx) -> Json:
    reading, uploads = parse_as(Reading, body), ctx.service(Uploads)
    name, data = uploads.get(reading.upload)
    with uploads.reading:
        return JSONResponse(preview(data, name, reading.options()))
