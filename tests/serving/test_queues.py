"""Served calls under load: batches, limits, and what they never wait for."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from decisionlab import Lab
from decisionlab.decisions import Limits, parse_decision
from decisionlab.web import guards, queues, served
from support.checkpoints import TRUSTED, keyword_model
from support.helpdesk import DESCRIBED, tickets
from support.mock_http import Reply, mock_server
from support.server import client, wait_until

QUESTIONS = {"team": DESCRIBED}
DECISION = parse_decision("my parcel", QUESTIONS, Limits())


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models/small", throws_on="boom")
    keyword_model(tmp_path / "models/large")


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
            assert self.opened.wait(20)
            return predict(decisions)

        backend.predict = held


def caller(lab):
    """`call(model, state)` starts a call, and returns its task."""
    http = httpx.AsyncClient(transport=httpx.ASGITransport(client(lab).app), base_url="http://localhost")

    def call(model, state="my parcel"):
        body = {"model": model, "state": state, "questions": QUESTIONS}
        return asyncio.create_task(asyncio.wait_for(http.post("/v1/systemone", json=body), 10))

    return call


def run_async(coroutine):
    """On a thread of its own, because Playwright keeps a loop running on this one once a browser test has run."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def in_a_loop(test):
    return lambda: run_async(test())


@in_a_loop
async def test_a_crowd_is_batched_and_each_caller_gets_its_own_answer():
    lab = Lab()
    gate, call, rows = Gate(lab, "small"), caller(lab), tickets(127)
    calls = [call("small", text) for text, _ in [*rows, ("boom", None)]]
    await asyncio.sleep(0.1)
    gate.opened.set()
    *replies, failed = await asyncio.gather(*calls)
    assert [reply.json()["answers"]["team"]["choice"] for reply in replies] == [team for _, team in rows]
    assert failed.status_code == 409 and max(gate.sizes) > 16


@pytest.mark.parametrize("limit", ["count", "bytes", "wait"])
def test_a_full_queue_says_when_to_try_again_and_spares_other_models(limit, monkeypatch):
    lab = Lab(max_queued_calls={"count": 1, "bytes": 3, "wait": 1000}[limit])
    monkeypatch.setattr(queues, "WAIT_SECONDS", 0.01 if limit == "wait" else 60)
    gate = Gate(lab, "large")

    async def crowd():
        call = caller(lab)
        running = call("large")
        await asyncio.to_thread(gate.entered.wait, 10)
        waiting = call("large", "x" * (150_000 if limit == "bytes" else 1))
        await asyncio.sleep(0.2)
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
    await asyncio.to_thread(gate.entered.wait, 10)
    assert (await caller(lab)("small")).status_code == 200 and not study.done()
    gate.opened.set()
    assert (await study)[0]["contended"]
    assert "contended" not in lab.ask("large", [DECISION])[0]


def test_a_served_call_cuts_into_a_studys_batch_on_the_same_model(tmp_path):
    keyword_model(tmp_path / "models/small", delay=0.01)
    lab = Lab()
    gate = Gate(lab, "small")
    gate.opened.set()
    lab.serve("small", [DECISION])
    gate.entered.clear()
    study = threading.Thread(target=lab.ask, args=("small", [DECISION] * 40))
    study.start()
    gate.entered.wait(10)
    lab.serve("small", [DECISION] * 3)
    study.join()
    assert sum(gate.sizes) == 44 and gate.sizes[-1] != 3


@in_a_loop
async def test_a_hanging_server_holds_up_only_its_own_calls():
    released = threading.Event()

    def respond(request):
        if "team" in request.body["questions"]:
            released.wait(20)
        probabilities = {"billing": 0, "delivery": 1, "account": 0}
        return Reply({"answers": {"hello": {"noul": 1}, "team": {"probabilities": probabilities}}})

    with mock_server(respond) as server:
        Path("models.toml").write_text(f'[far]\ntype = "systemone"\nurl = "{server.url}"\n')
        call = caller(Lab())
        hanging = [call("far") for _ in range(50)]
        await asyncio.to_thread(wait_until, lambda: len(server.requests) > 1 or hanging[0].done(), 10)
        assert (await call("small")).status_code == 200
        assert [one.result().text for one in hanging if one.done()] == []
        released.set()
        assert {reply.status_code for reply in await asyncio.gather(*hanging)} == {200}


def test_a_call_past_its_time_limit_is_answered_and_never_reaches_the_model(monkeypatch):
    monkeypatch.setattr(served, "WATCH_AFTER_SECONDS", 0.01)
    lab = Lab(max_decide_seconds=0.2)
    gate = Gate(lab, "large")

    async def late():
        call = caller(lab)
        running = call("large")
        await asyncio.to_thread(gate.entered.wait, 10)
        for reply in await asyncio.gather(running, call("large"), call("large")):
            assert reply.json()["detail"]["message"] == "Stopped at the time limit of 0.2 s."
        gate.opened.set()
        assert (await call("large")).status_code == 200 and gate.sizes == [1, 1]

    run_async(late())


@pytest.mark.parametrize(("pause", "chunk", "status"), [(5, 10_000, 408), (0.02, 1, 408), (0.02, 10_000, 201)])
def test_an_upload_that_stalls_or_trickles_times_out_and_a_slow_one_does_not(monkeypatch, pause, chunk, status):
    monkeypatch.setattr(guards, "STALL_SECONDS", 0.3)

    async def parts():
        for _ in range(25):
            yield b"x" * chunk
            await asyncio.sleep(pause)

    http = httpx.AsyncClient(transport=httpx.ASGITransport(client(Lab()).app), base_url="http://localhost")
    assert run_async(http.post("/api/uploads", content=parts())).status_code == status
