"""What a policy's clients call: an answer from the state alone, feedback on it, and the counts for monitoring."""

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from ..decisions import Json, parse_state, read_json
from ..errors import InputError, quoted
from ..serving.results import Decided, decided, decision_of
from .context import Router
from .direct import direct, json_reply
from .served import served_calls
from .systemone import SMALL_BODY_BYTES

router = Router(tags=["Serving"])


class StateAlone(BaseModel):
    state: Json


@router.post("/api/policies/{name}/decide", openapi_extra=direct(StateAlone), response_model=Decided)
async def decide(request: Request) -> Response:
    """A policy's answers to its own questions, in the user's own labels. A deferred answer's value is null."""
    served, body = served_calls(request), await request.body()
    state = _state(body) if len(body) <= SMALL_BODY_BYTES else await run_in_threadpool(_state, body)
    target = await served.find(request, request.path_params["name"], policies_only=True)
    assert target.policy
    outcome = await served.answer(request, target, decision_of(target.policy, state), len(body))
    return json_reply(decided(target.policy, outcome))


def _state(text: bytes) -> Json:
    body = read_json(text, "The body")
    if not isinstance(body, dict) or "state" not in body:
        raise InputError('The body must be a JSON object such as {"state": "Where is my parcel?"}.', ("state",))
    if len(body) > 1:
        other = next(name for name in body if name != "state")
        raise InputError(f"A policy takes the state alone. Leave {quoted(other)} out.", (other,))
    return parse_state(body["state"])
