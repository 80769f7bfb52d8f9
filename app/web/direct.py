"""A short way to the routes that answer served calls.

FastAPI's routing and dependencies cost more than a small model's answer. A direct route is an ordinary one, so the
API's description has it, but its function takes only the request, returns a response, and is called from here.
"""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ..decisions import Json
from ..errors import LabError
from .replies import error_reply

_MARK = "x-direct"


def direct(body: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` that makes a POST route a direct one. `body` only describes the request."""
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {_MARK: True, "requestBody": {"required": True, "content": content}}


def json_reply(content: Json, headers: dict[str, str] | None = None) -> Response:
    """Several times as quick as `JSONResponse` on a table of probabilities."""
    return Response(to_json(content), headers=headers, media_type="application/json")


class AppWithDirectRoutes(FastAPI):
    _direct: Sequence[APIRoute] = ()

    def include_direct(self, router: APIRouter) -> None:
        self.include_router(router)
        routes = (route for route in router.routes if isinstance(route, APIRoute))
        self._direct = [*self._direct, *(route for route in routes if _MARK in (route.openapi_extra or {}))]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._direct if scope.get("method") == "POST" else ():
            if match := route.path_regex.fullmatch(scope["path"]):
                scope["app"], scope["path_params"] = self, match.groupdict()
                try:
                    reply = await route.endpoint(await _with_body(Request(scope, receive)))
                except LabError as error:
                    reply = error_reply(error, scope["path"])
                except ClientDisconnect:
                    reply = Response(status_code=400)
                await reply(scope, receive, send)
                return
        await super().__call__(scope, receive, send)


async def _with_body(request: Request) -> Request:
    """Starlette reads a body through an async generator, which the event loop must then track and close."""
    parts, more = [], True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        more = message.get("more_body", False)
    request._body = b"".join(parts)
    return request
