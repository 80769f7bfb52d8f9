"""Each of int8's kernels against torch, on sizes that fill no vector."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn import functional

from decisionlab.engine.int8 import int8_precision, jit, multiply, rows
from decisionlab.engine.int8.attention import Ragged
from decisionlab.engine.tokens import Tokens


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def restored(quantised):
    whole, steps = quantised
    return (whole[: len(steps)].astype(np.float32) - rows.ZERO) * steps[:, None]


def quantise(x, epsilon=-1.0):
    width = x.shape[1]
    return rows.quantise(x.numpy(), np.ones(width, np.float32), np.zeros(width, np.float32), epsilon, 127)


def padded(lengths):
    return Tokens(torch.arange(max(lengths)) < torch.tensor(lengths)[:, None])


@pytest.mark.parametrize("width", [4, 12, 164, 2624])
def test_the_rotation_keeps_dot_products(width):
    a, b = normal(7, width), normal(5, width, seed=1)
    found = restored(quantise(a)) @ restored(quantise(b)).T / rows.GROWTH
    np.testing.assert_allclose(found, a @ b.T, atol=0.04 * width**0.5)


def test_a_row_is_normalised_as_by_torch():
    x = normal(9, 100) * 5 + 1000
    expected = quantise(functional.layer_norm(x, [100], eps=0.5))
    np.testing.assert_allclose(restored(quantise(x, 0.5)), restored(expected), atol=1.01 * expected[1].max())


def test_a_row_of_zeros_stays_zero_and_one_that_is_not_a_number_spoils_no_other():
    x = normal(3, 64)
    x[0], x[1, 5] = 0, torch.nan
    found = restored(quantise(x))
    assert not found[0].any()
    assert np.isnan(found[1]).all()
    assert np.array_equal(found[2:], restored(quantise(x[2:])))


@pytest.mark.parametrize("then", ["relu", "gelu"])
def test_activations_are_torchs(then):
    x = torch.cat([torch.linspace(-9, 9, 999), torch.tensor([-1e20, 1e20])])
    sums, ones, zeros = functional.pad(x[:, None], (0, 3)).numpy(), np.ones(4, np.float32), np.zeros(4, np.float32)
    hidden = rows.quantise_hidden(sums, np.ones(len(x), np.float32), zeros, rows.ACTIVATIONS[then], ones, zeros)
    np.testing.assert_allclose(restored(hidden)[:, 0] / 4, getattr(functional, then)(x), atol=5e-6, rtol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_attention_is_torchs_and_the_same_in_any_batch(seed):
    draw = random.Random(seed)
    lengths = [draw.choice([1, 2, 15, 31, 32, 33, 70, 130]) for _ in range(draw.randint(1, 4))]
    heads, width, reach = draw.randint(1, 3), draw.choice([1, 6, 26, 64]), draw.choice([None, 0, 3, 64])
    scale = draw.choice([0.1, 3])
    qkv, bias = normal(sum(lengths), 3, heads, width), normal(1, heads, 130, 130, seed=1)

    def attend(lengths, qkv):
        return Ragged(padded(lengths), heads, bias[..., : max(lengths), : max(lengths)], reach).attend(qkv, scale)

    for own, found in zip(qkv.split(lengths), attend(lengths, qkv).split(lengths), strict=True):
        columns = torch.arange(len(own))
        far = (columns - columns[:, None]).abs() > (len(own) if reach is None else reach)
        mask = bias[0, :, : len(own), : len(own)].masked_fill(far, -torch.inf)
        expected = functional.scaled_dot_product_attention(*own.permute(1, 2, 0, 3), mask, scale=scale)
        torch.testing.assert_close(found, expected.transpose(0, 1).flatten(1), atol=1e-4, rtol=0)
        assert torch.equal(found, attend([len(own)], own))


@pytest.mark.parametrize("small", [0, multiply.SMALL])
@pytest.mark.parametrize(("count", "inputs", "outputs"), [(4, 4, 32), (12, 164, 96), (8, 384, 33), (40, 1536, 384)])
def test_either_kernel_gives_the_exact_sums(count, inputs, outputs, small, monkeypatch):
    monkeypatch.setattr(multiply, "SMALL", small)
    draw, largest = np.random.default_rng(0), int8_precision("int8").largest
    x = draw.integers(0, 256, (count, inputs), np.uint8)
    weights = draw.integers(-largest, largest + 1, (outputs, inputs), np.int8)
    x[0], weights[0, :256], steps = 255, largest, (2.0 ** draw.integers(-3, 3, outputs)).astype(np.float32)
    expected = (x.astype(int) - rows.ZERO) @ weights.T * steps
    assert np.array_equal(multiply.multiplier(weights, steps)(x), expected)


def test_threads_may_call_a_kernel_at_once():
    inputs = [normal(200, 256, seed=seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(quantise, inputs))
    assert all(np.array_equal(restored(one), restored(quantise(x))) for one, x in zip(together, inputs, strict=True))


@jit.threaded
def allocate(start, stop, size, out):
    out[start:stop] = np.ones(size)[-1]


@jit.inlined
def allocate_in_threads(size, out):
    allocate(len(out), (size, out))


def test_a_thread_that_runs_out_of_memory_fails_the_call():
    call, out = jit.numba.njit(lambda size, out: allocate_in_threads(size, out)), np.zeros(5)
    call(3, out)
    assert out.all()
    with pytest.raises(MemoryError):
        call(2**58, out)


def test_numba_is_imported_only_for_int8():
    code = "import sys, decisionlab.backends.families.embed.network; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
