"""Remote models against Laya's real server, and against servers that misbehave."""

import json
import threading
import time
from email.utils import formatdate

import pytest
from tenacity import wait_none

import decisionlab
from decisionlab.backends.families.drift_set import drift_decisions
from decisionlab.backends.remote import base, client, rate_limit
from decisionlab.stopping import Stop
from support.asking import QUESTIONS, STATE, ask, card, flags, probabilities, trusting_lab
from support.checkpoints import keyword_model
from support.mock_http import Reply, mock_server, running
from support.providers import gemini_limit, openrouter_error, through_openrouter
from support.server import free_port
from support.tickets import write_tickets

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


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF", wait_none())
    monkeypatch.setattr(rate_limit, "FIRST_PAUSE_SECONDS", 0.01)


def ready(tmp_path, server, extra=""):
    lab = lab_for(tmp_path, server.url, extra)
    lab.require("far")
    server.requests.clear()
    return lab


@pytest.fixture
def laya_server(tiny_models, monkeypatch):
    from laya import Router
    from laya.serve import create_app

    monkeypatch.setenv("LAYA_API_KEY", KEY)
    router = Router(models={"english": str(tiny_models / "tiny_laya")}, device="cpu")
    router.preload(["english"])
    with running(create_app(router)) as url:
        yield url


def test_a_run_against_layas_server(laya_server, tmp_path):
    lab = lab_for(tmp_path, laya_server, 'model = "english"\napi_key_env = "LAYA_API_KEY"')
    report = decisionlab.run(write_tickets(count=24), "far", lab=lab)
    assert (report["models"]["far"]["answered"], report["verdict"]["headline"]) == (24, "None qualifies.")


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
    server.respond = lambda request: healthy(request, "jev-latest")
    ask(lab, "far")
    assert lab.facts("far").revision == f"jev-latest at {server.url}"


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
    "limit",
    [
        lambda: Reply({}, 429, {"Retry-After": 50}),
        lambda: Reply({}, 429, {"Retry-After": 7, "retry-after-ms": 50_000}),
        lambda: Reply({}, 429, {"Retry-After": formatdate(time.time() + 50, usegmt=True)}),
        lambda: Reply({}, 503, {"Retry-After": 50}),
        lambda: gemini_limit(50),
        lambda: through_openrouter(gemini_limit(50)),
        lambda: openrouter_error(429, "Slow down", headers={"X-RateLimit-Reset": f"{time.time() * 1000 + 50_000:.0f}"}),
    ],
)
def test_nothing_is_sent_during_a_wait_that_the_server_asks_for(server, tmp_path, limit):
    lab = ready(tmp_path, server)
    server.respond = lambda _: limit()
    assert all("limiting the rate" in ask(lab, "far")["error"] for _ in range(3))
    assert len(server.requests) == 1
    assert 7 < card(lab, "far")["wait_seconds"] <= 50


def test_a_short_wait_is_counted_as_a_call_and_not_as_the_models_time(server, tmp_path):
    lab, started = ready(tmp_path, server), time.monotonic()
    server.respond = lambda request: healthy(request) if server.requests[1:] else gemini_limit(0.3)
    result = ask(lab, "far")
    assert result["calls"] == 2 and result["ms"] < (time.monotonic() - started - 0.25) * 1000


def test_a_greeting_outlasts_a_rate_limit_and_settles_the_identity(server, tmp_path):
    server.respond = lambda request: healthy(request) if server.requests[4:] else gemini_limit(0.01)
    assert "as jev-1" in card(lab_for(tmp_path, server.url), "far")["revision"]


def test_a_server_that_was_down_is_tried_again_when_named(server, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "GREET_AGAIN_SECONDS", 0)
    lab, server.respond = lab_for(tmp_path, server.url), lambda _: Reply({}, 502)
    assert card(lab, "far")["status"] == "error"
    server.respond = healthy
    assert "answers" in ask(lab, "far")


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
        (Reply({"code": -1, "message": "Quota used up"}), 1, "(HTTP 200). Quota used up"),
        (Reply({"detail": {"error_type": "authentication_error", "message": "No API key"}}, 403), 1, "refused the key"),
        (Reply({"error": f"No route for {KEY[:15]}..."}, 404), 1, "No route for [key]"),
        (Reply({"answers": {"team": {"probs": {KEY + "\ud800": 1}}}}), 1, "unknown option '[key]?'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_spoils_only_its_own_answers(server, tmp_path, monkeypatch, reply, tries, error):
    monkeypatch.setenv("FAR_KEY", KEY)
    keyword_model(tmp_path / "models" / "near")
    lab = ready(tmp_path, server, 'api_key_env = "FAR_KEY"')
    server.respond = lambda _: reply
    results = lab.decide(STATE, QUESTIONS, "far,near")["results"]
    assert error in results["far"]["error"]
    assert KEY[:12] not in str(results)
    assert len(server.requests) == results["far"]["calls"] == tries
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
    assert len(server.requests) <= 1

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
