"""What every family promises."""

import json

import pytest

from decisionlab.backends.families.drift_set import drift_decisions
from decisionlab.decisions import acts
from decisionlab.errors import Stopped
from decisionlab.stopping import Stop
from support.asking import QUESTIONS, STATE, ask, card, flags, probabilities, trusting_lab

TORCH_FAMILIES = ["tiny_laya", "tiny_lightdec", "tiny_nli"]
every_family = pytest.mark.parametrize("key", [*TORCH_FAMILIES, "keyword"])
torch_families = pytest.mark.parametrize("key", TORCH_FAMILIES)
LONG = " ".join(f"Line {number} is routine." for number in range(200))


@every_family
def test_answers_every_type_in_the_askers_order_with_no_flags(tiny_lab, key):
    result = ask(tiny_lab, key)
    keys = {name: list(answer["probs"]) for name, answer in result["answers"].items()}
    assert keys == {"team": ["sales", "bug"], "urgency": ["0", "1", "2"], "angry": ["true", "false"]}
    assert sum(probabilities(result)) == pytest.approx(3, abs=1e-4)
    assert not any(answer["flags"] for answer in result["answers"].values())
    assert result["tokens"] > 0
    assert probabilities(ask(tiny_lab, key, "Prices? Next week will do.")) != probabilities(result)


@every_family
@pytest.mark.parametrize("state", ["", [], {"b": None, "a": [1.5, True, "x\ny"]}, "配送 🙂 [SEP] \x00 café"])
def test_takes_every_shape_of_state_and_question(tiny_lab, key, state):
    questions = {
        "bare": {"type": "choice", "criteria": ["10", "2", "card_arrival"]},
        "structured": {"type": "choice", "instructions": {"pick": 1}, "criteria": {"a": {"when": ["x"]}, "b": None}},
        "levels": {"type": "score", "criteria": [1, {"very": "high"}]},
        "one side": {"type": "noul", "criteria": {"false": "It is calm"}},
        "labels": {"type": "noul", "instructions": "Risky?", "labels": {"true": "risky", "false": "safe"}},
    }
    answers = ask(tiny_lab, key, state, questions)["answers"]
    assert list(answers["bare"]["probs"]) == ["10", "2", "card_arrival"]
    kinds = [[flag["kind"] for flag in answer["flags"]] for answer in answers.values()]
    assert kinds == [[] if state else ["empty_state"]] * 5


@every_family
def test_a_batch_gives_the_answers_of_single_calls(tiny_lab, key):
    tiny_lab.require(key)
    decisions = drift_decisions()
    for decision, batched in zip(decisions, tiny_lab.ask(key, decisions), strict=True):
        assert probabilities(batched) == pytest.approx(probabilities(tiny_lab.ask(key, [decision])[0]), abs=1e-4)


@every_family
@pytest.mark.parametrize("state", [LONG, LONG.split(". "), {"log": LONG}])
def test_a_cut_state_is_flagged_and_deferred(tiny_lab, key, state):
    result = ask(tiny_lab, key, state)
    for name, answer in result["answers"].items():
        assert list(flags(result, name)) == ["state"]
        assert flags(result, name)["state"].startswith("Read only ")
        assert not acts(answer, threshold=0)


@torch_families
def test_cut_instructions_are_flagged_on_their_own_question(tiny_lab, key):
    policy = {"type": "noul", "instructions": LONG[:1900] + " Is the writer angry?"}
    result = ask(tiny_lab, key, questions={"policy": policy, "short": QUESTIONS["team"]})
    assert "instructions" in flags(result, "policy")
    assert not flags(result, "short")


@torch_families
def test_a_cut_option_is_flagged(tiny_lab, key):
    question = {"type": "choice", "instructions": "Which?", "criteria": {"short": "No", "long": "9 8 7 " * 83}}
    assert "options" in flags(ask(tiny_lab, key, STATE * 3, {"q": question}), "q")


@every_family
def test_stops_when_asked(tiny_lab, key):
    tiny_lab.require(key)
    stop = Stop()
    stop.request()
    with stop.watching(), pytest.raises(Stopped):
        tiny_lab._handles[key].backend.predict(drift_decisions())


@torch_families
def test_the_engine_gives_the_makers_answers(tiny_lab, tiny_models, key):
    reference = ask(trusting_lab(models_dir=tiny_models, engine="reference"), key)
    assert (reference["engine"], reference["precision"]) == ("reference", "fp32")
    assert probabilities(ask(tiny_lab, key)) == pytest.approx(probabilities(reference), abs=2e-4)


@every_family
def test_the_revision_follows_the_files_and_not_their_place(tiny_lab, copy, key):
    folder = copy(key)
    (folder / "README.md").write_text("Notes")
    assert card(trusting_lab(), "copy")["revision"] == card(tiny_lab, key)["revision"]
    config = next(path for path in folder.glob("*config.json") if "tokenizer" not in path.name)
    config.write_text(json.dumps(json.loads(config.read_text()) | {"note": 1}))
    assert card(trusting_lab(), "copy")["revision"] != card(tiny_lab, key)["revision"]


@torch_families
def test_loads_in_silence_and_counts_its_parameters(copy, capfd, recwarn, key):
    copy(key)
    loaded = card(trusting_lab(), "copy")
    assert (loaded["status"], loaded["device"]) == ("ready", "cpu")
    assert loaded["parameters"] > 100_000
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


@torch_families
def test_damaged_weights_spoil_only_their_own_card(copy, key):
    weights = copy(key) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    copy("keyword", to="sound")
    lab = trusting_lab()
    assert lab.load("copy,sound") == ["sound"]
    assert "damaged" in card(lab, "copy")["remedy"]


@every_family
def test_pickled_weights_are_never_loaded(copy, key):
    folder = copy(key)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "safetensors" in card(trusting_lab(), "copy")["error"]
