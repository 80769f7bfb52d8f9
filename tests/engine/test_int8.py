"""int8 stays near fp32, and gives a sequence the same answer in any batch, at any load and on any number of threads."""

import json
import os
import subprocess
import sys
from functools import partial

import pytest
import torch
from transformers import AutoConfig, BertConfig

from decisionlab.engine import accelerate, choose, precision
from decisionlab.engine.bert import Bert
from decisionlab.engine.int8 import SEVEN_BITS, int8_precision, jit, multiply, products
from decisionlab.engine.tokens import Tokens
from decisionlab.errors import ModelError
from decisionlab.settings import Settings
from support import networks
from support.networks import questions, texts

LENGTHS = [14, 16, 17, 30, 31, 47, 110, 110, 200, 201]
LAYA = partial(networks.laya, hidden_size=128)  # narrower, its decision head would have one attention head
NETWORKS = {
    "laya": (LAYA, questions),
    "laya in parallel": (LAYA, lambda lengths: questions(lengths, parallel=True)),
    "deberta": (networks.deberta, texts),
}


@pytest.fixture(autouse=True)
def threads_are_restored():
    before = torch.get_num_threads()
    with torch.no_grad():
        yield
    torch.set_num_threads(before)


def load(module, inputs, name="int8"):
    def check(engine, part):
        return (engine.module(**inputs([40, 20, 110]))[0] * 0.3).softmax(-1).flatten().tolist()

    return accelerate(module.eval(), Settings(engine="auto", precision=name), "one", check)


def alone(batch, row):
    length = int(batch["attention_mask"][row].sum())
    return {
        name: each[row : row + 1, :length] if each.dim() > 1 else each[row : row + 1] for name, each in batch.items()
    }


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


def with_outliers(rows, seed):
    """A few channels are far larger than the rest, or far from zero, as in a real transformer."""
    x = torch.randn(rows, 256, generator=torch.Generator().manual_seed(seed))
    x[:, 5] *= 60
    x[:, 100] += 300
    return x


@pytest.mark.parametrize("name", ["int8", SEVEN_BITS])
def test_outliers_cost_a_calibrated_product_little(name):
    weight, bias = torch.randn(64, 256, generator=torch.Generator().manual_seed(0)), torch.arange(64.0)
    weight[:, [5, 100]] /= 100
    calibrated, plain = (int8_precision(name).pack((weight, bias), "other", 1) for _ in range(2))
    with int8_precision(name).calibrating():
        calibrated(with_outliers(200, 1))
    x = with_outliers(50, 2)
    assert error(calibrated(x), x @ weight.T + bias) < 0.01 < error(plain(x), x @ weight.T + bias)


def test_a_users_input_never_calibrates_a_product():
    first, second = (int8_precision("int8").pack((with_outliers(64, 0), None), "other", 1) for _ in range(2))
    first(with_outliers(200, 1))
    second(with_outliers(200, 2) * 9)
    assert torch.equal(first(with_outliers(5, 3)), second(with_outliers(5, 3)))


@pytest.mark.parametrize("network", NETWORKS)
def test_but_for_its_products_it_is_the_makers_network(network, monkeypatch):
    monkeypatch.setattr(products.Int8Precision, "pack", precision.Precision.pack)
    build, inputs = NETWORKS[network]
    makers, batch = build(), inputs(LENGTHS)
    torch.testing.assert_close(load(makers, inputs).module(**batch)[0], makers(**batch)[0], atol=5e-4, rtol=0)


@pytest.mark.parametrize("kind", ["bert", "mpnet"])
def test_and_so_is_a_sentence_encoder(kind, monkeypatch):
    monkeypatch.setattr(products.Int8Precision, "pack", precision.Precision.pack)
    makers = networks.encoder(AutoConfig.for_model(kind, **networks.SIZES))
    batch, ours = texts(LENGTHS), Bert(makers.config.to_dict(), makers.state_dict(), int8_precision("int8"))
    tokens = Tokens(batch["attention_mask"])
    found, expected = ours(batch["input_ids"], tokens), makers(**batch).last_hidden_state
    torch.testing.assert_close(tokens.pack(found), tokens.pack(expected), atol=5e-4, rtol=0)


