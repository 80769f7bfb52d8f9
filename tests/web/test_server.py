"""The server that users start, through real clients."""

import json
import re
import shutil
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from websockets.sync.client import connect

import decisionlab
from decisionlab import Lab
from support.checkpoints import TRUSTED, keyword_model, tiny_laya
from support.cli import cli
from support.decisions import DECISION, QUESTIONS, STATE
from support.helpdesk import DESCRIBED, tickets, write_csv
from support.server import server_process, serving, wait_until


@pytest.fixture(scope="module")
def models_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    keyword_model(folder / "quick")
    keyword_model(folder / "slow", delay=0.02)
    keyword_model(folder / "slower", delay=1)
    return folder


@pytest.fixture(scope="module")
def http(models_dir):
    with (
        serving(models_dir=models_dir, trusted_modeling_sha256=TRUSTED) as url,
        httpx.Client(base_url=url, timeout=120) as http,
    ):
        yield http


@pytest.fixture(scope="module")
def gradio(http):
    return Client(str(http.base_url), verbose=False)


def cards(http):
    return http.get("/api/status").json()["models"]


def test_without_the_hub_each_card_has_a_cause_and_a_remedy(http):
    card = cards(http)["laya"]
    assert card["status"] == "error" and card["remedy"] and 0 < len(card["error"]) < 200


def test_a_dropped_laya_folder_joins_and_every_interface_gives_the_same_answers(http, gradio, models_dir, monkeypatch):
    tiny_laya(models_dir / ".copying").rename(models_dir / "My Laya")
    wait_until(lambda: cards(http)["my_laya"]["status"] == "ready")
    monkeypatch.setenv("MODELS_DIR", str(models_dir))
    Path("questions.json").write_text(json.dumps(QUESTIONS))
    state = {"message": STATE}
    replies = [
        http.post("/api/decide", json={"state": state, "questions": QUESTIONS, "models": ["my_laya"]}).json(),
        gradio.predict(json.dumps(state), json.dumps(QUESTIONS), "my_laya", api_name="/decide"),
        gradio.predict(state, json.dumps(QUESTIONS), "my_laya", api_name="/decide"),
        cli("decide", json.dumps(state), "--questions", "questions.json", "--models", "my_laya", "--json").json,
        Lab().decide(state, QUESTIONS, ["my_laya"]),
    ]
    first, *others = (json.dumps(reply["results"]["my_laya"]["answers"]) for reply in replies)
    assert others == [first] * 4


def test_gradio_names_bad_input(gradio):
    with pytest.raises(AppError, match="Did you mean 'quick'"):
        gradio.predict(STATE, json.dumps(QUESTIONS), "quik", api_name="/decide")


