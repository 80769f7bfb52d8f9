"""The server: Gradio launches it, because ZeroGPU hooks that, and all but a few paths go to the lab's own app."""

import asyncio
import re
from typing import Any

import gradio as gr
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from gradio.context import LocalContext
from spaces.zero.gradio import get_event
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..decisions import Json, as_text, parse_decision, read_json, state_from_text, write_json
from ..errors import InputError, LabError
from ..stopping import Stop
from .app import create_app
from .context import Context
from .guards import Guards
from .replies import error_reply

# All that gradio_client needs. Gradio's upload, file and monitoring routes have no switch, so they are never reached.
_GRADIO_GETS = re.compile(r"/config|/gradio_api/(info|startup-events|queue/data|heartbeat/[\w-]+|call/decide/\w+)")
_GRADIO_POSTS = re.compile(r"/gradio_api/(queue/join|cancel|call/decide)")


class Front(gr.Server):  # type: ignore[misc]
    def __init__(self, context: Context) -> None:
        super().__init__(openapi_url=None)
        self._context = context
        self.api(self._decide, name="decide", concurrency_limit=None)

    def build_middleware_stack(self) -> ASGIApp:
        gradio, lab = super().build_middleware_stack(), create_app(self._context)

        async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
            method, path = scope.get("method"), scope.get("path", "")
            if scope["type"] == "lifespan" or (method == "GET" and _GRADIO_GETS.fullmatch(path)):
                await gradio(scope, receive, send)
            elif method == "POST" and _GRADIO_POSTS.fullmatch(path):
                await _post_to_gradio(gradio, Request(scope, receive), send)
            else:
                if scope["type"] == "http":  # ZeroGPU finds the visitor's token here, and charges their own quota
                    LocalContext.request.set(gr.Request(Request(scope)))
                await lab(scope, receive, send)

        return Guards(dispatch, self._context.settings)

    async def _decide(self, state: str, questions_json: str, models: str = "") -> dict[str, Any]:
        """Ask the models about a state. `models` is keys separated by commas, or empty for all."""
        lab = self._context.lab
        try:
            decision = parse_decision(state_from_text(state), read_json(questions_json, "questions_json"), lab.limits)
            keys = lab.select(models)
            with self._context.admitted() as stop, stop.watching():
                watcher = asyncio.create_task(_stop_when_abandoned(stop))
                try:
                    return await run_in_threadpool(lab.compare, keys, decision)
                finally:
                    watcher.cancel()
        except LabError as error:
            raise gr.Error(str(error), print_exception=False) from None


async def _stop_when_abandoned(stop: Stop) -> None:
    event = get_event()
    while event is None or event.alive:
        await asyncio.sleep(0.1)
    stop.request()


async def _post_to_gradio(gradio: ASGIApp, request: Request, send: Send) -> None:
    try:
        body = write_json(_vetted(read_json(await request.body(), "The body"), request.scope["path"])).encode()
    except ClientDisconnect:
        return None
    except LabError as error:
        return await error_reply(error, "")(request.scope, request.receive, send)
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await request.receive()

    await gradio(request.scope, replay, send)


def _vetted(body: Json, path: str) -> dict[str, Json]:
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
