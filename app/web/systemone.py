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
from ..errors import InputError, TooLarge, UnknownEncoding, quoted
from ..serving import DEFAULT_ALIAS, Ruling, follow, follow_threshold
from ..studies.runs.report import USUAL_THRESHOLD
from .access import role_of
from .context import Ctx, leaving
from .guards import PROTOCOL_BODY_BYTES
from .replies import REQUEST_ID
from .served import Served, by_role

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LIMITS = Limits(questions=64, options=255, question_chars=16_000, option_chars=2000)
ZSTD_WINDOW_BITS = 23  # the most that HTTP's zstd coding may use (RFC 9659)
STARTED = datetime.now(UTC).date().isoformat()

router = APIRouter(prefix="/v1")


class Call(BaseModel):
    model: str | None = None
    state: Json
    questions: Json
    x_threshold: float | None = Field(None, ge=0, le=1, strict=True)


@router.post("/systemone")
async def system_one(request: Request, ctx: Ctx) -> JSONResponse:
    served = _served(request, ctx)
    work = partial(_answer, served, await request.body(), request.headers.get("content-encoding", ""))
    return _reply(await ctx.with_models(leaving(request), work))


@router.get("/models")
def models(request: Request, ctx: Ctx) -> JSONResponse:
    cards = _served(request, ctx).cards()
    return _reply({"models": [{"name": name, "description": cards[name], "release_date": STARTED} for name in cards]})


def _served(request: Request, ctx: Ctx) -> Served:
    return ctx.owner.service(by_role)[role_of(request.scope)]


def _reply(content: Json) -> JSONResponse:
    return JSONResponse(content, headers={REQUEST_ID: uuid.uuid4().hex})


def _answer(served: Served, body: bytes, encoding: str) -> Json:
    text = _decoded(body, encoding.strip().lower(), max(PROTOCOL_BODY_BYTES, served.lab.settings.max_body_bytes))
    call = parse_as(Call, read_json(text, "The body"))
    decision = parse_decision(call.state, call.questions, LIMITS)
    target = served.find(call.model or DEFAULT_ALIAS)
    if isinstance(target, str):
        threshold = USUAL_THRESHOLD if call.x_threshold is None else call.x_threshold
        name, outcome = target, follow_threshold(served.lab, target, threshold, decision)
    elif call.x_threshold is None:
        with served.hiding_causes():
            name, outcome = target.name, follow(served.lab, target, decision)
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
