"""The Space's entry point under the real `spaces` wrapper, with a mock scheduler. It covers the fork, not CUDA."""

import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from gradio_client import Client

from support.checkpoints import TRUSTED, keyword_model
from support.decisions import DECISION, QUESTIONS, STATE
from support.server import serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU forks, and runs only on Linux")

ROOT = Path(__file__).parents[2]
# `spaces` patches torch for CUDA, which a CPU build lacks.
WITHOUT_TORCH = (
    f"import runpy, sys; sys.modules['torch'] = None; sys.path.insert(0, {str(ROOT)!r}); "
    f"runpy.run_path({str(ROOT / 'app.py')!r}, run_name='__main__')"
)
TIME_LIMIT = 6


class Scheduler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, body = 200, {}
        if self.path.startswith("/schedule"):
            self.server.calls.append(self.path)
            body = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "mock", "allowToken": "allowed"}
            if "spent" in self.path:
                status, body = 429, {"left": 1, "wait": 3600}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def scheduler():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scheduler) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def http(scheduler, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    (folder / "cgroup").write_text("0::/fake")
    keyword_model(folder / "models/good")
    keyword_model(folder / "models/picky", throws_on="invoice")
    space = serving(
        [sys.executable, "-c", WITHOUT_TORCH],
        space_id="someone/lab",
        spaces_zero_gpu="true",
        spaces_zero_device_api_url=f"http://127.0.0.1:{scheduler.server_port}",
        zerogpu_proc_self_cgroup_path=folder / "cgroup",
        models_dir=folder / "models",
        trusted_modeling_sha256=TRUSTED,
        max_decide_seconds=TIME_LIMIT,
    )
    with space as url, httpx.Client(base_url=url, timeout=60) as http:
        yield http


@pytest.fixture(autouse=True)
def calls(scheduler):
    scheduler.calls.clear()
    return scheduler.calls


def test_a_connection_that_was_open_at_the_fork_still_closes(http):
    """This test comes first, so that its request forks the worker. A socket left open there would never end."""
    body = json.dumps({"decisions": [DECISION]})
    head = f"POST /api/stream HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {len(body)}\r\n"
    with socket.create_connection((http.base_url.host, http.base_url.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Type: application/json\r\n\r\n{body}".encode())
        assert b'"answers"' in connection.makefile("rb").read()


def test_a_scoreboard_is_one_gpu_call_on_the_visitors_quota(http, calls):
    demos = [{"demo": demo["id"]} for demo in http.get("/api/demos").json()]
    reply = http.post("/api/stream", json={"decisions": demos}, headers={"x-ip-token": "visitor"})
    lines = list(map(json.loads, reply.text.splitlines()))
    assert sum("answers" in line["result"] for line in lines if line["model"] == "good") == len(demos)
    assert len(lines) == len(demos) * len(http.get("/api/status").json()["order"])
    [call] = calls
    assert "visitor" in call


def test_an_error_in_the_worker_keeps_its_message_and_gradio_works(http):
    gradio = Client(str(http.base_url), verbose=False)
    results = gradio.predict(STATE, json.dumps(QUESTIONS), "good,picky", api_name="/decide")["results"]
    assert results["good"]["answers"]["team"]["choice"] == "3"
    assert "invoice" in results["picky"]["error"]


def test_a_warm_worker_outlives_the_time_limit_of_the_request_that_forked_it(http):
    for pause in (TIME_LIMIT, 0):
        assert "answers" in http.post("/api/decide", json=DECISION).json()["results"]["good"]
        time.sleep(pause)


def test_a_spent_quota_is_said_under_each_model(http):
    results = http.post("/api/decide", json=DECISION, headers={"x-ip-token": "spent"}).json()["results"]
    assert "exceeded your ZeroGPU quota" in results["good"]["error"]


def test_models_that_did_not_load_cost_no_quota_and_cannot_be_reloaded(http, calls):
    assert "error" in http.post("/api/decide", json=DECISION | {"models": ["laya"]}).json()["results"]["laya"]
    assert calls == []
    assert "Restart the Space" in http.post("/api/reload/laya").json()["error"]
