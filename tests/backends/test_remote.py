"""Remote models against Laya's real server, and against servers that misbehave."""

import json
import socket
import threading
import time
from email.utils import formatdate

import pytest

from decisionlab.backends.families.drift_set import drift_decisions
from decisionlab.backends.remote import client as endpoint
from decisionlab.stopping import Stop
from support.asking import QUESTIONS, STATE, ask, card, flags, probabilities, trusting_lab
from support.checkpoints import keyword_model
from support.mock_http import Reply, mock_server
from support.server import free_port, wait_until

KEY = "sk-live-0123456789abcdef"


def lab_for(tmp_path, url, extra="", **settings):
    (tmp_path / "models.toml").write_text(f'[far]\ntype = "systemone"\nurl = "{url}"\n{extra}')
    return trusting_lab(**settings)


def healthy(request, model="jev-1"):
    def answer(question):
        keys = list(question["criteria"] if question["type"] == "choice" else range(len(question["criteria"])))
        return {"probabilities": dict.fromkeys(keys, round(1 / len(keys), 2))}

    questions = request.body["questions"].items()
    return Reply(
        {"model": model, "answers": {n: {"noul": 0.9} if q["type"] == "noul" else answer(q) for n, q in questions}}
    )


@pytest.fixture
def server():
    with mock_server(healthy) as mock:
        yield mock


@pytest.fixture
def pauses(monkeypatch):
    """The waits between tries, recorded instead of waited."""
    asked, real = [], endpoint._pause_after

    def record(error, attempt):
        asked.append(pause := real(error, attempt))
        return pause and (pause if pause > endpoint.MAX_WAIT_SECONDS else 0)

    monkeypatch.setattr(endpoint, "_pause_after", record)
    return asked


def ready(tmp_path, server, extra=""):
    lab = lab_for(tmp_path, server.url, extra)
    lab.require("far")
    server.requests.clear()
    return lab


