"""Gradio's side of the lab: the one endpoint `/decide`. Importing this takes seconds."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from threading import Thread
from typing import Any

import gradio as gr
import uvicorn
from fastapi import FastAPI, Request
from gradio.context import LocalContext
from spaces.zero.gradio import get_event
from starlette.types import ASGIApp, Receive, Scope, Send

from ..decisions import parse_decision, read_json, state_from_text
from ..errors import LabError
from .app import create_app
from .context import Context
from .front import front

_QUIET: dict[str, Any] = {"ssr_mode": False, "mcp_server": False, "enable_monitoring": False, "run_history": False}


def mounted(context: Context) -> FastAPI:
    """Gradio as an app, for a server that is already up."""
    with gr.Blocks() as blocks:
        gr.api(_decider(context), api_name="decide", concurrency_limit=None)
    _calm(blocks)
    app: FastAPI = gr.mount_gradio_app(FastAPI(), blocks, "", **_QUIET)
    return app


def launch(context: Context) -> tuple[uvicorn.Server, Thread, str]:
    """On a Space, Gradio must start the server itself, because ZeroGPU hooks that. Also returns its address."""
    lab = create_app(context)

    async def lab_as_visitor(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":  # ZeroGPU finds the visitor's token here, and charges their own quota
            LocalContext.request.set(gr.Request(Request(scope)))
            # `spaces` finds the port here, and closes that port's sockets in its forked worker.
            LocalContext.blocks.set(server.get_blocks())
        await lab(scope, receive, send)

    class Server(gr.Server):  # type: ignore[misc]
        def build_middleware_stack(self) -> ASGIApp:
            return front(lab_as_visitor, super().build_middleware_stack(), context.settings)

    server = Server(openapi_url=None)
    server.api(_decider(context), name="decide", concurrency_limit=None)
    _, url, _ = server.launch(
        share=False, num_workers=0, prevent_thread_lock=True, quiet=True, _frontend=False, **_QUIET
    )
    _calm(server.get_blocks())
    running = server.get_blocks().server
    running.config.ws_max_size = context.settings.max_body_bytes
    return running, running.thread, str(url).rstrip("/")


def _calm(blocks: Any) -> None:
    queue = blocks._queue
    queue.max_size = None  # ZeroGPU's default is one waiting call; the lab has its own limit
    # An idle queue wakes a thousand times a second, and takes that time from the models.
    queue.sleep_when_free, queue.progress_update_sleep_when_free = 0.02, 1


def _decider(context: Context) -> Callable[[str, str, str], Awaitable[dict[str, Any]]]:
    async def decide(state: str, questions_json: str, models: str = "") -> dict[str, Any]:
        """Ask the models about a state. `models` is keys separated by commas, or empty for all."""
        request = getattr(LocalContext.request.get(None), "request", None)
        caller = context.of_caller(request.scope if request else {})
        lab = caller.lab
        try:
            decision = parse_decision(state_from_text(state), read_json(questions_json, "questions_json"), lab.limits)
            return await caller.with_models(_abandoned, partial(lab.compare, lab.select(models), decision))
        except LabError as error:
            raise gr.Error(str(error), print_exception=False) from None

    return decide


async def _abandoned() -> None:
    event = get_event()
    while event is None or event.alive:
        await asyncio.sleep(0.1)
