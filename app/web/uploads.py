"""Files that a visitor sends: held in capped memory under an unguessable id, and never written down."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

from fastapi import Request
from pydantic import BaseModel, Field

from ..datasets import (
    EXAMPLE,
    Dataset,
    ImportOptions,
    Preview,
    demo_dataset,
    import_options,
    load_cases,
    preview,
    read_questions,
)
from ..decisions import RUN_LIMITS, Json, Question, parse_questions
from ..errors import Busy, InputError, NotFound
from .context import Context, Ctx, Router

T = TypeVar("T")
MAX_HELD = 64
MAX_IN_FLIGHT = 8
FULL_SIZE_FILES = 3  # the cap on memory, in files of the largest size

router = Router()


class Upload(NamedTuple):
    name: str
    data: bytes


class Reading(BaseModel):
    """Which file, and how to read it."""

    upload: str = Field(max_length=100)
    text_column: str | list[str] | None = None
    label_column: str | list[str] | None = None
    date_column: str | None = None
    questions: Json = None  # JSON text keeps the order of integer-like options, which a browser's objects do not
    out_of_scope: str | list[str] | None = None
    keep_missing: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header_row: int | None = Field(None, ge=0)

    def options(self) -> ImportOptions:
        # `import_options` takes a text under "questions" for a path, which a visitor must not be able to name.
        keywords = self.model_dump(include=Reading.model_fields.keys() - {"upload", "questions"})
        return replace(import_options(**keywords), questions=self._questions())

    def _questions(self) -> dict[str, Question] | None:
        if isinstance(self.questions, str):
            return read_questions(self.questions.encode(), "The questions")
        return None if self.questions is None else parse_questions(self.questions, RUN_LIMITS)


class Uploads:
    """The latest uploads. The one used longest ago makes room for a new one."""

    def __init__(self, ctx: Context) -> None:
        self._room = FULL_SIZE_FILES * ctx.settings.max_upload_bytes
        self._held: dict[str, Upload] = {}
        self._lock = threading.Lock()
        self._places = threading.BoundedSemaphore(MAX_IN_FLIGHT)
        self._parsing = threading.Lock()

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            raise Busy(f"{MAX_IN_FLIGHT} files are being sent or read, which is the limit. Try again shortly.")
        try:
            yield
        finally:
            self._places.release()

    def read(self, upload_id: str, options: ImportOptions, reader: Callable[[bytes, str, ImportOptions], T]) -> T:
        """One file at a time, because a parsed file is many times its size."""
        name, data = self._get(upload_id)
        with self.admitted(), self._parsing:
            return reader(data, name, options)

    def add(self, upload: Upload) -> str:
        upload_id = secrets.token_hex(16)
        with self._lock:
            self._held[upload_id] = upload
            while len(self._held) > MAX_HELD or sum(len(held.data) for held in self._held.values()) > self._room:
                del self._held[next(iter(self._held))]
        return upload_id

    def _get(self, upload_id: str) -> Upload:
        if upload_id == "example":
            return Upload(EXAMPLE.name, EXAMPLE.read_bytes())
        with self._lock:
            if upload_id not in self._held:
                raise NotFound("The lab no longer holds that file. Choose it again.")
            self._held[upload_id] = self._held.pop(upload_id)
            return self._held[upload_id]


def read_upload(ctx: Context, upload_id: str, options: ImportOptions) -> Dataset:
    """Every case of an upload. "example" and "demos" are always there."""
    return demo_dataset() if upload_id == "demos" else ctx.service(Uploads).read(upload_id, options, load_cases)


@router.post("/uploads", status_code=201)
async def upload(request: Request, ctx: Ctx, name: str = "upload") -> Json:
    uploads = ctx.service(Uploads)
    with uploads.admitted():
        data = await request.body()
    if not data:
        raise InputError("The file is empty.")
    return {"upload": uploads.add(Upload(name[:200], data)), "bytes": len(data)}


@router.post("/preview")
def preview_upload(reading: Reading, ctx: Ctx) -> Preview:
    return ctx.service(Uploads).read(reading.upload, reading.options(), preview)
