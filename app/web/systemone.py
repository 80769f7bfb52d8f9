"""TypeSafe's System One protocol, for every loaded model and every policy. The lab's own fields start with `x_`."""

import sys
from datetime import UTC, datetime
from io import BytesIO

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from ..decisions import Answer, Decision, Json, Limits, Question, parse_questions, parse_state, read_json
from ..decisions.answers import USUAL_THRESHOLD
from ..decisions.shapes import parse_as
from ..errors import InputError, TooLarge, UnknownEncoding, quoted
from ..serving import DEFAULT_ALIAS, Ruling
from .access import role_of
from .direct import direct, json_reply
from .guards import PROTOCOL_BODY_BYTES
from .repeated_questions import RepeatedQuestions
from .replies import request_id
from .served import served_calls

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LIMITS = Limits(questions=64, options=255, question_chars=16_000, option_chars=2000)
SMALL_BODY_BYTES = 65_536  # parsed on the event loop, and its questions are remembered
ZSTD_WINDOW_BITS = 23  # the most that HTTP's zstd coding may use (RFC 9659)
STARTED = datetime.now(UTC).date().isoformat()
_REPEATED = RepeatedQuestions(LIMITS)

router = APIRouter(prefix="/v1", tags=["Serving"])


class Call(BaseModel):
    model: str | None = None
    state: Json
    questions: Json
    x_threshold: float | None = Field(None, ge=0, le=1, strict=True)


@router.post("/systemone", openapi_extra=direct(Call))
async def system_one(request: Request) -> Response:
    """Answers by a policy or a bare model, each with whether to act on it."""
    served = served_calls(request)
    encoding = dict(request.scope["headers"]).get(b"content-encoding", b"").decode("latin-1").strip().lower()
    text = _decoded(await request.body(), encoding, max(PROTOCOL_BODY_BYTES, served.settings.max_body_bytes))
    call, decision = _parse(text) if len(text) <= SMALL_BODY_BYTES else await run_in_threadpool(_parse, text)
    target = await served.find(request, call.model or DEFAULT_ALIAS)
    if target.policy and call.x_threshold is not None:
        raise InputError("A policy has its own thresholds. Leave x_threshold out.", ("x_threshold",))
    threshold = USUAL_THRESHOLD if call.x_threshold is None else call.x_threshold
    outcome = await served.answer(request, target, decision, len(text), threshold)
    answers = {name: _shown(question, outcome.rulings[name]) for name, question in decision.questions.items()}
    usage = {"input_tokens": outcome.tokens, "output_tokens": 0}
    reply = {
        "model": target.name,
        "answers": answers,
        "usage": usage,
        "x_revision": target.revision,
        "x_id": outcome.id,
    }
    return json_reply(reply, request_id())


@router.get("/models")
def models(request: Request) -> Response:
    """The names that `model` can be."""
    found = served_calls(request).names[role_of(request.scope)].descriptions()
    listed = [{"name": name, "description": found[name], "release_date": STARTED} for name in found]
    return json_reply({"models": listed}, request_id())


def _parse(text: bytes) -> tuple[Call, Decision]:
    known = _REPEATED.split(text) if len(text) <= SMALL_BODY_BYTES else None
    call = parse_as(Call, known[0] if known else read_json(text, "The body"))
    return call, Decision(parse_state(call.state), known[1] if known else parse_questions(call.questions, LIMITS))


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
    probs = answer["probs"]
    if tuple(probs) != question.keys:  # a policy asks in the order that it was certified with
        probs = {key: probs[key] for key in question.keys}
    if question.type == "choice":
        chance = 1 / len(probs)
        confidence = round(max(0.0, (probs[answer["choice"]] - chance) / (1 - chance)), 6)
        return {"choice": answer["choice"], "confidence": confidence, "probabilities": probs}
    confidence = _closeness(list(probs.values()), int(answer["choice"]))
    legend = dict(question.options)
    return {"score": answer["expected_level"], "confidence": confidence, "legend": legend, "probabilities": probs}


def _closeness(probs: list[float], mode: int) -> float:
    """Jev's confidence for a score: 1 when all of it is on one level, 0 when it spreads as much as a blind guess."""
    spread = sum(p * abs(level - mode) for level, p in enumerate(probs))
    blind = sum(abs(level - (len(probs) - 1) / 2) for level in range(len(probs))) / len(probs)
    return round(max(0.0, 1 - spread / blind), 6)
