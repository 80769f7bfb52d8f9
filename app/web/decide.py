"""What a policy's clients call: an answer from the state alone, feedback on it, and the counts for monitoring."""

from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from ..decisions import Json, parse_state, read_json
from ..errors import InputError, LabError, quoted
from ..serving.labels import Feedback
from ..serving.local import LocalPolicy
from ..serving.results import Decided, decided, decision_of
from .context import Ctx, Router
from .direct import direct, json_reply
from .served import ServedCalls, served_calls
from .systemone import SMALL_BODY_BYTES

router = Router(tags=["Serving"])


class StateAlone(BaseModel):
    state: Json


class FeedbackReceipt(BaseModel):
    kept: bool


def opened(name: str, ctx: Ctx) -> LocalPolicy:
    return LocalPolicy(name, ctx.owner.lab, ctx.owner.service(ServedCalls).recorder)


OpenedPolicy = Annotated[LocalPolicy, Depends(opened)]


@router.post("/api/policies/{name}/decide", openapi_extra=direct(StateAlone), response_model=Decided)
async def decide(request: Request) -> Response:
    """A policy's answers to its own questions, in the user's own labels. A deferred answer's value is null."""
    served, body = served_calls(request), await request.body()
    state = _state(body) if len(body) <= SMALL_BODY_BYTES else await run_in_threadpool(_state, body)
    target = await served.find(request, request.path_params["name"], policies_only=True)
    assert target.policy
    outcome = await served.answer(request, target, decision_of(target.policy, state), len(body))
    return json_reply(decided(target.policy, outcome))


@router.post("/api/policies/{name}/feedback")
def feedback(name: str, said: Feedback, ctx: Ctx) -> FeedbackReceipt:
    """A label that someone volunteered. It may teach when the policy is renewed, and never counts as an audit."""
    try:
        return FeedbackReceipt(kept=opened(name, ctx).feedback(**said.model_dump(exclude_unset=True)))
    except LabError as error:
        if ctx.visitor and not isinstance(error, InputError):  # its message may name a path
            raise LabError("The feedback could not be stored. The lab's owner can see why.") from None
        raise


@router.get("/metrics")
def prometheus_metrics(ctx: Ctx) -> Response:
    from ..serving.metrics import MEDIA_TYPE, metrics

    recorder = ctx.service(ServedCalls).recorder
    recorder.flush()
    return Response(metrics(ctx.lab, recorder.traffic), media_type=MEDIA_TYPE)


def _state(text: bytes) -> Json:
    body = read_json(text, "The body")
    if not isinstance(body, dict) or "state" not in body:
        raise InputError('The body must be a JSON object such as {"state": "Where is my parcel?"}.', ("state",))
    if len(body) > 1:
        other = next(name for name in body if name != "state")
        raise InputError(f"A policy takes the state alone. Leave {quoted(other)} out.", (other,))
    return parse_state(body["state"])
