"""A folder with a 77-option policy on each trainable family, and servers on it."""

import csv
import os
import random
import shutil
import socket
import string
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

import decisionlab
from decisionlab.decisions import Json

from .callers import KEY

OPTIONS = 77
MODELS = ("arthur", "embed")
NLI = "nli_xsmall"


def prepare(folder: Path, file: Path | None) -> None:
    """Train, compare and deploy, unless the folder has that already. This process and its servers then use it."""
    os.environ.update(DLAB_DATA=str(folder / "data"), MODELS_DIR=str(folder / "models"), DLAB_KEY=KEY)
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "rows.csv").exists():
        _write(folder / "rows.csv", _rows(file) if file else _made_up(6000))
    for learner in MODELS:
        if not (done := folder / f"{learner}.deployed").exists():
            data = _write(folder / f"{learner}.csv", _rows(folder / "rows.csv")[:: 4 if learner == "embed" else 1])
            shutil.rmtree(model := folder / "models" / f"my_{learner}", ignore_errors=True)
            decisionlab.train(data, model, learner=learner)
            decisionlab.deploy(decisionlab.run(data, model.name)["run_id"], f"{learner}-policy", replace=True)
            done.touch()


def texts(folder: Path) -> list[str]:
    found = [text for text, _ in _rows(folder / "rows.csv")]
    return random.Random(0).sample(found, len(found))


def questions_of(policy: Json) -> Json:
    return {asked["name"]: asked["question"] for asked in policy["rules"][0]["questions"]}


def _write(file: Path, rows: Iterable[Sequence[str]]) -> Path:
    with file.open("w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([("text", "label"), *rows])
    return file


def _rows(file: Path) -> list[list[str]]:
    with file.open(newline="", encoding="utf-8") as rows:
        return list(csv.reader(rows))[1:]


def _made_up(count: int) -> Iterator[tuple[str, str]]:
    dice = random.Random(0)
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(3, 7))) for _ in range(2000)]
    for _ in range(count):
        topic = dice.randrange(OPTIONS)
        own = dice.choices(words[topic * 5 : topic * 5 + 5], k=4)
        yield " ".join(own + dice.choices(words[-100:], k=dice.randint(2, 10))), f"topic_{topic}"


@contextmanager
def server(module: str, arguments: Sequence[str] = (), **variables: str) -> Iterator[httpx.Client]:
    """Yields a client as soon as the port is open. The port is the last argument."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", module, *arguments, str(port)]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL) as process:
        try:
            while not _is_open(port):
                assert process.poll() is None, "The server did not start"
                time.sleep(0.005)
            headers = {"Authorization": f"Bearer {KEY}"}
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as http:
                yield http
        finally:
            process.kill()


def _is_open(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
