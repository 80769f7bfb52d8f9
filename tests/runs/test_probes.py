import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.errors import ModelError
from decisionlab.studies.runs.probes import IRRELEVANT, probe_run
from support.tickets import add_models

QUESTIONS = {
    "team": {"type": "choice", "criteria": ["billing", "login"]},
    "size": {"type": "score", "criteria": ["small", "large"]},
    "late": {
        "type": "noul",
        "criteria": {"true": "overdue", "false": "punctual"},
        "labels": {"true": "b", "false": "a"},
    },
}


def changes(probed, key="good"):
    counts = {probe["id"]: probe["models"][key] for probe in probed["probes"]}
    return {probe: (count["changed"], count["compared"]) for probe, count in counts.items()}


@pytest.mark.parametrize(
    "state", ["large overdue login", {"aside": "large punctual login"}, ["large", "overdue login"]]
)
def test_a_steady_answer_survives_every_probe_that_applies_to_it(lab, state):
    probed = decisionlab.probe(state, QUESTIONS, "good", lab=lab)
    assert changes(probed) == {"reordered": (0, 1), "as_choice": (0, 1), "distracted": (0, 3)}


def test_a_model_that_takes_the_first_option_is_caught(lab):
    reordered, distracted = decisionlab.probe("Hello", {"team": QUESTIONS["team"]}, "good", lab=lab)["probes"]
    assert reordered["models"]["good"]["examples"] == [{"question": "team", "from": "billing", "to": "login"}]
    assert distracted["models"]["good"]["rate"] == 0


def test_a_model_that_follows_the_irrelevant_sentence_is_caught(lab):
    question = {"type": "choice", "criteria": {"login": None, "building": IRRELEVANT}}
    assert changes(decisionlab.probe("login", {"q": question}, lab=lab))["distracted"] == (1, 1)


def test_a_failure_is_not_a_change(monkeypatch):
    add_models(monkeypatch, fragile={"throws_on": "stairs"})
    count = decisionlab.probe("login", QUESTIONS)["probes"][-1]["models"]["fragile"]
    assert (count["compared"], count["rate"], count["failed"]) == (0, None, 3)
    assert "stairs" in count["error"]


def test_a_run_is_probed_with_the_models_that_it_ran_on(lab, tickets, store, monkeypatch):
    run_id = decisionlab.run(tickets, lab=lab)["run_id"]
    # The 30 vague tickets are ties, which go to the first option.
    assert changes(probe_run(lab, store, run_id, limit=150).model_dump()) == {
        "reordered": (30, 150),
        "distracted": (0, 150),
    }
    add_models(monkeypatch, good={"seed": 5}, noisy={})
    with pytest.raises(ModelError, match="good has changed"):
        probe_run(Lab(), store, run_id)
