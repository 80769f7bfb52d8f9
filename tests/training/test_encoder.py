"""An encoder is read as its own config says, and gives its makers' vectors."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from transformers import AutoModel

from decisionlab.backends.families.embed import choose_encoder, load_encoder
from decisionlab.backends.families.embed.encoder import MOST_TOKENS
from decisionlab.backends.loading.checkpoint import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from decisionlab.errors import ModelError
from decisionlab.settings import Settings
from support.checkpoints import tiny_encoder

TEXTS = ["refund", "where is my parcel, please?", "", "a b c d e f g h i j k l m n o p q r s t u v w x y z 1 2 3"]
POOLINGS = {
    "mean": lambda h: h.mean(0),
    "cls": lambda h: h[0],
    "max": lambda h: h.amax(0),
    "lasttoken": lambda h: h[-1],
    "weightedmean": lambda h: torch.arange(1.0, len(h) + 1) @ h,
}


def makers_vectors(folder, texts, pool):
    model, tokenizer = AutoModel.from_pretrained(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    with torch.no_grad():
        pooled = [pool(model(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state[0]) for text in texts]
    return torch.nn.functional.normalize(torch.stack(pooled)).numpy()


def vectors(folder, texts, engine="exact"):
    encoder = load_encoder(str(folder), Settings(engine=engine))
    return encoder.embed_texts(texts) / encoder.scale, encoder.network.engine


@pytest.mark.parametrize(
    ("kind", "pooling", "engine"),
    [
        ("bert", "mean", "exact"),
        ("bert", "weightedmean", "exact"),
        ("mpnet", "cls", "exact"),
        ("xlm-roberta", "max", "exact"),
        ("electra", "lasttoken", "reference"),
    ],
)
def test_it_gives_the_makers_vectors(tmp_path, kind, pooling, engine):
    folder = tiny_encoder(tmp_path / "encoder", kind=kind, pooling=pooling, spread=0.2)
    expected = makers_vectors(folder, TEXTS, POOLINGS[pooling])
    found, ran_on = vectors(folder, TEXTS)
    assert (found, ran_on) == (pytest.approx(expected, abs=2e-5), engine)
    assert vectors(folder, TEXTS, "auto")[0] == pytest.approx(expected, abs=3e-3)


def test_a_prefix_an_older_pooling_config_and_a_dense_layer_are_read(tmp_path):
    folder = tiny_encoder(tmp_path / "encoder", ["query"], prompts={"query": "query: ", "passage": "p: "}, spread=0.2)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true, "include_prompt": false}')
    dense = torch.nn.Linear(96, 16)
    (folder / "2_Dense").mkdir()
    (folder / "2_Dense/config.json").write_text('{"activation_function": "torch.nn.modules.activation.Tanh"}')
    save_file({f"linear.{name}": one for name, one in dense.state_dict().items()}, folder / "2_Dense/model.safetensors")
    modules = [*json.loads((folder / "modules.json").read_text()), {"path": "2_Dense", "type": "models.Dense"}]
    (folder / "modules.json").write_text(json.dumps(modules))
    expected = makers_vectors(folder, [f"query: {text}" for text in TEXTS], lambda h: dense(h[3:].mean(0)).tanh())
    assert vectors(folder, TEXTS)[0] == pytest.approx(expected, abs=2e-5)

    (folder / "modules.json").write_text(json.dumps([*modules, {"path": "3_Own", "type": "their_code.Own"}]))
    with pytest.raises(ModelError, match=r"Its modules are .*'Own'"):
        vectors(folder, TEXTS)


def test_long_text_is_read_in_pieces_up_to_a_limit(encoder_folder):
    encoder, filler = load_encoder(str(encoder_folder), Settings()), "hello please " * 100
    refund, late_refund, late_parcel, huge = encoder.embed(
        ["refund", filler + "refund " * 50, filler + "parcel " * 50, "hello " * (MOST_TOKENS + 1)]
    )
    assert (late_refund.tokens, late_refund.flags) == (250, ())
    assert refund.vector @ late_refund.vector > refund.vector @ late_parcel.vector + 0.05
    assert [flag["message"] for flag in huge.flags] == ["Read only 16,384 of the state's 16,385 tokens."]


def test_a_script_that_the_encoder_lacks_is_flagged(encoder_folder):
    foreign, smiling = load_encoder(str(encoder_folder), Settings()).embed(["我的包裹 refund", "refund my invoice 🙂"])
    assert ([flag["kind"] for flag in foreign.flags], smiling.flags) == (["state"], ())


def test_an_embedding_does_not_depend_on_its_batch(encoder_folder):
    encoder = load_encoder(str(encoder_folder), Settings(engine="auto"))
    states = [*TEXTS, {"text": "my parcel is still late", "order": {"items": 3, "tier": "gold"}}, ["a", {"b": None}]]
    together = np.array([one.vector for one in encoder.embed(states)])
    assert together == pytest.approx(np.array([encoder.embed([state])[0].vector for state in states]), abs=1e-5)
    assert set(encoder.embed(states)[4].fields) == {".text", ".order.tier", "#.order.items"}


@pytest.mark.parametrize(
    ("text", "repo"),
    [
        ("My card is not working", ENGLISH_ENCODER),
        ("refund Zoë Müller", ENGLISH_ENCODER),
        ({"status": 500, "path": "/api/x"}, ENGLISH_ENCODER),
        ("Wo ist mein Paket?", MULTILINGUAL_ENCODER),
        ("Je ne trouve pas mon colis", MULTILINGUAL_ENCODER),
        ("Где моя посылка", MULTILINGUAL_ENCODER),
        ("我的包裹在哪里", MULTILINGUAL_ENCODER),
    ],
)
def test_the_language_chooses_the_encoder(text, repo):
    assert choose_encoder([text, "Where is the parcel?"] * 10) == repo
