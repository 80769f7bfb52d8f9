"""What every router shares: the lab as its caller may see it, jobs, strict bodies, and the way to call a model."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.types import Scope

from ..decisions import Json, read_json
from ..errors import Busy, InputError
from ..lab import Lab
from ..stopping import Stop
from ..studies.jobs import Jobs
from .access import role_of

T = TypeVar("T")


class Context:
    """The server's state for one kind of caller. Visitors get a second one, which shares nothing but public models."""

    def __init__(self, lab: Lab, owner: "Context | None" = None) -> None:
        self.lab = lab
        self.owner = owner or self
        self.visitor = owner is not None
        self.settings = lab.settings
        self.jobs = Jobs()
        self.policies_only = False
        self.on_shutdown = ExitStack()  # the owner's is closed once the last call has been answered
        self._in_flight = threading.BoundedSemaphore(lab.settings.max_pending_decides)
        self._services: dict[Callable[..., object], Json] = {}
        self._making = threading.RLock()

    def of_caller(self, scope: Scope) -> "Context":
        return self.owner if role_of(scope) == "owner" else self.owner.service(_visitors_context)

    def service(self, make: Callable[["Context"], T]) -> T:
        """This context's one `make(context)`, made on first use: a store, the live episodes."""
        if make not in self._services:
            with self._making:
                if make not in self._services:
                    self._services[make] = make(self)
        made: T = self._services[make]
        return made

    @contextmanager
    def admitted(self, rounds: int = 1) -> Iterator[Stop]:
        """Count a request against MAX_PENDING_DECIDES. Yields the `Stop` that ends its work at the time limit."""
        if not self._in_flight.acquire(blocking=False):
            limit = self.settings.max_pending_decides
            raise Busy(f"{limit} decisions are in flight, which is the limit (MAX_PENDING_DECIDES). Try again shortly.")
        stop = Stop(self.settings.max_decide_seconds * rounds)
        try:
            yield stop
        finally:
            stop.request()
            self._in_flight.release()

    async def with_models(self, gone: Callable[[], Awaitable[None]], work: Callable[[], T], rounds: int = 1) -> T:
        """Do work that calls models: within the limits, off the event loop, and only until `gone` returns."""
        with self.admitted(rounds) as stop, stop.watching():
            watcher = asyncio.create_task(stop_when(gone, stop))
            try:
                return await run_in_threadpool(work)
            finally:
                watcher.cancel()


def _visitors_context(owner: Context) -> Context:
    return Context(owner.lab.for_visitors(), owner)


async def stop_when(gone: Callable[[], Awaitable[None]], stop: Stop) -> None:
    await gone()
    stop.request()


def leaving(request: Request) -> Callable[[], Awaitable[None]]:
    """Waits until the request's client has gone."""

    async def gone() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    return gone


async def context_of(connection: HTTPConnection) -> Context:
    context: Context = connection.app.state.context
    return context.of_caller(connection.scope)


async def _json_object(request: Request) -> dict[str, Json]:
    body = read_json(await request.body(), "The body")
    if not isinstance(body, dict):
        raise InputError("The body must be a JSON object.")
    return body


Ctx = Annotated[Context, Depends(context_of)]
Body = Annotated[dict[str, Json], Depends(_json_object)]


class _StrictJsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_then_handle(request: Request) -> Response:
            await _json_object(request)
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            checked = Request(request.scope, request.receive)
            checked._body = await request.body()
            return await handle(checked)

        return check_then_handle if self.body_field else handle


class Router(APIRouter):
    """Its typed bodies are strict JSON, whatever their Content-Type says: `curl -d` calls them a form."""

    def __init__(self, **options: Any) -> None:
        super().__init__(route_class=_StrictJsonRoute, **options)
