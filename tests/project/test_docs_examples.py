"""Each page's commands and scripts, read from the page and run in order on small files and models."""

import random
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import decisionlab
from decisionlab.cli import app
from support.checkpoints import TRUSTED, keyword_model, tiny_encoder
from support.helpdesk import FILLER, TOPICS, tickets, write_csv
from support.server import client

ROOT = Path(__file__).parents[2]
SERVER = "http://localhost:9910"
STAND_INS = {"nli_base": "keywords", "nli_xsmall": "keywords", "laya": "keywords", "embed": "words", "jev": "keywords"}
TICKETS = tickets(300)
BANK_TOPICS = {f"topic_{letter}": [f"{letter}{word}" for word in FILLER[:4]] for letter in "abcdefghijkl"}
# These need a port, collected calls, an alarm, a cluster or a torch model.
ONLY_PARSED = re.compile(r"^(serve|renew|policies resume|$)|--ray|:int8")


def examples(page):
    """Pairs of `python`, `curl` or `decisionlab` and its code, less bare definitions and clients of a real server."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python" and SERVER not in block and not block.startswith("def "):
            yield "python", block
        elif language in ("sh", "console"):
            block = re.sub(r"^python run\.py(?! test)", "decisionlab", block, flags=re.M)
            command = r"^(?:\$ )?(decisionlab|curl)\b((?:'[^']*'|[^\n#])*)"
            yield from ((kind, code.strip()) for kind, code in re.findall(command, block, re.M))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if any(examples(page))]


def write_inputs():
    dice = random.Random(0)
    queries = [
        (" ".join([*dice.sample(words, 3), *dice.sample(FILLER, 3)]), topic)
        for topic, words in BANK_TOPICS.items()
        for _ in range(130)
    ]
    write_csv("train.csv", queries)
    write_csv("tickets.csv", TICKETS)
    Path("messages.csv").write_text("\n".join(["text", *(text for text, _ in TICKETS)]), encoding="utf-8")
    Path("states.csv").write_text("tick,token_kind,owner_status,peer_alignment,value\n0,Alpha,owned,aligned,4\n")
    questions = re.search(r"```json\n(.*?)```", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.S)[1]
    Path("questions.json").write_text(questions, encoding="utf-8")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that the pages name, an encoder, two models, and a policy `desk`."""
    folder = tmp_path_factory.mktemp("docs")
    words = [word for group in (FILLER, *TOPICS.values(), *BANK_TOPICS.values()) for word in group]
    tiny_encoder(folder / "encoder", words)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("DLAB_DATA", str(folder / "data"))
        write_inputs()
        keyword_model("models/keywords")
        keyword_model("models/words", noise=0.5)
        decisionlab.train("tickets.csv", "models/team", tier="tiny")
        decisionlab.deploy(decisionlab.run("tickets.csv", "team")["run_id"], "desk", audit_rate=1)
    return folder


def run_command(code):
    arguments = shlex.split(code)
    if ONLY_PARSED.search(code):
        command = get_command(app)
        while arguments and hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("decisionlab", arguments)
        return
    done = CliRunner().invoke(app, arguments, input="/quit\n", catch_exceptions=False)
    print(done.output)
    # The stand-ins read no meaning, so they fail a gate.
    assert done.exit_code == (1 if "--threshold" in code and "--gate" in code else 0)


def run_curl(code):
    url, _, body = shlex.split(code)
    lab = decisionlab.Lab()
    lab.load(None)
    with client(lab) as http:
        reply = http.post(url.removeprefix(SERVER), content=body)
    assert reply.status_code == 200 and '"error"' not in reply.text, reply.text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_examples_run(page, prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    monkeypatch.setenv("LOAD_ORDER", "keywords")
    monkeypatch.setattr("decisionlab.backends.families.embed.choice.ENGLISH_ENCODER", str(prepared / "encoder"))
    monkeypatch.setattr("builtins.input", lambda asked: dict(TICKETS)[asked.splitlines()[0]])
    names = {}
    for kind, code in examples(page):
        print(f"{kind}: {code}")
        code = re.sub(rf"\b({'|'.join(STAND_INS)})\b", lambda key: STAND_INS[key[1]], code)
        {"decisionlab": run_command, "curl": run_curl, "python": lambda script: exec(script, names)}[kind](code)
