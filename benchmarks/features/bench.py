"""One lab, reached in every way that users reach it."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from gradio_client import Client
from playwright.sync_api import Page, sync_playwright

import decisionlab
from decisionlab.decisions import wire_questions
from decisionlab.store import open_store

from .inputs import labelled_file

ARTHUR = "topics"  # so fast that any waste in the lab shows
NLI = "nli_xsmall"  # for the features whose questions Arthur was not trained on
COMMAND = [sys.executable, "-m", "decisionlab"]


def cli(*arguments: object) -> str:
    return subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@contextmanager
def server(models: str) -> Iterator[tuple[httpx.Client, int]]:
    """A client and the process id, as soon as the page is served."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command, env = [*COMMAND, "--port", str(port)], os.environ | {"LOAD_ORDER": models}
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600) as http,
    ):
        try:
            while not _is_up(http):
                if process.poll() is not None:
                    raise SystemExit("The server did not start.")
                time.sleep(0.02)
            yield http, process.pid
        finally:
            process.kill()


def _is_up(http: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return http.get("/").is_success
    return False


@dataclass
class Bench:
    folder: Path
    lab: decisionlab.Lab
    http: httpx.Client
    server_pid: int
    gradio: Client
    page: Page
    questions: dict[str, Any]  # the one that Arthur was trained on

    def post(self, path: str, **body: Any) -> Any:
        return self.http.post(path, json=body).raise_for_status().json()

    def upload(self, file: Path) -> str:
        reply = self.http.post("/api/uploads", params={"name": file.name}, content=file.read_bytes())
        return str(reply.raise_for_status().json()["upload"])

    def job(self, path: str, **body: Any) -> Any:
        job = self.post(path, **body)
        while job["status"] == "running":
            time.sleep(0.02)
            job = self.http.get(f"/api/jobs/{job['id']}").json()
        return job["result"]

    def delete_runs(self) -> None:
        """With their predictions, which the next run would reuse."""
        with open_store(self.lab.settings) as store:
            for run in store.list():
                store.delete(run.id)

    def visit(self, address: str, only_model: str = "") -> Page:
        if self.page.url != "about:blank":  # or drafts and results of the last visit would show
            self.page.evaluate("localStorage.clear(); sessionStorage.clear()")
        self.page.goto("about:blank")
        self.page.goto(f"{self.http.base_url}/#/{address}")
        if only_model:
            self.tick_only(only_model)
        return self.page

    def tick_only(self, key: str | None) -> None:
        self.page.locator(f".chip input[value={key or NLI}]").wait_for(state="attached")
        for chip in self.page.get_by_role("group", name="Models", exact=True).locator("label.chip").all():
            box = chip.locator("input")
            if box.is_checked() != (box.get_attribute("value") == key):
                chip.click()

    def press(self, label: str) -> None:
        self.page.get_by_role("button", name=label, exact=True).click()


@contextmanager
def open_bench() -> Iterator[Bench]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(DLAB_DATA=str(folder / "data"), MODELS_DIR=str(folder / "models"), ENGINE="exact")
        decisionlab.tune_process()
        lab = decisionlab.Lab()
        decisionlab.train(labelled_file(folder, 4000, seed=1), folder / "models" / ARTHUR, tier="base", lab=lab)
        lab.require([ARTHUR, NLI])
        http, pid = stack.enter_context(server(f"{ARTHUR},{NLI}"))
        while http.get("/api/status").json()["models"][NLI]["status"] == "loading":
            time.sleep(0.2)
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(600_000)
        gradio = Client(str(http.base_url), verbose=False)
        yield Bench(folder, lab, http, pid, gradio, page, wire_questions(lab.questions(ARTHUR)))
