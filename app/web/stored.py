"""The server's store: on disk, or in capped memory on a shared lab."""

from ..decisions import Decision
from ..errors import NotFound, quoted
from ..store import Store, memory_store, open_store
from ..studies.runs.report import comparison
from .context import Context


def store_of(ctx: Context) -> Store:
    return ctx.service(_store)


def _store(ctx: Context) -> Store:
    return memory_store() if ctx.settings.shared else open_store(ctx.settings)


def stored_decision(ctx: Context, run_id: str, case_id: int | str) -> Decision:
    comparison(store_of(ctx), run_id)
    if not (str(case_id).isdecimal() and len(str(case_id)) < 12):
        raise NotFound(f"This run has no case {quoted(case_id)}.")
    return store_of(ctx).sheet(run_id).case(int(case_id)).decision
