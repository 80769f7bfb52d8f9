"""`KEY:int8` is a model of its own, which nothing takes by default."""

import time

import pytest

from decisionlab.backends.families.drift_set import drift_decisions
from decisionlab.errors import InputError
from support.asking import ask, card, probabilities, trusting_lab
from support.checkpoints import tiny_encoder


@pytest.fixture
def lab(copy, tmp_path):
    for name in ("tiny_laya", "tiny_nli", "tiny_lightdec", "keyword"):
        copy(name, name)
    tiny_encoder(tmp_path / "models" / "tiny_encoder", spread=0.2)
    return trusting_lab(models_dir=tmp_path / "models")


@pytest.mark.parametrize("parent", ["tiny_laya", "tiny_nli", "tiny_lightdec", "tiny_encoder"])
def test_it_has_its_own_card_identity_and_answers(lab, parent):
    key = card(lab, parent)["int8"]
    own = card(lab, key)
    assert (key, own["status"], own["parent"], own["name"]) == (f"{parent}:int8", "ready", parent, f"{parent}, int8")
    assert own["precision"].startswith("int8")
    assert own["drift"] > 0
    assert "int8" not in own
    assert not lab.facts(key).matches(lab.facts(parent).identity)
    assert lab.order[lab.order.index(parent) + 1] == key
    found, expected = (probabilities(ask(lab, one)) for one in (key, parent))
    assert found != expected
    assert found == pytest.approx(expected, abs=0.15)

    decisions, again = drift_decisions(), trusting_lab(models_dir=lab.settings.models_dir)
    again.require(key)
    for decision, batched in zip(decisions, lab.ask(key, decisions), strict=True):
        assert probabilities(batched) == pytest.approx(probabilities(again.ask(key, [decision])[0]), abs=2e-5)


def test_nothing_takes_it_unless_it_is_named(lab):
    usual = lab.select()
    assert lab.order == usual
    lab.require("tiny_nli:int8")
    assert lab.refresh() == []
    assert lab.select() == usual
    assert lab.describe("tiny_nli:int8").status == "ready"
    assert "tiny_nli:int8" in trusting_lab(models_dir=lab.settings.models_dir, load_order="tiny_nli:int8").select()


def test_it_starts_to_load_when_it_is_first_asked(lab):
    decisions = drift_decisions()[:1]
    assert "still loading" in lab.ask("tiny_nli:int8", decisions)[0]["error"]
    while lab.describe("tiny_nli:int8").status == "loading":
        time.sleep(0.02)
    assert "answers" in lab.ask("tiny_nli:int8", decisions)[0]


@pytest.mark.parametrize("key", ["keyword:int8", "absent:int8", "tiny_nli:int4", "tiny_nli:int8:int8"])
def test_a_key_that_has_no_model_is_refused(lab, key):
    with pytest.raises(InputError, match="model"):
        lab.select(key)


def test_a_visitor_cannot_add_one(lab):
    visitors = lab.for_visitors()
    assert "int8" not in visitors.status()["models"]["nli_base"]
    with pytest.raises(InputError):
        visitors.select("nli_base:int8")
