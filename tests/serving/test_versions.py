"""A policy's versions, and the policies of format 1 in tests/fixtures/deployed-v1, which are never written again."""

import os
import shutil
from pathlib import Path

import pytest

import decisionlab
from decisionlab.errors import NotFound
from decisionlab.serving import PolicyStore
from decisionlab.store import open_store
from decisionlab.studies.runs.report import summary
from support.scripted import question, scripted_lab, sure_rows, write_rows
from support.server import client


@pytest.fixture
def lab(monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/deployed-v1", os.environ["DLAB_DATA"])
    return scripted_lab(monkeypatch)


def answer(lab, policy, state="new all=no:0.99", name="q"):
    body = {"model": policy, "state": state, "questions": {name: question("q")}}
    return client(lab).post("/v1/systemone", json=body).json()["answers"][name]


def test_an_old_policy_that_holds_still_acts_and_learns_its_input_s_shape(lab):
    assert answer(lab, "sound")["x_bound"] == {"max_error": 0.05, "level": 0.95, "scope": "question"}
    assert [answer(lab, "sound", state)["x_action"] for state in ("all=no:0.95", {"a": "all=no:1"})] == ["act", "defer"]


@pytest.mark.parametrize("name", ["repeats", "rare"])
def test_an_old_policy_whose_bound_fails_is_marked_and_defers_even_once_its_run_is_gone(lab, name):
    policy = PolicyStore(lab.settings).get(name)
    with open_store(lab.settings) as store:
        store.delete(policy.run_id)
    served = answer(lab, name)
    assert (served["x_action"], served["x_bound"], served["x_reason"]) == ("defer", None, policy.withdrawn)
    assert "defers everything" in policy.description


def test_an_old_policy_no_longer_acts_on_a_refused_twin(lab):
    assert [answer(lab, "twins", name=name)["x_action"] for name in ("good", "bad")] == ["act", "defer"]


def test_old_runs_are_listed_with_the_verdict_of_today_s_rules(lab):
    with open_store(lab.settings) as store:
        headlines = {run.title: summary(store, run).headline for run in store.list()}
    assert (headlines["repeats.jsonl"], headlines["sound.jsonl"][:3]) == ("None qualifies.", "Use")


def test_deploying_again_adds_a_version_and_keeps_the_earlier_ones(lab):
    policies, run_id = PolicyStore(lab.settings), decisionlab.run(write_rows(sure_rows(99, 0, 0.8)), lab=lab)["run_id"]
    assert decisionlab.deploy(run_id, "sound", replace=True)["version"] == 2
    assert (policies.versions("sound"), answer(lab, "sound", "all=no:0.9")["x_action"]) == ([1, 2], "act")
    policies.use("sound", 1)
    assert answer(lab, "sound", "all=no:0.9")["x_action"] == "defer"
    with pytest.raises(NotFound, match="no version 3"):
        policies.use("sound", 3)
    policies.delete("sound")
    assert policies.names() == ["rare", "repeats", "twins"]
