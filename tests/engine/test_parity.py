"""In fp32 the engine gives what the makers' forward passes give."""

from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from decisionlab.engine.deberta import Deberta
from decisionlab.engine.laya import Laya
from decisionlab.engine.modernbert import ModernBert
from decisionlab.engine.precision import FP32
from support import networks
from support.networks import questions, texts

# The window reaches 16 either way: up to 17 tokens see each other, and past 64 local attention goes band by band.
LENGTHS = [[14], [17], [18], [33, 33], [64], [65], [96], [97], [200, 14, 129, 64, 65]]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def rope(local, full, **more):
    bases = {"sliding_attention": local, "full_attention": full}
    return {
        "rope_parameters": {kind: {"rope_type": "default", "rope_theta": base} | more for kind, base in bases.items()}
    }


@cache
def pair(family):
    makers = {Laya: networks.laya, Deberta: networks.deberta}[family]()
    return makers, family(makers, FP32)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
def test_laya_on_both_sides_of_the_window(lengths, parallel):
    makers, engine = pair(Laya)
    batch = questions(lengths, parallel)
    assert_close(engine(**batch), makers(**batch))


@pytest.mark.parametrize(
    "config",
    [
        rope(160_000.0, 160_000.0),
        rope(50.0, 1e6),
        rope(1e4, 1e5, rope_type="linear", factor=4.0),
        rope(1e4, 1e5, rope_type="yarn", factor=4.0, original_max_position_embeddings=2048),
        rope(1e4, 1e5, rope_type="dynamic", factor=2.0),
        {"attention_bias": True, "mlp_bias": True, "norm_bias": True},
        {"global_attn_every_n_layers": 1},
        {"local_attention": 4},
        {"head_layers": 0},
        {"head_layers": 1},
        {"head_layers": 3, "hidden_size": 128},
    ],
    ids=str,
)
def test_laya_with_other_settings(config):
    makers, batch = networks.laya(**config), questions([130, 20, 47])
    assert Laya.covers(makers)
    assert_close(Laya(makers, FP32)(**batch), makers(**batch))


def test_weights_saved_in_fp16_give_the_same():
    makers, batch = networks.laya().half().float(), questions([70, 20])
    assert_close(Laya(makers, FP32)(**batch), makers(**batch))


@settings(max_examples=15)
@given(st.lists(st.integers(14, 140), min_size=1, max_size=5))
def test_a_sequence_is_answered_alike_alone_and_in_any_batch(lengths):
    _, engine = pair(Laya)
    batch = questions(lengths)
    alone = {name: each[:1, : lengths[0]] if each.dim() == 2 else each[:1] for name, each in batch.items()}
    assert_close(engine(**batch)[0][:1], engine(**alone)[0])


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_bare_encoder_with_padding_on_either_side(side):
    makers, batch = networks.modernbert(), texts([120, 5, 40])
    if side == "left":
        batch = {name: each.flip(1) for name, each in batch.items()}
    found, real = ModernBert(makers, FP32)(**batch).last_hidden_state, batch["attention_mask"].bool()
    assert_close(found[real], makers(**batch).last_hidden_state[real])
    assert found.isfinite().all()


@pytest.mark.parametrize("lengths", [[1], [2, 1], [8], [9, 9], [64, 3, 30], [200, 150]], ids=str)
def test_deberta_within_and_past_its_position_buckets(lengths):
    makers, engine = pair(Deberta)
    batch = texts(lengths)
    assert_close(engine(**batch).logits, makers(**batch).logits)


@pytest.mark.parametrize(
    "config",
    [
        {"share_att_key": False},
        {"position_buckets": -1, "max_relative_positions": 12},
        {"norm_rel_ebd": "none"},
        {"type_vocab_size": 2},
        {"num_hidden_layers": 1},
        {"position_biased_input": True},
    ],
    ids=str,
)
def test_deberta_with_other_settings(config):
    makers, batch = networks.deberta(**config), texts([50, 7])
    batch["token_type_ids"] = batch["input_ids"] % 2
    assert Deberta.covers(makers)
    assert_close(Deberta(makers, FP32)(**batch).logits, makers(**batch).logits)
