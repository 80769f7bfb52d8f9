"""What every router shares: the lab, the jobs, strict bodies, and the way to call a model from a request."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from ..decisions import Json, read_json
from ..errors import Busy, Forbidden, InputError
from ..lab import Lab
from ..stopping import Stop
from ..studies.jobs import Jobs

T = TypeVar("T")


class Context:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.settings = lab.settings
        self.jobs = Jobs()
        self._places = threading.BoundedSemaphore(lab.settings.max_pending_decides)
        self._services: dict[Callable[..., object], Json] = {}
        self._making = threading.RLock()

    def service(self, make: Callable[["Context"], T]) -> T:
        """The server's one `make(context)`, made on first use: a store, the live episodes."""
        with self._making:
            if make not in self._services:
                self._services[make] = make(self)
            made: T = self._services[make]
            return made

    def refuse_if_shared(self, action: str) -> None:
        if self.settings.shared:
            raise Forbidden(f"A shared lab cannot {action}. Run DecisionLab on your own computer for that.")

    @contextmanager
    def admitted(self, rounds: int = 1) -> Iterator[Stop]:
        """A place among the decisions in flight, and the switch that ends the work at the time limit."""
        if not self._places.acquire(blocking=False):
            limit = self.settings.max_pending_decides
            raise Busy(f"{limit} decisions are in flight, which is the limit (MAX_PENDING_DECIDES). Try again shortly.")
        stop = Stop(self.settings.max_decide_seconds * rounds)
        try:
            yield stop
        finally:
            stop.request()
            self._places.release()

    async def with_models(self, gone: Callable[[], Awaitable[None]], work: Callable[[], T], rounds: int = 1) -> T:
        """Do work that calls models: within the limits, off the event loop, and only until `gone` returns."""
        with self.admitted(rounds) as stop, stop.watching():
            watcher = asyncio.create_task(stop_when(gone, stop))
            try:
                return await run_in_threadpool(work)
            finally:
                watcher.cancel()


async def stop_when(gone: Callable[[], Awaitable[None]], stop: Stop) -> None:
    await gone()
    stop.request()


def leaving(request: Request) -> Callable[[], Awaitable[None]]:
    """Waits until the request's client has gone."""

    async def gone() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    return gone


async def _context(connection: HTTPConnection) -> Context:
    context: Context = connection.app.state.context
    return context


async def _json_object(request: Request) -> dict[str, Json]:
    body = read_json(await request.body(), "The body")
    if not isinstance(body, dict):
        raise InputError("The body must be a JSON object.")
    return body


Ctx = Annotated[Context, Depends(_context)]
Body = Annotated[dict[str, Json], Depends(_json_object)]
