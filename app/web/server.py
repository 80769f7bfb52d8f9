"""Starting the server."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack

import uvicorn
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from ..errors import LabError
from ..lab import Lab
from ..settings import Settings
from .app import create_app
from .context import Context
from .front import front


def serve(settings: Settings, port: int, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. On a Space the address is Gradio's own."""
    lab = _zero_gpu_lab(settings) if settings.spaces_zero_gpu else Lab(settings)
    loader = lab.schedule([] if settings.spaces_zero_gpu else settings.load_order or lab.order)
    if settings.space_id or settings.spaces_zero_gpu:
        from .endpoint import launch

        announce(launch(Context(lab)))
    else:
        _start_here(Context(lab), port, announce)
    loader.start()  # only now: torch and Gradio share libraries, which two threads must not import at once
    while True:
        time.sleep(3600)


def _start_here(context: Context, port: int, announce: Callable[[str], None]) -> None:
    """The page comes up first, and Gradio joins it seconds later."""
    settings, gradio = context.settings, _Latecomer()
    address = settings.dlab_listen or settings.dlab_bind
    _check_free(address, port)
    app = front(create_app(context), gradio, settings)
    config = uvicorn.Config(
        app, address, port, lifespan="off", log_level="warning", ws_max_size=settings.max_body_bytes
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, name="server", daemon=True)
    thread.start()
    while not server.started:
        thread.join(0.01)
        if not thread.is_alive():
            raise LabError(f"The server could not start on {address}:{port}.")
    host = "localhost" if address in ("127.0.0.1", "0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    announce(f"http://{host}:{port}")

    from .endpoint import mounted

    gradio.app.set_result(mounted(context))


class _Latecomer:
    """An app that is not there yet. Its first request waits for it, and starts it."""

    def __init__(self) -> None:
        self.app: Future[FastAPI] = Future()
        self._starting = asyncio.Lock()
        self._life: AsyncExitStack | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = await asyncio.wrap_future(self.app)
        async with self._starting:
            if self._life is None:
                self._life = AsyncExitStack()
                await self._life.enter_async_context(app.router.lifespan_context(app))
        await app(scope, receive, send)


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