def test_gradio_takes_a_state_shaped_like_its_files_as_text(http, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("invoice charge")
    state = {"path": str(secret), "meta": {"_type": "gradio.FileData"}}
    event = http.post("/gradio_api/call/decide", json={"data": [state, QUESTIONS, "quick"]}).json()["event_id"]
    [reply] = json.loads(http.get(f"/gradio_api/call/decide/{event}").text.rpartition("data: ")[2])
    direct = http.post("/api/decide", json={"state": state, "questions": QUESTIONS, "models": ["quick"]}).json()
    assert reply["results"]["quick"]["answers"] == direct["results"]["quick"]["answers"]


@pytest.mark.parametrize(
    "path",
    [
        *("/docs", "/redoc", "/openapi.json", "/monitoring", "/gradio_api/monitoring", "/gradio_api/openapi.json"),
        *("/gradio_api/upload", "/gradio_api/file=README.md", "/gradio_api/proxy=x", "/gradio_api/run/decide"),
    ],
)
def test_routes_that_the_lab_does_not_need_are_not_served(http, path):
    assert http.get(path).status_code == http.post(path).status_code == 404


@pytest.mark.parametrize("path", ["queue/join", "call/decide", "cancel"])
def test_gradios_routes_stand_behind_the_guards(http, path):
    path = f"/gradio_api/{path}"
    assert http.post(path, json={}, headers={"origin": "http://other.example"}).status_code == 403
    assert http.post(path, content=iter([b" " * 200_000] * 2)).status_code == 413
    for body in ("{", "[]", "{}", '{"fn_index": 9, "data": []}', '{"data": [1, 2, 3], "session_hash": {}}', "[" * 9999):
        assert http.post(path, content=body).status_code < 500
    assert http.post(path, json={"data": ["a", "b", "c"]}).status_code < 500


def test_a_crowd_gets_answers_or_429_and_health_still_answers(http):
    with ThreadPoolExecutor(32) as crowd:
        calls = [crowd.submit(http.post, "/api/decide", json=DECISION | {"models": ["slow"]}) for _ in range(200)]
        assert http.get("/api/health").json() == {"ok": True}
        replies = [call.result() for call in calls]
    assert Counter(reply.status_code for reply in replies).keys() == {200, 429}
    assert all(reply.headers["retry-after"] == "1" for reply in replies if reply.status_code == 429)


def test_work_ends_when_its_client_has_gone(http):
    """Left to run, each of these would keep its place for minutes."""
    for _ in range(4):
        with suppress(httpx.ReadTimeout):
            http.post("/api/stream", json={"decisions": [DECISION] * 200, "models": ["slower"]}, timeout=0.1)
    wait_until(lambda: http.post("/api/decide", json=DECISION | {"models": ["quick"]}).status_code == 200, seconds=30)


def test_with_a_key_jevcompat_passes_and_gradio_tells_the_owner_from_a_visitor(tmp_path):
    keyword_model(tmp_path / "models/quick")
    shutil.copytree(Path(__file__).parents[1] / "fixtures/arthur-v1", tmp_path / "models/trained")
    with serving(dlab_key="a-key", load_order="quick,trained", trusted_modeling_sha256=TRUSTED) as url:
        checker = [Path(sys.executable).with_name("jevcompat"), "test", url, "--key", "a-key"]
        checked = subprocess.run(checker, capture_output=True, encoding="utf-8").stdout
        must, musts, should, shoulds = re.search(r"MUST (\d+)/(\d+), SHOULD (\d+)/(\d+)", checked).groups()
        assert (must, should) == (musts, shoulds) and int(must) + int(should) > 45, checked
        arguments = STATE, json.dumps(QUESTIONS), "trained"
        owner = Client(url, headers={"Authorization": "Bearer a-key"}, verbose=False)
        assert "answers" in owner.predict(*arguments, api_name="/decide")["results"]["trained"]
        with pytest.raises(AppError, match="Unknown model"):
            Client(url, verbose=False).predict(*arguments, api_name="/decide")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_policies_only_serves_nothing_else_and_sigterm_finishes_the_calls_in_flight(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models/desk_model", delay=0.005)
    keyword_model(tmp_path / "models/other")
    run = decisionlab.run(write_csv("a.csv", tickets(150)), "desk_model", questions={"team": DESCRIBED})
    decisionlab.deploy(run["run_id"], "desk")
    body = {"model": "desk", "state": "refund my invoice", "questions": {"team": DESCRIBED}}
    with server_process(options=["--policies-only"]) as (url, process), httpx.Client(base_url=url, timeout=120) as http:
        assert http.post("/v1/systemone", json=body).json()["answers"]["team"]["x_action"] == "act"
        assert http.post("/v1/systemone", json=body | {"model": "other"}).status_code == 404
        assert [http.get(path).status_code for path in ("/api/health", "/", "/api/runs", "/config")] == [
            200,
            *[404] * 3,
        ]
        connections = [HTTPConnection(url.removeprefix("http://")) for _ in range(100)]
        for connection in connections:
            connection.request("POST", "/v1/systemone", json.dumps(body))
        process.terminate()
        assert [connection.getresponse().status for connection in connections] == [200] * 100
        assert process.wait(120) == 0


def test_sigterm_after_gradio_was_used_leaves_no_traceback(tmp_path):
    keyword_model(tmp_path / "models/good")
    with server_process(load_order="good", trusted_modeling_sha256=TRUSTED) as (url, process):
        assert Client(url, verbose=False).predict(STATE, json.dumps(QUESTIONS), "good", api_name="/decide")["results"]
        process.terminate()
        assert process.wait(120) == 0  # and `server_process` reads the log


def test_replies_arrive_whole_on_a_connection_that_closes_and_on_a_websocket(http):
    for path in ("/api/health", "/api/demos"):
        assert httpx.get(http.base_url.join(path), headers={"connection": "close"}).json() == http.get(path).json()
    with connect(f"ws://{http.base_url.netloc.decode()}/envs/debugml/ws") as websocket:
        websocket.send(json.dumps({"type": "reset"}))
        assert json.loads(websocket.recv(120))["type"] == "observation"


def test_a_port_in_use_is_one_sentence():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = cli("--port", port)
    assert refused.code == 1 and refused.err.startswith(f"Cannot listen on 127.0.0.1:{port}")
