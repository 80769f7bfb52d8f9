"""The one app that is served: a few paths go to Gradio and all others to the lab, with the guards around both."""

import re

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..decisions import Json, as_text, read_json, write_json
from ..errors import InputError, LabError
from ..settings import Settings
from .guards import Guards
from .replies import error_reply

# All that gradio_client needs. Gradio's upload, file and monitoring routes have no switch, so they are never reached.
_GRADIO_GETS = re.compile(r"/config|/gradio_api/(info|startup-events|queue/data|heartbeat/[\w-]+|call/decide/\w+)")
_GRADIO_POSTS = re.compile(r"/gradio_api/(queue/join|cancel|call/decide)")


def front(lab: ASGIApp, gradio: ASGIApp, settings: Settings) -> ASGIApp:
    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope.get("method"), scope.get("path", "")
        if scope["type"] == "lifespan" or (method == "GET" and _GRADIO_GETS.fullmatch(path)):
            await gradio(scope, receive, send)
        elif method == "POST" and _GRADIO_POSTS.fullmatch(path):
            await _post_to_gradio(gradio, Request(scope, receive), send)
        else:
            await lab(scope, receive, send)

    return Guards(dispatch, settings)


async def _post_to_gradio(gradio: ASGIApp, request: Request, send: Send) -> None:
    try:
        body = write_json(_checked(read_json(await request.body(), "The body"), request.scope["path"])).encode()
    except ClientDisconnect:
        return None
    except LabError as error:
        return await error_reply(error, "")(request.scope, request.receive, send)
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await request.receive()

    await gradio(request.scope, replay, send)


def _checked(body: Json, path: str) -> dict[str, Json]:
    """Gradio opens any path or URL in an argument shaped like one of its files, so it only ever sees strings."""
    if not isinstance(body, dict) or body.get("fn_index") not in (0, None):
        raise InputError("The body must be a JSON object that calls /decide.")
    session = {"fn_index": 0, "session_hash": as_text(body.get("session_hash")) or None}
    if path.endswith("cancel"):
        return session | {"event_id": as_text(body.get("event_id"))}
    match body.get("data"):
        case [str() | dict() | list() as state, questions, str() | None as models]:
            return session | {"data": [as_text(state), as_text(questions), models or ""]}
    raise InputError("/decide takes a state, the questions as JSON, and model keys separated by commas.")
