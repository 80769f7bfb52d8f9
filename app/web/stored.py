"""The server's store: on disk for the owner, and in capped memory for visitors."""

from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Request

from ..decisions import Decision
from ..errors import NotFound, quoted
from ..store import Store, memory_store, open_store
from ..studies.runs.stored import comparison
from .context import Context, Ctx


def store_of(ctx: Context) -> Store:
    return ctx.service(_store)


def _store(ctx: Context) -> Store:
    return memory_store() if ctx.visitor else open_store(ctx.settings)


def context_for_reading(ctx: Context, run_id: str | None) -> Context:
    """The owner's context where DLAB_OPEN lets a visitor read the stored runs, unless the run is a visitor's own."""
    if not (ctx.visitor and "runs" in ctx.settings.dlab_open):
        return ctx
    with suppress(NotFound):
        if run_id is not None and store_of(ctx).get(run_id):
            return ctx
    return ctx.owner


def _readable_store(request: Request, ctx: Ctx) -> Store:
    return store_of(context_for_reading(ctx, request.path_params.get("run_id")))


ReadStore = Annotated[Store, Depends(_readable_store)]
"""For a route that only reads runs: the store that holds the route's `run_id`, or whose runs the caller may list."""


def stored_decision(ctx: Context, run_id: str, case_id: int | str) -> Decision:
    ctx = context_for_reading(ctx, run_id)
    comparison(store_of(ctx), run_id)
    if not (str(case_id).isdecimal() and len(str(case_id)) < 12):
        raise NotFound(f"This run has no case {quoted(case_id)}.")
    return store_of(ctx).cases(run_id).case(int(case_id)).decision
