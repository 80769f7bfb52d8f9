"""Training chooses the learner, and a run brings a trained model its own questions."""

import random
from pathlib import Path

import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.backends.families.embed import trainer
from decisionlab.datasets import ImportOptions, read_dataset
from decisionlab.errors import InputError, ModelError
from decisionlab.studies.runs.entrants import read_for_run
from decisionlab.studies.training import study
from support.cli import cli
from support.helpdesk import DESCRIBED, TEAM, tickets, write_csv
from support.server import client, wait_until


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch, encoder_folder):
    """With the tiny encoder as the default. test_training.py covers the child process."""
    monkeypatch.setattr(study, "call_in_subprocess", lambda work, progress: work(progress))
    monkeypatch.setattr(trainer, "choose_encoder", lambda states: str(encoder_folder))


def test_the_learner_that_cross_validates_best_is_kept():
    by_meaning = decisionlab.train(write_csv("few.csv", tickets(60)), questions={"team": DESCRIBED})
    dice = random.Random(0)  # the tiny encoder is blind to the order of words
    pairs = [(text, dice.random() < 0.5) for text, _ in tickets(150)]
    rows = [(f"{text} gold free", "billing") if first else (f"{text} free gold", "account") for text, first in pairs]
    by_order = decisionlab.train(write_csv("order.csv", rows), hold_back=0)
    assert (by_meaning["learner"], by_order["learner"]) == ("embed", "arthur")
    assert by_order["notes"][0].startswith("Training kept Arthur base, which was right on")


def test_without_its_encoder_arthur_is_kept_unless_embed_was_named(monkeypatch):
    monkeypatch.setattr(trainer, "choose_encoder", lambda states: "nobody/encoder")
    trained = decisionlab.train(file := write_csv("tickets.csv", tickets(40)))
    assert trained["learner"] == "arthur"
    assert "nobody/encoder is not downloaded" in trained["notes"][0]
    with pytest.raises(ModelError, match="not downloaded"):
        decisionlab.train(file, "models/other", learner="embed")


@pytest.mark.parametrize("learner", ["embed", "arthur"])
def test_wrong_labels_are_disputed(learner):
    rows = tickets(200)
    wrong = [number for number, (_, team) in enumerate(rows) if team == "billing"][:4]
    rows = [(text, "account" if number in wrong else team) for number, (text, team) in enumerate(rows)]
    disputes = decisionlab.train(write_csv("tickets.csv", rows), learner=learner, hold_back=0)["disputes"]
    found = {(one["case"], one["label"], one["suggested"]) for one in disputes}
    assert found == {(f"row {number + 2}", "account", "billing") for number in wrong}


def test_with_no_labels_it_learns_from_the_names_and_can_teach():
    file, lab = write_csv("plain.csv", [(text, "") for text, _ in tickets(80)]), Lab()
    assert decisionlab.train(file, questions={"team": DESCRIBED}, lab=lab)["answers"] == 0
    pupil = decisionlab.train(file, "models/pupil", questions={"team": DESCRIBED}, teacher="plain", learner="embed")
    assert pupil["from_teacher"] > 50
    results = Lab().decide("my parcel tracking please", {"team": DESCRIBED}, "plain,pupil")["results"]
    assert [result["answers"]["team"]["choice"] for result in results.values()] == ["delivery", "delivery"]


def test_a_run_trains_once_judges_on_the_rest_and_certifies():
    file, lab = write_csv("tickets.csv", tickets(240)), Lab()
    first = decisionlab.run(file, train=True, lab=lab)
    assert first["headline"].startswith("Use tickets_trained at")
    assert "90 of 240 rows were left out" in str(first)
    assert "Use tickets_trained at" in cli("run", str(file), "--train").out
    assert list(decisionlab.run(file, "tickets_trained", train=True, seed=0, lab=lab)["models"]) == ["tickets_trained"]
    assert list(decisionlab.run(file, train=True, seed=1, lab=lab)["models"]) == ["tickets_trained_2"]
    assert decisionlab.train(file, tier="tiny", lab=lab)["key"] == "tickets"


def test_a_run_over_http_trains_first_and_only_for_the_owner():
    def start(http):
        content = write_csv("tickets.csv", tickets(40)).read_bytes()
        upload = http.post("/api/uploads?name=tickets.csv", content=content).json()["upload"]
        return http.post("/api/runs", json={"upload": upload, "models": [], "train": True})

    job = start(http := client(Lab())).json()
    run_id = wait_until(lambda: http.get(f"/api/jobs/{job['id']}").json().get("result"))["run_id"]
    report = wait_until(lambda: (now := http.get(f"/api/runs/{run_id}").json())["status"] == "done" and now)
    assert list(report["models"]) == ["tickets_trained"]
    assert start(client(Lab(dlab_bind="0.0.0.0"))).status_code == 403


def read(text, models):
    Path("other.csv").write_text(text)
    return read_for_run(Lab(), models, lambda options: read_dataset("other.csv", options), ImportOptions())


@pytest.mark.parametrize("learner", ["embed", "arthur"])
def test_a_trained_model_brings_its_question_whatever_the_headings(learner):
    decisionlab.train(write_csv("tickets.csv", tickets(40)), learner=learner)
    for models in ("tickets", None):
        data = read("message,category\nrefund it,BILLING\nmy login,Account\nsue them,legal\n", models)
        assert data.cases[0].decision.questions["team"].wire() == TEAM
        assert [(case.references, case.out_of_scope) for case in data.cases] == [
            ({"team": "billing"}, {}),
            ({"team": "account"}, {}),
            ({}, {"team": "legal"}),
        ]
        assert "does not know the labels 'legal'" in data.notes[-1]
    assert read("message\nrefund it\nmy login\n", "tickets").cases[0].decision.questions["team"].wire() == TEAM
    assert read("text,label\nrefund it,billing\ncharge,billing\n", "tickets").cases[0].references == {"team": "billing"}
    assert list(read("text,mood\nrefund it,calm\nmy login,angry\n", "tickets").cases[0].references) == ["mood"]
    with pytest.raises(InputError, match="no column that looks like labels"):
        read("message\nrefund it\nmy login\n", None)
