import json
import subprocess
import sys

import pytest

from decisionlab.backends.loading.discovery import discover, folder_key
from decisionlab.settings import Settings
from support.asking import card, trusting_lab
from support.checkpoints import TRUSTED, keyword_model

BUILT_IN = ["lightdec_arthur", "lightdec_v2", "reflux_laya", "laya", "nli_base", "nli_xsmall", "embed"]


def folder_with(tmp_path, name, files):
    (folder := tmp_path / "models" / name).mkdir(parents=True)
    for file, content in files.items():
        (folder / file).write_text(content)


def test_the_built_in_models_come_first_then_each_folder_by_family(tiny_models):
    sources = discover(Settings(models_dir=tiny_models, laya_repo="me/mine"))
    assert [source.key for source in sources[:7]] == BUILT_IN
    assert sources[3].origin == "me/mine"
    assert [(source.key, source.name, source.family) for source in sources[7:]] == [
        ("keyword", "keyword", "Arthur"),
        ("tiny_laya", "tiny_laya", "Laya"),
        ("tiny_lightdec", "tiny_lightdec", "LightDec"),
        ("tiny_nli", "tiny_nli", "NLI"),
    ]


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("LightDec_V2 (copy)", "lightdec_v2_copy"),
        ("my-model.v1,b", "my_model_v1_b"),
        ("Cafe\u0301", "café"),
        ("!", "model"),
    ],
)
def test_keys(name, key):
    assert folder_key(name) == key


def test_trained_models_are_found_and_hidden_folders_and_files_are_not(tmp_path):
    keyword_model(tmp_path / "data" / "models" / "trained")
    keyword_model(tmp_path / "models" / ".partial")
    folder_with(tmp_path, "__MACOSX", {})
    (tmp_path / "models" / "README.md").write_text("")
    assert trusting_lab().order == [*BUILT_IN, "trained"]


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({}, "not a checkpoint"),
        ({"config.json": json.dumps({"id2label": {"0": "positive", "1": "negative"}})}, "not a checkpoint"),
        ({"config.json": "{oops"}, "config.json cannot be read"),
        ({"config.json": "[]"}, "not a JSON object"),
        ({"rl_agent_config.json": "{}"}, "has no model.safetensors"),
        ({"config.json": '{"tier": "base", "input_layout": "bytes-v9"}', "model.safetensors": ""}, "bytes-v9"),
    ],
)
def test_an_odd_folder_gets_a_card_that_says_what_is_wrong(tmp_path, files, error):
    folder_with(tmp_path, "odd", files)
    odd = card(trusting_lab(), "odd")
    assert error in odd["error"]
    assert odd["remedy"]


def test_a_taken_key_stays_with_its_first_holder(tmp_path):
    keyword_model(tmp_path / "models" / "Laya")
    lab = trusting_lab()
    assert card(lab, "laya")["origin"] == "convaiinnovations/laya"
    assert card(lab, "laya_2")["error"] == "Its key, laya, is taken by Laya."


def test_a_models_folder_that_is_a_file(tmp_path):
    (tmp_path / "models").write_text("")
    assert "cannot be read" in card(trusting_lab(), "models_dir")["error"]


def test_the_published_arthur_says_that_its_network_is_not_public():
    published = card(trusting_lab(), "lightdec_arthur")
    assert "network is not public" in published["error"]
    assert "arthur_modeling.py" in published["remedy"]


def test_looking_imports_no_torch(copy, tmp_path):
    copy("tiny_laya")
    copy("keyword", to="plain")
    (tmp_path / "models.toml").write_text('[mine]\ntype = "nli"\nrepo = "me/mine"')
    script = f"""
import sys
from decisionlab.lab import Lab
assert Lab(trusted_modeling_sha256={TRUSTED!r}).load("plain,laya,mine") == ["plain"]
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
