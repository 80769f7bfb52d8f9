"""Served calls under load: batches, limits, and what they never wait for."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path

import httpx
import pytest

from decisionlab import Lab
from decisionlab.decisions import Limits, parse_decision
from decisionlab.web import queues, served
from support.checkpoints import TRUSTED, keyword_model
from support.helpdesk import DESCRIBED, tickets
from support.mock_http import Reply, mock_server
from support.server import client, wait_until

PATIENCE = 120  # seconds, which only a failing test waits for
QUESTIONS = {"team": DESCRIBED}
DECISION = parse_decision("my parcel", QUESTIONS, Limits())


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models/small", throws_on="boom")
    keyword_model(tmp_path / "models/large")


@pytest.fixture
def queued(monkeypatch):
    """`await queued(n)` returns once n calls have joined a queue."""
    ask, asked = queues.ModelQueue.ask, []

    def counting(*arguments):
        asked.append(result := ask(*arguments))
        return result

    monkeypatch.setattr(queues.ModelQueue, "ask", counting)
    monkeypatch.setattr(queues, "WAIT_SECONDS", PATIENCE)
    return lambda count: asyncio.to_thread(wait_until, lambda: len(asked) >= count)


class Gate:
    """Holds a model inside its next batch until it is opened, and notes the size of every batch."""

    def __init__(self, lab, key):
        lab.require(key)
        self.entered, self.opened, self.sizes = threading.Event(), threading.Event(), []
        backend = lab._handle(key).backend
        predict = backend.predict

        def held(decisions):
            self.sizes.append(len(decisions))
            self.entered.set()
            assert self.opened.wait(PATIENCE)
            return predict(decisions)

        backend.predict = held


def caller(lab):
    """`call(model, state)` starts a call, and returns its task."""
    http = httpx.AsyncClient(transport=httpx.ASGITransport(client(lab).app), base_url="http://localhost")

    def call(model, state="my parcel"):
        body = {"model": model, "state": state, "questions": QUESTIONS}
        return asyncio.create_task(asyncio.wait_for(http.post("/v1/systemone", json=body), PATIENCE))

    return call


def run_async(coroutine):
    """On a thread of its own, because Playwright keeps a loop running on this one once a browser test has run."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def in_a_loop(test):
    return wraps(test)(lambda **fixtures: run_async(test(**fixtures)))


@in_a_loop
async def test_a_crowd_is_batched_and_each_caller_gets_its_own_answer(queued, monkeypatch):
    monkeypatch.setattr(queues, "BATCH_SECONDS", 100 * PATIENCE)
    lab = Lab()
    gate, call, rows = Gate(lab, "small"), caller(lab), tickets(127)
    calls = [call("small", text) for text, _ in [*rows, ("boom", None)]]
    await queued(len(calls))
    gate.opened.set()
    *replies, failed = await asyncio.gather(*calls)
    assert [reply.json()["answers"]["team"]["choice"] for reply in replies] == [team for _, team in rows]
    assert failed.status_code == 409 and max(gate.sizes) > 16


@pytest.mark.parametrize("limit", ["count", "bytes", "wait"])
def test_a_full_queue_says_when_to_try_again_and_spares_other_models(limit, monkeypatch, queued):
    lab = Lab(max_queued_calls={"count": 1, "bytes": 3, "wait": 1000}[limit])
    monkeypatch.setattr(queues, "WAIT_SECONDS", 0 if limit == "wait" else PATIENCE)
    gate = Gate(lab, "large")

    async def crowd():
        call = caller(lab)
        running = call("large")
        await asyncio.to_thread(gate.entered.wait, PATIENCE)
        waiting = call("large", "x" * (150_000 if limit == "bytes" else 1))
        await queued(2)
        await asyncio.sleep(0.05)  # so that even a coarse clock has moved
        refused, other = await call("large"), await call("small")
        gate.opened.set()
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert [reply.status_code for reply in (other, await running, await waiting, await call("large"))] == [200] * 4

    run_async(crowd())


