"""TypeSafe's System One protocol, for every loaded model and every policy. The lab's own fields start with `x_`."""

import sys
import uuid
from datetime import UTC, datetime
from functools import partial
from io import BytesIO

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from ..decisions import Answer, Json, Limits, Question, parse_decision, read_json
from ..decisions.shapes import parse_as
from ..errors import Busy, InputError, LabError, NotFound, TooLarge, quoted
from ..serving import DEFAULT_ALIAS, Ruling, follow, follow_threshold
from ..studies.runs.report import USUAL_THRESHOLD
from .context import Context, Ctx, leaving
from .guards import PROTOCOL_BODY_BYTES
from .served import NotReady, Served

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LIMITS = Limits(questions=64, options=255, question_chars=16_000, option_chars=2000)
ZSTD_WINDOW_BITS = 23  # the most that HTTP's zstd coding may use (RFC 9659)
STARTED = datetime.now(UTC).date().isoformat()

router = APIRouter(prefix="/v1")


class UnknownEncoding(LabError):
    """The body is compressed in a way that the protocol does not use."""


_REFUSALS = {
    NotFound: (404, "not_found_error"),
    TooLarge: (413, "invalid_request_error"),
    UnknownEncoding: (415, "invalid_request_error"),
    InputError: (422, "invalid_request_error"),
    Busy: (429, "rate_limit_error"),
    NotReady: (503, "overloaded_error"),
    LabError: (409, "model_error"),
}


class Call(BaseModel):
    model: str | None = None
    state: Json
    questions: Json
    x_threshold: float | None = Field(None, ge=0, le=1, strict=True)


@router.post("/systemone")
async def system_one(request: Request, ctx: Ctx) -> JSONResponse:
    try:
        work = partial(_answer, ctx, await request.body(), request.headers.get("content-encoding", ""))
        return _reply(await ctx.with_models(leaving(request), work))
    except LabError as error:
        return _refusal(error)


@router.get("/models")
def models(ctx: Ctx) -> JSONResponse:
    cards = ctx.service(Served).cards()
    return _reply({"models": [{"name": name, "description": cards[name], "release_date": STARTED} for name in cards]})


def _reply(content: Json, status: int = 200) -> JSONResponse:
    retry = {"Retry-After": "1"} if status in (429, 503) else {}
    return JSONResponse(content, status, {"x-typesafe-request-id": uuid.uuid4().hex, **retry})


def _refusal(error: LabError) -> JSONResponse:
    status, kind = next(refusal for cause, refusal in _REFUSALS.items() if isinstance(error, cause))
    message = f"{error} {getattr(error, 'remedy', '')}".strip()
    if status == 422 and isinstance(error, InputError):
        return _reply({"detail": [{"loc": ["body", *error.place], "msg": message, "type": "value_error"}]}, status)
    return _reply({"detail": {"error_type": kind, "message": message}}, status)


def _answer(ctx: Context, body: bytes, encoding: str) -> Json:
    text = _decoded(body, encoding.strip().lower(), max(PROTOCOL_BODY_BYTES, ctx.settings.max_body_bytes))
    call = parse_as(Call, read_json(text, "The body"))
    decision = parse_decision(call.state, call.questions, LIMITS)
    target = ctx.service(Served).find(call.model or DEFAULT_ALIAS)
    if isinstance(target, str):
        threshold = USUAL_THRESHOLD if call.x_threshold is None else call.x_threshold
        name, outcome = target, follow_threshold(ctx.lab, target, threshold, decision)
    elif call.x_threshold is None:
        name, outcome = target.name, follow(ctx.lab, target, decision)
    else:
        raise InputError("A policy has its own thresholds. Leave x_threshold out.", ("x_threshold",))
    answers = {key: _shown(question, outcome.rulings[key]) for key, question in decision.questions.items()}
    return {"model": name, "answers": answers, "usage": {"input_tokens": outcome.tokens, "output_tokens": 0}}


def _decoded(body: bytes, encoding: str, limit: int) -> bytes:
    """The official SDK compresses bodies of 1 KiB or more."""
    if encoding in ("", "identity"):
        return body
    if encoding != "zstd":
        raise UnknownEncoding(f"The Content-Encoding {quoted(encoding)} is not supported. Use zstd, or none.")
    try:
        with zstd.open(BytesIO(body), options={zstd.DecompressionParameter.window_log_max: ZSTD_WINDOW_BITS}) as file:
            text = file.read(limit + 1)
    except (zstd.ZstdError, EOFError):
        raise InputError("The body is not valid zstd.") from None
    if len(text) > limit:
        raise TooLarge(f"The body unpacks to more than {limit:,} bytes.")
    return text


def _shown(question: Question, ruling: Ruling) -> dict[str, Json]:
    answer = ruling.answer
    return {
        "type": question.type,
        **_protocol_fields(question, answer),
        "x_action": "defer" if ruling.why_deferred else "act",
        "x_choice": answer["choice"],
        "x_model": ruling.model,
        "x_reason": ruling.why_deferred,
        "x_bound": ruling.bound,
        "x_flags": answer["flags"],
    }


def _protocol_fields(question: Question, answer: Answer) -> dict[str, Json]:
    if question.type == "noul":
        return {"noul": answer["p_true"]}
    probs = {key: answer["probs"][key] for key in question.keys}
    if question.type == "choice":
        chance = 1 / len(probs)
        confidence = round(max(0.0, (max(probs.values()) - chance) / (1 - chance)), 6)
        return {"choice": answer["choice"], "confidence": confidence, "probabilities": probs}
    confidence = _closeness(list(probs.values()), int(answer["choice"]))
    legend = dict(question.options)
    return {"score": answer["expected_level"], "confidence": confidence, "legend": legend, "probabilities": probs}


def _closeness(probs: list[float], mode: int) -> float:
    """Jev's confidence for a score: 1 when all of it is on one level, 0 when it spreads as much as a blind guess."""
    spread = sum(p * abs(level - mode) for level, p in enumerate(probs))
    blind = sum(abs(level - (len(probs) - 1) / 2) for level in range(len(probs))) / len(probs)
    return round(max(0.0, 1 - spread / blind), 6)
