import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from decisionlab import Lab, LabError
from decisionlab.decisions import Limits, parse_decision
from decisionlab.errors import Busy
from decisionlab.stopping import check_stop
from decisionlab.studies.jobs import MAX_RUNNING, Jobs
from support.checkpoints import TRUSTED, keyword_model
from support.cli import cli
from support.decisions import QUESTIONS, STATE
from support.server import wait_until


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    keyword_model(tmp_path / "models/picky", throws_on="boom")
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    Path("questions.json").write_text(json.dumps(QUESTIONS))


def test_one_bad_decision_does_not_spoil_its_batch():
    lab = Lab()
    lab.require("picky")
    results = lab.ask("picky", [parse_decision(state, QUESTIONS, Limits()) for state in (STATE, "boom", STATE)])
    assert ["answers" in result for result in results] == [True, False, True]


def test_a_model_loads_once_however_many_ask():
    lab = Lab()
    with ThreadPoolExecutor(8) as pool:
        facts = list(pool.map(lambda _: lab.facts(*lab.require("picky")), range(8)))
    assert all(one is facts[0] for one in facts)


def test_a_study_needs_the_models_that_it_names():
    assert Lab().require() == ["picky"]
    with pytest.raises(LabError, match="laya did not load"):
        Lab().require("picky,laya")
    with pytest.raises(LabError, match="Unknown model in LOAD_ORDER 'lya'"):
        Lab(load_order="lya")


@pytest.mark.parametrize("state", ["", " \n", {}, []])
def test_an_answer_about_an_empty_state_is_never_acted_on(state):
    answers = Lab().decide(state, QUESTIONS, "picky")["results"]["picky"]["answers"].values()
    assert [answer["flags"][0]["kind"] for answer in answers] == ["empty_state"] * len(QUESTIONS)


def test_jobs_are_bounded_and_can_be_cancelled():
    jobs = Jobs()
    running = [jobs.start("wait", lambda progress: wait_until(check_stop)) for _ in range(MAX_RUNNING)]
    with pytest.raises(Busy):
        jobs.start("one more", lambda progress: None)
    for job in running:
        job.stop.request()
    wait_until(lambda: {job.status for job in running} == {"cancelled"})
    job = jobs.start("sum", lambda progress: 1 + 1)
    assert wait_until(lambda: jobs.get(job.id).describe().get("result")) == 2


def test_the_models_command_shows_status_and_remedies():
    shown = cli("models", "--models", "picky,laya")
    assert "ready" in shown.out and "laya: " in shown.out
    assert cli("models", "--models", "picky", "--json").json["order"] == ["picky"]


def test_the_decide_command_prints_text_as_text_and_exits_by_outcome():
    Path("odd.json").write_text(json.dumps({"[bold]q": {"type": "choice", "criteria": ["\x1b[31m invoice", "b"]}}))
    shown = cli("decide", "-", "--questions", "odd.json", "--models", "picky", stdin=STATE)
    assert shown.code == 0 and "[bold]q" in shown.out and "\x1b" not in shown.out
    assert cli("decide", "boom", "--questions", "questions.json", "--models", "picky").code == 1
    missing = cli("decide", STATE, "--questions", "nowhere.json")
    assert missing.code == 2 and "nowhere.json" in missing.err


@pytest.mark.parametrize(
    "command", ["--help", "runs list", "survey build --mock", "play debugml --policy oracle --seeds 2"]
)
def test_commands_that_need_no_model_never_import_torch(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "decisionlab", *command.split()]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in imported and not {"torch", "gradio", "transformers"} & imported
