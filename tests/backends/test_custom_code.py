"""LightDec and Arthur folders, whose code runs only when its digest is trusted."""

import hashlib
import json
import shutil

import pytest

from decisionlab.lab import Lab
from support.asking import ask, card, flags, probabilities, trusting_lab
from support.checkpoints import keyword_model, tiny_lightdec

TORCH_ARTHUR = """
from torch import nn, tensor

def load_arthur(path, device):
    return nn.Linear(1, 1).to(device), 0.75

def decide(model, p_true, state, questions):
    model(tensor([1.0]))
    return {"answers": {name: {"noul": p_true} for name in questions}}
"""


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("key", ["tiny_lightdec", "keyword"])
def test_changed_code_does_not_run_until_its_line_is_added(copy, tmp_path, key):
    code = next(copy(key).glob("*_modeling.py"))
    code.write_bytes(code.read_bytes() + b"\nopen('ran', 'w').close()\n")
    refused = card(trusting_lab(), "copy")
    assert digest(code) in refused["error"]
    assert not (tmp_path / "ran").exists()

    (tmp_path / ".env").write_text(refused["remedy"].split()[-1])
    assert card(Lab(), "copy")["status"] == "ready"
    assert (tmp_path / "ran").exists()


def test_code_without_the_interface_is_named(copy):
    code = copy("keyword") / "arthur_modeling.py"
    code.write_text("def load_arthur(path, device): ...")
    assert "no function decide" in card(Lab(trusted_modeling_sha256=digest(code).upper()), "copy")["error"]


def test_code_that_needs_a_missing_package(copy):
    code = copy("keyword") / "arthur_modeling.py"
    code.write_text("import not_installed")
    failed = card(Lab(trusted_modeling_sha256=digest(code)), "copy")
    assert "not_installed" in failed["error"]
    assert failed["remedy"].startswith("Install")


def test_an_arthur_written_with_torch(copy):
    code = copy("keyword") / "arthur_modeling.py"
    code.write_text(TORCH_ARTHUR)
    lab = Lab(trusted_modeling_sha256=digest(code))
    assert probabilities(ask(lab, "copy", questions={"q": {"type": "noul", "instructions": "So?"}})) == [0.75, 0.25]
    assert card(lab, "copy")["parameters"] == 2


def test_a_model_that_throws_spoils_only_that_answer(tmp_path):
    keyword_model(tmp_path / "models" / "touchy", throws_on="boom")
    lab = trusting_lab()
    assert ask(lab, "touchy", "boom") == {"error": "RuntimeError: tripped over boom"}
    assert ask(lab, "touchy")["answers"]["team"]["choice"] == "bug"


def test_score_levels_by_text_and_weights_under_another_name(tiny_lab, tmp_path):
    tiny_lightdec(tmp_path / "models" / "texts", score_keys="text", weights="other.safetensors")
    assert probabilities(ask(trusting_lab(), "texts")) == probabilities(ask(tiny_lab, "tiny_lightdec"))


@pytest.mark.parametrize("named", ["model_fp16.safetensors", "pytorch_model.bin"])
def test_a_config_that_names_absent_weights_loads_those_that_are_there(tiny_lab, copy, named):
    config = copy("tiny_lightdec") / "falcondec_config.json"
    config.write_text(written := json.dumps(json.loads(config.read_text()) | {"weights": named}))
    assert probabilities(ask(trusting_lab(), "copy")) == probabilities(ask(tiny_lab, "tiny_lightdec"))
    assert config.read_text() == written


def test_criteria_that_a_layout_never_shows_are_not_a_cut(tiny_lab, tmp_path):
    tiny_lightdec(tmp_path / "models" / "plain", plain_nouls=True)
    questions = {"q": {"type": "noul", "criteria": {"true": "It is a long story. " * 20, "false": "No, the end"}}}
    assert not flags(ask(trusting_lab(), "plain", questions=questions), "q")
    assert "options" in flags(ask(tiny_lab, "tiny_lightdec", questions=questions), "q")


@pytest.mark.parametrize("weights", ["weights.pt", "../other/model.safetensors"])
def test_weights_must_be_safetensors_in_the_folder(copy, weights):
    copy("tiny_lightdec", to="other")
    folder = copy("tiny_lightdec")
    (folder / "weights.pt").write_bytes(b"")
    (folder / "falcondec_config.json").write_text(json.dumps({"weights": weights}))
    assert "not a safetensors file in its folder" in card(trusting_lab(), "copy")["error"]


def test_the_int8_variant_is_its_own_checkpoint(copy):
    compact = tiny_lightdec(copy("tiny_lightdec") / "compact-int8", seed=1)
    full, small = trusting_lab(), trusting_lab(lightdec_variant="int8")
    assert probabilities(ask(full, "copy")) != probabilities(ask(small, "copy"))
    assert full.facts("copy").revision != small.facts("copy").revision
    shutil.rmtree(compact)
    assert "compact-int8" in card(trusting_lab(lightdec_variant="int8"), "copy")["error"]
