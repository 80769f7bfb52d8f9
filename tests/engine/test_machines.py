"""The engine is right on any machine, whichever kernels and cores it has."""

import os
import platform
import threading

import pytest
import torch
from transformers import dynamic_module_utils

from decisionlab import process
from decisionlab.engine import attention, hardware, memory, pick_device, placing_weights, precision, products
from decisionlab.engine.laya import Laya
from decisionlab.engine.precision import FP32, lower_precisions
from decisionlab.errors import ModelError
from decisionlab.settings import Settings
from support import networks
from support.asking import card, trusting_lab
from support.checkpoints import tiny_nli


@pytest.fixture(autouse=True)
def kernels_are_tried_afresh():
    products.works.cache_clear()
    with torch.no_grad():
        yield
    products.works.cache_clear()


@pytest.fixture
def in_a_service(monkeypatch):
    monkeypatch.setattr(process, "_allowed", threading.Event())


@pytest.fixture
def in_our_command(in_a_service):
    process.tune_process()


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


@pytest.mark.parametrize("onednn", [False, True])
def test_attention_is_the_same_by_either_route_and_leaves_torch_as_it_was(onednn, monkeypatch):
    monkeypatch.setattr(attention, "_onednn_helps", lambda: onednn and not hardware.has_amx())
    q, k, v, bias = torch.randn(4, 2, 4, 64, 64, generator=torch.Generator().manual_seed(0))
    expected = ((q.double() @ k.double().mT + bias).softmax(-1) @ v.double()).float()
    torch.testing.assert_close(attention.attend(q, k, v, bias), expected, atol=5e-5, rtol=0)
    assert torch.get_float32_matmul_precision() == "highest"


def test_amx_never_gets_leave_to_round(monkeypatch):
    monkeypatch.setattr(attention, "has_amx", lambda: True)
    monkeypatch.setattr(attention, "_on_onednn", lambda: pytest.fail("AMX would round the scores to bf16."))
    assert not attention._onednn_helps.__wrapped__()


def test_a_users_own_size_of_the_kernel_cache_stands(in_our_command, monkeypatch):
    monkeypatch.setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "500")
    monkeypatch.delenv("LRU_CACHE_CAPACITY", raising=False)
    with placing_weights():
        assert (os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"], os.environ["LRU_CACHE_CAPACITY"]) == ("500", "64")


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
def test_threads_are_sized_unless_the_user_did(variable, expected, in_our_command, monkeypatch):
    calls = []
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr(hardware, "_TORCH_THREADS", 64)
    monkeypatch.setattr(hardware, "usable_cores", lambda: 3)
    monkeypatch.setattr(torch, "set_num_threads", calls.append)
    assert pick_device(Settings(device="cpu")) == "cpu"
    assert calls == expected


def test_a_lab_in_someones_service_leaves_their_process_alone(in_a_service, monkeypatch, tmp_path):
    for name in ("OMP_NUM_THREADS", "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(name, raising=False)
    changes = []
    monkeypatch.setattr(torch, "set_num_threads", changes.append)
    monkeypatch.setattr(memory, "_tune_heap", lambda **sizes: changes.append(sizes))
    monkeypatch.setattr(dynamic_module_utils, "TIME_OUT_REMOTE_CODE", 15)
    tiny_nli(tmp_path / "models" / "nli")
    assert card(trusting_lab(models_dir=tmp_path / "models"), "nli")["status"] == "ready"
    assert (changes, dynamic_module_utils.TIME_OUT_REMOTE_CODE) == ([], 15)
    assert not {"ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"} & set(os.environ)


def test_asking_for_a_gpu_that_is_not_there_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device(Settings()) == "cpu"
    with pytest.raises(ModelError, match="finds no GPU"):
        pick_device(Settings(device="cuda"))


def test_a_gpu_that_this_torch_has_no_code_for_is_passed_over_and_the_card_says_why(monkeypatch, tmp_path):
    tiny_nli(tmp_path / "models/small")
    ones = torch.ones

    def first_kernel(*sizes, **options):
        if options.get("device") == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")
        return ones(*sizes, **options)

    monkeypatch.setattr(torch, "ones", first_kernel)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_first_kernel_fault", hardware._first_kernel_fault.__wrapped__)
    shown = card(trusting_lab(), "small")
    assert shown["device"] == "cpu" and "no kernel image" in shown["engine_note"]
    assert "no kernel image" in card(trusting_lab(device="cuda"), "small")["error"]
