"""Several decisions in, one line of JSON out for each answer as soon as it is ready."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from ..analysis import scoreboard
from ..datasets import load_demos
from ..decisions import RUN_LIMITS, Case, Json, Result, parse_decision, write_json
from ..errors import NotFound, unknown
from ..lab import Lab
from ..stopping import Stop
from .context import Context, Ctx, Router, leaving, stop_when
from .stored import stored_decision

MAX_DECISIONS = 200
MAX_ROUNDS = 15  # a scoreboard may take this many times the limit of one decision

router = Router()


class Asked(BaseModel):
    models: list[str] | str | None = None


class Item(BaseModel):
    """A demo, a stored case, or a decision written out. A stored case with `questions` is that case, edited."""

    demo: str | None = None
    run: str | None = None
    case: int | str = 0
    state: Json = None
    questions: Json = None


class Batch(Asked):
    decisions: list[Item] = Field(min_length=1, max_length=MAX_DECISIONS)
    score: bool = False


async def _until_sent() -> AsyncIterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@router.post("/stream")
async def stream(
    batch: Batch, request: Request, ctx: Ctx, until_sent: Annotated[ExitStack, Depends(_until_sent)]
) -> StreamingResponse:
    keys = ctx.lab.select(batch.models)
    stop = until_sent.enter_context(ctx.admitted(rounds=min(len(batch.decisions), MAX_ROUNDS)))
    cases = await run_in_threadpool(lambda: [case_of(ctx, item) for item in batch.decisions])
    until_sent.callback(asyncio.create_task(stop_when(leaving(request), stop)).cancel)

    def work(send: Callable[[Json], object]) -> None:
        with stop.watching():
            results = _answer(ctx.lab, keys, cases, stop, send)
        if batch.score and not stop.due:
            send({"summary": scoreboard(cases, results)})

    return StreamingResponse(_lines(work), media_type="application/x-ndjson")


def case_of(ctx: Context, item: Item) -> Case:
    if item.demo is not None:
        demos = {demo.case.id: demo.case for demo in load_demos()}
        if item.demo not in demos:
            raise NotFound(unknown("demo", item.demo, demos))
        return demos[item.demo]
    if item.run is not None:
        stored = stored_decision(ctx, item.run, item.case)
        return Case("", stored if item.questions is None else parse_decision(item.state, item.questions, RUN_LIMITS))
    return Case("", parse_decision(item.state, item.questions, ctx.lab.limits))


def _answer(
    lab: Lab, keys: Sequence[str], cases: Sequence[Case], stop: Stop, send: Callable[[Json], object]
) -> dict[str, list[Result]]:
    results = {key: [Result()] * len(cases) for key in keys}

    def emit(key: str, index: int, result: Result) -> None:
        results[key][index] = result
        stopped = {"stopped": True} if "error" in result and stop.due else {}
        send({"model": key, "index": index, "result": result} | stopped)

    lab.answer_each(keys, [case.decision for case in cases], emit)
    return results


async def _lines(work: Callable[[Callable[[Json], object]], None]) -> AsyncIterator[str]:
    """Run `work` in a thread, and yield what it sends."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str] = asyncio.Queue()
    worker = asyncio.create_task(
        run_in_threadpool(work, lambda value: loop.call_soon_threadsafe(lines.put_nowait, write_json(value) + "\n"))
    )
    worker.add_done_callback(lambda _: lines.put_nowait(""))
    while line := await lines.get():
        yield line
    await worker
