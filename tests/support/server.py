"""The lab's server: the real one in a subprocess, or its app in this process."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from starlette.testclient import TestClient

from decisionlab.web.app import create_app
from decisionlab.web.context import Context
from decisionlab.web.guards import Guards
from support.cli import COMMAND


def client(lab):
    """A client of the lab's routes behind their guards, without Gradio. It loads no model: call `lab.load()`."""
    return TestClient(Guards(create_app(Context(lab)), lab.settings), base_url="http://localhost")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Gave up waiting"
        time.sleep(0.05)
    return value


@contextmanager
def serving(command=None, **env):
    """Yield the server's address once no model is loading."""
    with server_process(command, **env) as (url, _):
        yield url


@contextmanager
def server_process(command=None, options=(), **env):
    """Yield the server's address and its process. Keywords are environment variables, in any letter case.

    DLAB_DATA and MODELS_DIR are the test's own; in a fixture of wider scope they are fresh folders, unless given.
    """
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, tempfile.TemporaryFile() as log:
        fresh = {name: str(Path(folder, name.lower())) for name in ("DLAB_DATA", "MODELS_DIR", "HF_HUB_CACHE")}
        if os.environ.get("HF_HUB_OFFLINE") == "0" or str(env.get("HF_HUB_OFFLINE")) == "0":
            del fresh["HF_HUB_CACHE"]
        given = {name.upper(): str(value) for name, value in env.items()}
        variables = fresh | os.environ | {"GRADIO_SERVER_PORT": str(port)} | given
        arguments = [*(command or COMMAND), "serve", "--port", str(port), *options]
        process = subprocess.Popen(arguments, env=variables, cwd=folder, stdout=log, stderr=log)

        def output():
            log.seek(0)
            return log.read().decode(errors="replace")

        def settled():
            assert process.poll() is None, output()
            with suppress(httpx.TransportError):
                cards = http.get("/api/status").json().get("models", {})
                return all(card["status"] != "loading" for card in cards.values())

        try:
            key = {"authorization": f"Bearer {variables['DLAB_KEY']}"} if "DLAB_KEY" in variables else {}
            with httpx.Client(base_url=url, headers=key) as http:
                wait_until(settled)
            yield url, process
        finally:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(process.pid).children(recursive=True):  # such as ZeroGPU's worker
                    child.kill()
            process.kill()
            process.wait()
            print(output())
        assert "Traceback" not in output()
