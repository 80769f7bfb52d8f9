"""Starting and stopping the server."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from ..backends.scheduling import lower_priority
from ..errors import InputError, LabError
from ..lab import Lab
from ..serving.upkeep import housekeeping
from ..settings import Settings
from .app import create_app
from .context import Context
from .front import front
from .guards import Guards
from .served import ServedCalls
from .targets import models_to_serve
from .transport import JoinedWritesProtocol

LAST_CALLS_SECONDS = 1  # the port stays open, for calls that have been sent but not yet read
DRAIN_SECONDS = 25  # docker-compose.yml and Kubernetes wait 30
SWITCH_SECONDS = 0.001  # how long a served call waits for Python's lock each time that a study holds it; usually 0.005


class _Running(NamedTuple):
    server: uvicorn.Server
    thread: threading.Thread
    url: str


def serve(settings: Settings, port: int, announce: Callable[[str], None], policies_only: bool = False) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the calls in flight. On a Space the address is Gradio's own."""
    on_space = bool(settings.space_id or settings.spaces_zero_gpu)
    if on_space and policies_only:
        raise InputError("A Space needs Gradio, so it cannot serve with --policies-only.")
    sys.setswitchinterval(SWITCH_SECONDS)
    context = Context(_zero_gpu_lab(settings) if settings.spaces_zero_gpu else Lab(settings))
    context.policies_only = policies_only
    gradio = None if on_space or policies_only else _DeferredApp()
    starter = threading.Thread(target=_start_up(context, gradio), name="start-up", daemon=True)
    if on_space:
        from .endpoint import launch

        running = _Running(*launch(context))
    else:
        app = create_app(context)
        running = _listen(front(app, gradio, settings) if gradio else Guards(app, settings), settings, port)
    signals = _catch_signals()
    announce(running.url)
    starter.start()
    with context.on_shutdown, housekeeping(context.service(ServedCalls).recorder):
        _wait(lambda: bool(signals), running.thread)
        running.server.config.timeout_lame_duck = LAST_CALLS_SECONDS
        running.server.should_exit = True
        deadline = time.monotonic() + DRAIN_SECONDS
        _wait(lambda: len(signals) > 1 or time.monotonic() > deadline, running.thread)


def _catch_signals() -> list[int]:
    """The list grows with each SIGTERM or Ctrl-C."""
    caught: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: caught.append(number))
    if sys.platform != "win32":  # ZeroGPU's forked worker must still end when it is told to
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    return caught


def _wait(enough: Callable[[], bool], thread: threading.Thread) -> None:
    while thread.is_alive() and not enough():
        thread.join(0.1)


def _start_up(context: Context, gradio: "_DeferredApp | None") -> Callable[[], None]:
    """Mark the models as loading now. The function loads those of policies, then Gradio, then the rest."""
    lab, settings = context.lab, context.settings
    first = [] if settings.spaces_zero_gpu else models_to_serve(context)
    others = [] if settings.spaces_zero_gpu or context.policies_only else settings.load_order or lab.order
    if first and not context.policies_only:
        lab.on_device(lower_priority)  # before torch starts its own threads from there, which inherit it
    loaders = lab.schedule(first), lab.schedule(key for key in others if key not in first)

    def start_up() -> None:
        # One after another: torch and Gradio share libraries, which two threads must not import at once.
        _run_then_freeze(loaders[0].run)
        if gradio:
            _run_then_freeze(lambda: gradio.load(context))
        _run_then_freeze(loaders[1].run)

    return start_up


def _run_then_freeze(step: Callable[[], None]) -> None:
    """A full garbage collection stops every call while it walks the libraries' objects, so it is told to skip them."""
    step()
    gc.collect()
    gc.freeze()


def _listen(app: ASGIApp, settings: Settings, port: int) -> _Running:
    address = settings.dlab_listen or settings.dlab_bind
    _check_free(address, port)
    config = uvicorn.Config(  # its loop is uvloop, wherever that is installed
        app,
        address,
        port,
        http=JoinedWritesProtocol,
        lifespan="off",
        log_level="warning",
        access_log=False,
        server_header=False,
        ws_max_size=settings.max_body_bytes,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, name="server", daemon=True)
    thread.start()
    while not server.started:
        thread.join(0.01)
        if not thread.is_alive():
            raise LabError(f"The server could not start on {address}:{port}.")
    host = "localhost" if address in ("127.0.0.1", "0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    return _Running(server, thread, f"http://{host}:{port}")


class _DeferredApp:
    """Gradio's app, which takes seconds to import. Its first request waits for it, and starts it."""

    def __init__(self) -> None:
        self._app: Future[FastAPI] = Future()
        self._started = asyncio.Event()
        self._life: asyncio.Task[None] | None = None

    def load(self, context: Context) -> None:
        try:
            from .endpoint import mounted

            self._app.set_result(mounted(context))
        except Exception as error:  # the rest of the lab works without it
            self._app.set_exception(error)
            logging.getLogger("decisionlab").exception("Gradio did not start")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = await asyncio.wrap_future(self._app)
        self._life = self._life or asyncio.create_task(self._live(app))
        await self._started.wait()
        await app(scope, receive, send)

    async def _live(self, app: FastAPI) -> None:
        """In a task, which the loop cancels as it ends, so that Gradio's lifespan is left in order."""
        try:
            async with app.router.lifespan_context(app):
                self._started.set()
                with suppress(asyncio.CancelledError):
                    await asyncio.Event().wait()
        finally:
            self._started.set()


def _zero_gpu_lab(settings: Settings) -> Lab:
    from .zerogpu import ZeroGpuLab

    lab = ZeroGpuLab(settings)
    lab.load()  # the platform takes over the weights at launch
    return lab


def _check_free(address: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise LabError(f"Cannot listen on {address}:{port}: {reason}. Choose another --port or DLAB_BIND.") from None
