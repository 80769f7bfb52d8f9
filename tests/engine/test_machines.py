"""The engine is right on any machine, whichever kernels and cores it has."""

import os
import platform

import pytest
import torch
from torch.nn import functional

from decisionlab.engine import hardware, pick_device, precision, products
from decisionlab.engine.laya import Laya
from decisionlab.engine.precision import FP32, lower_precisions
from decisionlab.errors import ModelError
from decisionlab.settings import Settings
from support import networks


@pytest.fixture(autouse=True)
def kernels_are_tried_afresh():
    products.works.cache_clear()
    with torch.no_grad():
        yield
    products.works.cache_clear()


def assert_right_on_public_operators():
    makers, batch = networks.laya().half().float(), networks.questions([40, 20])
    engine = Laya(makers, FP32)
    assert type(engine.encoder.layers[0].qkv) is products.Product
    torch.testing.assert_close(engine(**batch), makers(**batch), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("machine", ["arm64", "aarch64"])
def test_arm_uses_public_operators(machine, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert_right_on_public_operators()


def test_private_operators_may_be_missing(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(torch.ops, "quantized", object())
    monkeypatch.setattr(precision, "has_native_bf16", lambda: True)
    assert_right_on_public_operators()
    assert lower_precisions() == []


def test_a_kernel_that_gets_its_sum_wrong_is_not_used():
    class Forgetful(products.Product):
        def __init__(self, weight, bias):
            super().__init__(weight, None)

    assert products.works(products.Product)
    assert not products.works(Forgetful)


def test_bf16_is_never_tried_without_its_instructions(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported", raising=False)
    monkeypatch.setattr(precision, "works", lambda *_: pytest.fail("This could end the process."))
    assert lower_precisions() == []


def test_bf16_is_offered_exactly_where_the_cpu_has_it():
    assert bool(lower_precisions()) == hardware.has_native_bf16()


@pytest.mark.parametrize("saved_as", [torch.float16, torch.float32])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e4])
def test_packing_loses_nothing_of_a_weight(saved_as, scale):
    weight = (torch.randn(37, 53, generator=torch.Generator().manual_seed(0)) * scale).to(saved_as).float()
    assert torch.equal(products.exact_product(weight, None)(torch.eye(53)), weight.T)


def test_centring_cuts_the_rounding_error_of_inputs_that_are_much_alike():
    def bf16(weight, bias):
        return products.Product(weight, bias, torch.bfloat16)

    weight, spread, centre = torch.randn(3, 64, 64, generator=torch.Generator().manual_seed(0))
    x, bias = spread + 10 * centre[0], centre[1]
    plain, centred = (
        (product(x) - functional.linear(x, weight, bias)).abs().max()
        for product in (bf16(weight, bias), products.Centred(bf16, weight, bias, 10 * centre[0]))
    )
    assert 0 < centred < plain / 5


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_usable_cores_honour_a_quota(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert hardware.usable_cores(tmp_path) == cores


@pytest.mark.parametrize(("variable", "expected"), [("", [3]), ("5", [])])
def test_threads_are_sized_unless_the_user_did(variable, expected, monkeypatch):
    calls = []
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr(hardware, "_TORCH_THREADS", 64)
    monkeypatch.setattr(hardware, "usable_cores", lambda: 3)
    monkeypatch.setattr(torch, "set_num_threads", calls.append)
    assert pick_device(Settings(device="cpu")) == "cpu"
    assert calls == expected


def test_asking_for_a_gpu_that_is_not_there_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device(Settings()) == "cpu"
    with pytest.raises(ModelError, match="finds no GPU"):
        pick_device(Settings(device="cuda"))