@in_a_loop
async def test_a_served_call_goes_ahead_of_a_study_whose_timing_then_says_so():
    lab = Lab()
    gate = Gate(lab, "large")
    lab.require("small")
    study = asyncio.create_task(asyncio.to_thread(lab.ask, "large", [DECISION]))
    await asyncio.to_thread(gate.entered.wait, PATIENCE)
    assert (await caller(lab)("small")).status_code == 200 and not study.done()
    gate.opened.set()
    assert (await study)[0]["contended"]
    assert "contended" not in lab.ask("large", [DECISION])[0]


def test_a_served_call_cuts_into_a_studys_batch_on_the_same_model():
    lab = Lab()
    gate = Gate(lab, "small")
    gate.opened.set()
    lab.serve("small", [DECISION])
    gate.entered.clear()
    gate.opened.clear()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(lab.ask, "small", [DECISION] * 40)
        gate.entered.wait(PATIENCE)
        pool.submit(lab.serve, "small", [DECISION] * 3)
        wait_until(lab._handle("small").lock._next.locked)
        gate.opened.set()
    assert (gate.sizes[:3], sum(gate.sizes)) == ([1, 1, 3], 44)


@in_a_loop
async def test_a_hanging_server_holds_up_only_its_own_calls(queued):
    released = threading.Event()

    def respond(request):
        if "team" in request.body["questions"]:
            released.wait(PATIENCE)
        probabilities = {"billing": 0, "delivery": 1, "account": 0}
        return Reply({"answers": {"hello": {"noul": 1}, "team": {"probabilities": probabilities}}})

    with mock_server(respond) as server:
        Path("models.toml").write_text(f'[far]\ntype = "systemone"\nurl = "{server.url}"\n')
        call = caller(Lab())
        hanging = [call("far") for _ in range(50)]
        await queued(50)
        await asyncio.to_thread(wait_until, lambda: len(server.requests) > 1 or hanging[0].done())
        assert (await call("small")).status_code == 200
        assert [one.result().text for one in hanging if one.done()] == []
        released.set()
        assert {reply.status_code for reply in await asyncio.gather(*hanging)} == {200}


def test_a_call_past_its_time_limit_is_answered_and_never_reaches_the_model(monkeypatch):
    monkeypatch.setattr(served, "WATCH_AFTER_SECONDS", 0.01)
    lab = Lab()
    gate = Gate(lab, "large")

    async def late():
        call = caller(lab)
        running = call("large")
        await asyncio.to_thread(gate.entered.wait, PATIENCE)
        with monkeypatch.context() as patch:
            patch.setitem(vars(lab.settings), "max_decide_seconds", 0.2)
            for reply in await asyncio.gather(call("large"), call("large")):
                assert reply.json()["detail"]["message"] == "Stopped at the time limit of 0.2 s."
        gate.opened.set()
        assert [(await one).status_code for one in (running, call("large"))] == [200, 200] and gate.sizes == [1, 1]

    run_async(late())


@pytest.mark.parametrize(("pause", "chunk", "status"), [(25, 200_000, 408), (2, 1, 408), (2, 200_000, 201)])
def test_an_upload_that_stalls_or_trickles_times_out_and_a_slow_one_does_not(pause, chunk, status):
    skipped = []  # seconds by which the loop's clock has been put forward

    async def parts():
        for _ in range(25):
            yield b"x" * chunk
            await asyncio.sleep(0)
            skipped.append(pause)
            await asyncio.sleep(0.001)

    async def upload():
        loop = asyncio.get_running_loop()
        loop.time = lambda real=loop.time: real() + sum(skipped)
        return await http.post("/api/uploads", content=parts())

    http = httpx.AsyncClient(transport=httpx.ASGITransport(client(Lab()).app), base_url="http://localhost")
    assert run_async(upload()).status_code == status
