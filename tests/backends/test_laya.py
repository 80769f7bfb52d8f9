import json

import laya
import pytest

from decisionlab.backends.families.drift_set import drift_decisions
from support.asking import QUESTIONS, ask, card, flags, probabilities, trusting_lab
from support.checkpoints import tiny_laya

LOG = [f"Line {number} is routine." for number in range(200)]


def makers_probabilities(reply):
    answers = reply["answers"].values()
    return [p for a in answers for p in ([a["noul"], 1 - a["noul"]] if "noul" in a else a["probabilities"].values())]


@pytest.mark.parametrize("config", [{}, {"option_layout": "parallel", "max_len": 200, "head_max_len": 64}])
def test_matches_layas_own_predict(tmp_path, config):
    agent = laya.load(str(tiny_laya(tmp_path / "models" / "mine", **config)))
    lab = trusting_lab()
    labelled = {"type": "noul", "instructions": "A [MASK] is due", "labels": {"true": "due", "false": "not due"}}
    cases = [*(decision.wire().values() for decision in drift_decisions()), (LOG, QUESTIONS | {"due": labelled})]
    for state, questions in cases:
        theirs, ours = agent.predict(state, questions), ask(lab, "mine", state, questions)
        assert probabilities(ours) == pytest.approx(makers_probabilities(theirs), abs=2e-4)
        assert ours["tokens"] == theirs["usage"]["input_tokens"]
        assert [name for name in questions if "state" in flags(ours, name)] == theirs["usage"]["truncated_questions"]


@pytest.mark.parametrize(("state", "part"), [(LOG, "last"), (" ".join(LOG), "first")])
def test_says_how_much_of_a_state_it_read(tiny_lab, tiny_models, state, part):
    questions = {"angry": QUESTIONS["angry"]}
    usage = laya.load(str(tiny_models / "tiny_laya")).predict(state, questions)["usage"]
    total, read = usage["state_tokens"], usage["state_tokens"] - usage["state_tokens_dropped"]
    message = flags(ask(tiny_lab, "tiny_laya", state, questions), "angry")["state"]
    assert message == f"Read only the {part} {read} of the state's {total:,} tokens."


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(("digits", "cut"), [(47, False), (48, True)])
def test_an_option_is_cut_at_48_tokens(tiny_lab, position, digits, cut):
    labels = ["other"]
    labels.insert(position, "7" * digits)  # a token a digit, and one for the space before
    found = flags(ask(tiny_lab, "tiny_laya", questions={"q": {"type": "choice", "criteria": labels}}), "q")
    assert ("kept 48 of 49 tokens" in found.get("options", "")) is cut


def test_a_nouls_cut_outcome_is_named(tiny_lab):
    question = {"type": "noul", "criteria": {"true": "7" * 60, "false": "No"}}
    assert "'true' kept 48" in flags(ask(tiny_lab, "tiny_laya", questions={"q": question}), "q")["options"]


def test_forty_options_that_become_alike(tiny_lab):
    docks = {"type": "choice", "criteria": [f"warehouse_north_dock_{number:02}" for number in range(1, 41)]}
    message = flags(ask(tiny_lab, "tiny_laya", questions={"dock": docks}), "dock")["options"]
    assert message.startswith("Cut 40 of 40 options short")
    assert message.endswith("That left 39 the same as another.")


def test_options_that_cannot_fit_are_refused_by_name(tiny_lab):
    many = {"type": "choice", "criteria": [f"option {number}" for number in range(255)]}
    assert "255 options of 'many'" in ask(tiny_lab, "tiny_laya", questions=QUESTIONS | {"many": many})["error"]


def test_loads_from_a_folder_that_it_cannot_write_to(copy, monkeypatch, recwarn):
    def refuse(**_):
        raise PermissionError("read-only")

    config = copy("tiny_laya") / "tokenizer" / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"tokenizer_class": "TokenizersBackend"}))
    monkeypatch.setattr("laya.agent.tempfile.mkstemp", refuse)  # permissions do not stop root
    assert card(trusting_lab(), "copy")["status"] == "ready"
    assert not recwarn.list


def test_never_offers_to_run_an_encoders_own_code(copy, monkeypatch):
    encoder = copy("tiny_laya") / "encoder"
    (encoder / "config.json").write_text(json.dumps({"model_type": "odd", "auto_map": {"AutoConfig": "odd.Odd"}}))
    (encoder / "odd.py").write_text("open('ran', 'w')")
    monkeypatch.setattr("builtins.input", lambda _: "y")
    assert card(trusting_lab(), "copy")["status"] == "error"
    assert not (encoder.parents[2] / "ran").exists()


def test_the_fallback_is_tried_and_named(tiny_models):
    loaded = card(trusting_lab(laya_fallback_repo=str(tiny_models / "tiny_laya")), "laya")
    assert loaded["status"] == "ready"
    assert "This is the fallback" in loaded["engine_note"]
    failed = card(trusting_lab(laya_fallback_repo="nobody/other"), "laya")["error"]
    assert "convaiinnovations/laya" in failed and "nobody/other" in failed


def test_a_temperature_that_laya_replaces_is_on_the_card(tiny_lab, tmp_path):
    tiny_laya(tmp_path / "models/sharp", temperature_by_options={"choice:11+": 0.1006})
    note = card(trusting_lab(), "sharp")["engine_note"]
    assert "choice:11+" in note and "uncalibrated" in note
    assert "uncalibrated" not in card(tiny_lab, "tiny_laya")["engine_note"]
