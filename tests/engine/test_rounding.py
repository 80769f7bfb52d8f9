"""What the engine does to keep lower precision close to fp32."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import linear

from decisionlab.engine.laya import Laya
from decisionlab.engine.precision import Precision, bf16_mixes
from decisionlab.engine.products import Product
from decisionlab.engine.split import Split
from support import networks
from support.networks import questions


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_a_split_product_rounds_less_of_inputs_that_lie_along_few_directions():
    bf16, weight, bias = partial(Product, dtype=torch.bfloat16), normal(96, 64), normal(96)
    sample, x = (normal(200, 64, seed=1) + 10 * (normal(200, 3, seed=2) + 1) @ normal(3, 64, seed=3)).chunk(2)
    split = Split(bf16, weight, bias)
    split(sample)
    plain, cut = ((product(x) - linear(x, weight, bias)).abs().max() for product in (bf16(weight, bias), split))
    assert 0 < cut < plain / 10


@given(rows=st.integers(1, 90), spread=st.sampled_from([0.0, 1e-6, 0.1, 1.0, 10.0]), seed=st.integers(0, 99))
def test_a_split_product_gives_the_same_sum_whatever_its_sample(rows, spread, seed):
    weight, bias, x = normal(48, 32), normal(48), normal(5, 32, seed=100)
    split = Split(Product, weight, bias)
    split(normal(32) + spread * normal(rows, 32, seed=seed))
    torch.testing.assert_close(split(x), linear(x, weight, bias), atol=1e-3, rtol=0)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("mix", bf16_mixes(Product), ids=lambda mix: mix.name)
def test_rounding_is_all_that_a_mix_changes(mix, parallel):
    makers, batch = networks.laya(), questions([90, 14, 33], parallel)
    engine = Laya(makers, mix)
    engine(**questions([20, 25]))
    torch.testing.assert_close(engine(**batch), makers(**batch), atol=1e-4, rtol=1e-4)


def test_the_rows_that_are_read_escape_the_late_layers_errors():
    wrong_at_the_end = Precision(
        "wrong", lambda weight, bias: Product(weight * 1.5, bias), lambda role, depth: depth < 1 or role == "qkv"
    )
    makers, batch = networks.laya(head_layers=0), questions([40, 14, 22])
    plain, redone = (
        (Laya(makers, mix)(**batch)[0] - makers(**batch)[0]).abs().max()
        for mix in (wrong_at_the_end, replace(wrong_at_the_end, redoes_from=0.9))
    )
    assert redone < 1e-4 < 0.01 < plain
