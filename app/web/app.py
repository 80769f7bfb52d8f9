"""The lab's FastAPI app: the routers, the page, and errors as JSON."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..decisions.shapes import input_error
from ..errors import LabError
from ..version import VERSION
from . import decide, systemone
from .context import Context
from .direct import AppWithDirectRoutes
from .replies import ErrorReply, error_reply, routing_error_reply

STATIC = Path(__file__).parent.parent / "static"
SERVING_ROUTERS = [systemone.router, decide.router]  # all that `serve --policies-only` has


def create_app(context: Context) -> FastAPI:
    app = AppWithDirectRoutes(
        title="DecisionLab",
        version=VERSION,
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's pages load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": ErrorReply}},
    )
    app.state.context = context
    app.add_api_route("/api/health", health)
    for router in SERVING_ROUTERS:
        app.include_direct(router)
    if not context.policies_only:
        _add_the_lab(app)
    app.exception_handler(LabError)(_refused)
    app.exception_handler(RequestValidationError)(_bad_parameter)
    app.exception_handler(HTTPException)(_no_such_route)
    app.exception_handler(ClientDisconnect)(_client_left)
    return app


def _add_the_lab(app: FastAPI) -> None:
    from . import core, environments, labelling, openenv, policies, runs, session, survey, training

    for routes in (core, session, runs, labelling, training, policies, environments, openenv, survey):
        app.include_router(routes.router)
    # Windows' registry may call .js plain text, and browsers refuse such modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_api_route("/", _page, methods=["GET", "HEAD"], include_in_schema=False)


async def health() -> dict[str, bool]:
    return {"ok": True}


async def _page() -> Response:
    return FileResponse(STATIC / "index.html")


async def _refused(request: Request, error: LabError) -> Response:
    return error_reply(error, request.scope["path"])


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    problem = error.errors()[0]
    return await _refused(request, input_error(problem | {"loc": problem["loc"][1:]}))  # without "body" or "query"


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    return routing_error_reply(f"{error.detail}.", error.status_code, request.scope["path"], dict(error.headers or {}))


async def _client_left(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=400)