@pytest.fixture
def laya_server(tiny_models, monkeypatch):
    import uvicorn
    from laya import Router
    from laya.serve import create_app

    monkeypatch.setenv("LAYA_API_KEY", KEY)
    router = Router(models={"english": str(tiny_models / "tiny_laya")}, device="cpu")
    router.preload(["english"])
    running = uvicorn.Server(uvicorn.Config(create_app(router), log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        wait_until(lambda: running.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        running.should_exit = True
        thread.join()


def test_layas_server_gives_the_local_answers_and_its_cuts(laya_server, tiny_lab, tmp_path):
    lab = lab_for(tmp_path, laya_server, 'model = "english"\napi_key_env = "LAYA_API_KEY"')
    lab.require("far"), tiny_lab.require("tiny_laya")
    decisions = drift_decisions()
    for far, near in zip(lab.ask("far", decisions), tiny_lab.ask("tiny_laya", decisions), strict=True):
        assert probabilities(far) == pytest.approx(probabilities(near), abs=2e-4)
        assert far["network"] and far["tokens"] == near["tokens"]
    assert "state" in flags(ask(lab, "far", STATE * 40, {"q": {"type": "choice", "criteria": ["a", "b"]}}), "q")
    assert "refused the key, or needs one" in card(lab_for(tmp_path, laya_server), "far")["error"]


def test_the_request_keeps_option_order_and_carries_the_key_from_dotenv(server, tmp_path):
    (tmp_path / ".env").write_text(f"FAR_KEY={KEY}")
    lab = ready(tmp_path, server, 'api_key_env = "FAR_KEY"')
    result = ask(lab, "far")
    [request] = server.requests
    assert json.dumps(request.body) == json.dumps({"model": "jev-latest", "state": STATE, "questions": QUESTIONS})
    assert (request.path, request.headers["Authorization"]) == ("/v1/systemone", f"Bearer {KEY}")
    assert result["answers"]["angry"]["p_true"] == 0.9
    assert KEY not in str([result, lab.status()])


def test_the_revision_follows_the_model_behind_an_alias(server, tmp_path):
    lab = ready(tmp_path, server)
    assert lab.facts("far").revision == f"jev-latest as jev-1 at {server.url}"
    server.respond = lambda request: healthy(request, "jev-2")
    ask(lab, "far")
    assert "jev-2" in lab.facts("far").revision


def test_decisions_are_asked_at_once(server, tmp_path):
    lab, together = ready(tmp_path, server), threading.Barrier(4, timeout=20)
    server.respond = lambda request: (together.wait(), healthy(request))[1]
    assert all("answers" in result for result in lab.ask("far", drift_decisions()[:4]))


@pytest.mark.parametrize("variable", ["HF_TOKEN", "A_COPY"])
def test_the_hub_token_goes_nowhere_else(server, tmp_path, monkeypatch, variable):
    monkeypatch.setenv("HF_TOKEN", KEY)
    monkeypatch.setenv("A_COPY", KEY)
    refused = card(lab_for(tmp_path, server.url, f'api_key_env = "{variable}"'), "far")
    assert refused["error"] == "HF_TOKEN goes only to Hugging Face."
    assert not server.requests
    ask(lab_for(tmp_path, server.url), "far")
    assert not any("Authorization" in request.headers for request in server.requests)


@pytest.mark.parametrize(("value", "error"), [("", "FAR_KEY, which is not set"), ("two\nlines", "cannot have")])
def test_an_unusable_key(server, tmp_path, monkeypatch, value, error):
    monkeypatch.setenv("FAR_KEY", value)
    assert error in card(lab_for(tmp_path, server.url, 'api_key_env = "FAR_KEY"'), "far")["error"]


@pytest.mark.parametrize(
    ("headers", "pause"),
    [
        (lambda: {"Retry-After": 7}, 7),
        (lambda: {"Retry-After": 7, "retry-after-ms": 250}, 0.25),
        (lambda: {"Retry-After": formatdate(time.time() + 20, usegmt=True)}, pytest.approx(15, abs=5)),
    ],
)
def test_a_rate_limit_is_waited_out(server, tmp_path, pauses, headers, pause):
    lab = ready(tmp_path, server)
    server.respond = lambda request: healthy(request) if server.requests[1:] else Reply({}, 429, headers())
    assert "answers" in ask(lab, "far")
    assert pauses == [pause]


@pytest.mark.parametrize(
    ("reply", "tries", "error"),
    [
        (Reply({}, 429, {"Retry-After": "soon"}), 3, "is limiting the rate (HTTP 429)."),
        (Reply({}, 429, {"Retry-After": 3600}), 1, "asks for a wait of 3600 s"),
        (Reply({"error": {"message": f"Bad {KEY}"}}, 500), 3, "failed (HTTP 500). Bad [key]"),
        (Reply({"detail": [{"msg": "Too many levels"}]}, 422), 1, "(HTTP 422). Too many levels"),
        (Reply({"error": f"Bad {KEY[:15]}"}, 401), 1, "refused the key"),
        (Reply(b"{", headers={"Content-Length": 99}), 3, "broke off"),
        (Reply(b"<html>"), 1, "not a JSON object"),
        (Reply(b"[" * 100_000), 1, "not a JSON object"),
        (Reply(b" " * 5 * 2**20), 1, "larger than 4 MB"),
        (Reply({"code": -1}), 1, "has no answers"),
        (Reply({"answers": {"team": {"probs": {KEY + "\ud800": 1}}}}), 1, "unknown option '[key]?'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_spoils_only_its_own_answers(server, tmp_path, monkeypatch, pauses, reply, tries, error):
    monkeypatch.setenv("FAR_KEY", KEY)
    keyword_model(tmp_path / "models" / "near")
    lab = ready(tmp_path, server, 'api_key_env = "FAR_KEY"')
    server.respond = lambda _: reply
    results = lab.decide(STATE, QUESTIONS, "far,near")["results"]
    assert error in results["far"]["error"]
    assert KEY[:12] not in str(results)
    assert len(server.requests) == tries
    assert results["near"]["answers"]["team"]["choice"] == "bug"


def test_a_redirect_is_not_followed(server, tmp_path):
    with mock_server(healthy) as elsewhere:
        server.respond = lambda _: Reply(b"", 307, {"Location": f"{elsewhere.url}/v1/systemone"})
        assert "redirects elsewhere" in card(lab_for(tmp_path, server.url), "far")["error"]
        assert not elsewhere.requests


def test_a_silent_server_meets_the_time_limit_or_a_cancel(server, tmp_path):
    over, stop = threading.Event(), Stop()
    server.respond = lambda _: (over.wait(60), Reply())[1]
    assert "no answer within 0.05 s." in ask(lab_for(tmp_path, server.url, "timeout = 0.05"), "far")["error"]

    server.respond = healthy
    lab = ready(tmp_path, server, "timeout = 600")
    server.respond = lambda _: (stop.request(), over.wait(60), Reply())[2]
    with stop.watching():
        assert ask(lab, "far") == {"error": "Cancelled."}
    over.set()


def test_a_dead_server(tmp_path):
    dead = card(lab_for(tmp_path, f"http://127.0.0.1:{free_port()}"), "far")
    assert dead["error"].startswith("Cannot connect to the server")
    assert dead["remote"] and "data leaves this machine" in dead["note"]