@pytest.mark.parametrize("network", NETWORKS)
def test_it_is_near_fp32_and_says_how_near(network):
    build, inputs = NETWORKS[network]
    makers, batch = build(), inputs(LENGTHS)
    engine, expected = load(makers, inputs), makers(**batch)[0]
    real = expected > -1e3
    assert 1e-4 < error(engine.module(**batch)[0][real], expected[real]) < 0.25  # random weights amplify noise
    assert (engine.name, engine.precision, engine.batch_tokens) == ("fast", int8_precision("int8").name, None)
    assert 0 < engine.drift < 0.1
    assert f"{engine.drift:.3f}" in engine.note


@pytest.mark.parametrize("small", [0, multiply.SMALL])
@pytest.mark.parametrize("network", NETWORKS)
def test_an_answer_depends_on_neither_batch_nor_load_nor_threads(network, small, monkeypatch):
    monkeypatch.setattr(multiply, "SMALL", small)
    build, inputs = NETWORKS[network]
    batch = inputs(LENGTHS)
    torch.set_num_threads(3)
    together = load(build(), inputs).module(**batch)[0]
    torch.set_num_threads(1)
    again = load(build(), inputs).module
    singly = torch.cat([again(**alone(batch, row))[0] for row in range(len(LENGTHS))])
    torch.testing.assert_close(singly, together, atol=2e-5, rtol=0)


@pytest.mark.parametrize("sizes", [{"hidden_size": 44}, {"intermediate_size": 81}])
def test_layers_may_have_any_width(sizes):
    makers, batch = networks.laya(**sizes), questions([16, 16, 32])
    found, expected = load(makers, questions).module(**batch)[0], makers(**batch)[0]
    assert error(found[:, :2], expected[:, :2]) < 0.25


def test_a_network_of_unknown_shape_runs_one_sequence_at_a_time():
    engine = load(networks.classifier(BertConfig(**networks.SIZES)), texts)
    assert list(engine.batches([5, 3, 4])) == [[1], [2], [0]]


def test_so_does_one_whose_answers_change_with_the_batch_on_this_machine():
    def check(engine, part):
        return [0.5, 0.5] if engine.batch_tokens == 1 else [0.501, 0.499]

    assert accelerate(networks.laya(), Settings(precision="int8"), "one", check).batch_tokens == 1


def test_padding_on_the_left_changes_nothing_but_rounding():
    encoder, right = load(networks.laya(), questions).module.encoder, texts([20, 50])
    left = {name: each.clone() for name, each in right.items()}
    for each in left.values():
        each[0] = each[0].roll(30)
    assert error(encoder(**left)[0][0, 30:], encoder(**right)[0][0, :20]) < 0.1


def test_an_older_torch_is_named(monkeypatch):
    monkeypatch.setattr(jit, "PARALLEL_FOR", None)
    with pytest.raises(ModelError, match=r"torch 2\.10"):
        load(networks.laya(), questions)


def test_without_a_kernel_that_sums_right_it_refuses(monkeypatch):
    monkeypatch.setattr(multiply, "sums_exactly", lambda largest: False)
    with pytest.raises(ModelError, match="no int8 kernel"):
        load(networks.laya(), questions)


@pytest.mark.parametrize("name", ["fp32", "bf16", "bf16+fp32"])
def test_a_named_precision_is_built_on_any_cpu_whatever_its_drift(name, monkeypatch):
    monkeypatch.setattr(precision, "has_native_bf16", lambda: False)
    monkeypatch.setattr(choose, "LIMIT", 0)
    makers, batch = networks.deberta(), texts(LENGTHS)
    engine = load(makers, texts, name)
    assert (engine.name, engine.precision) == ("exact" if name == "fp32" else "fast", name)
    moved = error(engine.module(**batch)[0], makers(**batch)[0])
    assert moved < 1e-4 if name == "fp32" else 1e-4 < moved < 0.1


_LARGEST_SUMS = """
import json, torch
from decisionlab.engine.int8 import int8_precision, multiply
multiply.SMALL = 0
chosen = int8_precision("int8")
weight, x = torch.zeros(64, 256), torch.zeros(8, 256)
weight[:, :4], x[:, :4] = 1, 1  # rotated, every weight and every input is at its largest
print(json.dumps([chosen.name, chosen.pack((weight, None), "other", 1)(x).unique().tolist()]))
"""


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs AVX2")
def test_the_largest_sums_do_not_overflow_without_vnni():
    env = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    name, sums = json.loads(subprocess.check_output([sys.executable, "-c", _LARGEST_SUMS], env=env))
    assert (name, sums) == (SEVEN_BITS, [pytest.approx(4, abs=1e-3)])
