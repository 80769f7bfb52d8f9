"""A short way to the routes that answer served calls.

FastAPI's routing and dependencies cost more than a small model's answer. A direct route is an ordinary one, so the
API's description has it, but its function takes only the request, returns a response, and is called from here.
"""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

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


class DirectRoutes:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, routers: Iterable[APIRouter]) -> None:
        self._app = app
        routes = (route for router in routers for route in router.routes if isinstance(route, APIRoute))
        self._routes = [route for route in routes if _MARK in (route.openapi_extra or {})]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes if scope.get("method") == "POST" else ():
            if match := route.path_regex.fullmatch(scope["path"]):
                scope["path_params"] = match.groupdict()
                try:
                    reply = await route.endpoint(Request(scope, receive))
                except LabError as error:
                    reply = error_reply(error, scope["path"])
                except ClientDisconnect:
                    reply = Response(status_code=400)
                await reply(scope, receive, send)
                return
        await self._app(scope, receive, send)
