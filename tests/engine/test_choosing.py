"""Which engine a checkpoint gets, and what is remembered of its check."""

import gc
import weakref
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import BertConfig

from decisionlab.engine import Engine, accelerate, choose
from decisionlab.engine.drift import LIMIT, measure
from decisionlab.engine.modernbert import ModernBert
from decisionlab.engine.precision import Precision, bf16_mixes, lower_precisions
from decisionlab.engine.products import Product
from decisionlab.engine.tokens import BATCH_TOKENS
from decisionlab.errors import Stopped
from decisionlab.settings import Settings
from decisionlab.stopping import Stop
from support import networks
from support.networks import questions, texts

BF16 = lower_precisions() or bf16_mixes(partial(Product, dtype=torch.bfloat16))
NOISY = Precision("noisy", lambda weight, bias: Product(weight * 1.5, bias))
NAN = Precision("nan", lambda weight, bias: Product(weight * torch.nan, bias))
BROKEN = Precision("broken", lambda weight, bias: Product(weight[:1], bias))


class Check:
    """Answers a fixed batch, and counts how often it is asked to."""

    def __init__(self, sharpness=0.3):
        self.sharpness, self.calls = sharpness, 0

    @torch.inference_mode()
    def __call__(self, engine, part=None):
        self.calls += 1
        is_laya = hasattr(engine.module, "act_head")
        logits = engine.module(**(questions if is_laya else texts)([40, 20, 110]))[0]
        return (logits.float() * self.sharpness).softmax(-1).flatten().tolist()


class Unknown(torch.nn.Module):
    """A stranger's network around a ModernBERT, which `read` uses as it likes."""

    def __init__(self, read):
        super().__init__()
        self.encoder, self.read = networks.modernbert(), read

    def forward(self, **batch):
        return (self.read(self.encoder, batch)[:, :3],)


@pytest.fixture
def offering(monkeypatch):
    return lambda *precisions: monkeypatch.setattr(choose, "lower_precisions", lambda early: list(precisions))


def load(module, engine="auto", revision="one", check=None, **settings):
    return accelerate(module.eval(), Settings(engine=engine, **settings), revision, check or Check())


def drift(engine, makers):
    expected = Check()(Engine(makers, "reference", "fp32", engine.device))
    return max(abs(p - q) for p, q in zip(Check()(engine), expected, strict=True))


def test_reference_is_the_makers_module():
    makers, check = networks.laya().half(), Check()
    assert load(makers, "reference", check=check) == Engine(makers, "reference", "fp16", "cpu")
    assert check.calls == 0


@pytest.mark.parametrize(("device", "zero_gpu"), [("meta", False), ("cpu", True)])
def test_off_the_cpu_the_makers_module_runs_and_nothing_is_computed_at_load(device, zero_gpu):
    makers, check = networks.laya().to(device), Check()
    engine = load(makers, check=check, spaces_zero_gpu=zero_gpu)
    assert (engine.module, engine.name, engine.device, check.calls) == (makers, "reference", device, 0)


def test_a_quantised_network_is_never_called_exact():
    makers = networks.deberta()
    makers.register_buffer("packed", torch.zeros(8, dtype=torch.int8))
    engine = load(makers, "exact")
    assert (engine.module, engine.name, engine.precision) == (makers, "reference", "int8")


@pytest.mark.parametrize("network", [networks.laya, networks.deberta])
def test_exact_is_fp32_and_needs_no_check(network, offering):
    offering(*BF16)
    makers, check = network(), Check()
    engine = load(makers, "exact", check=check)
    assert (engine.name, engine.precision, engine.drift, check.calls) == ("exact", "fp32", None, 0)
    assert engine.module is not makers
    assert drift(engine, makers) < 1e-5


def test_auto_is_exact_without_a_lower_precision(offering):
    offering()
    engine = load(networks.laya())
    assert (engine.name, engine.precision) == ("exact", "fp32")
    assert "no bf16" in engine.note


@pytest.mark.parametrize("mix", BF16, ids=lambda mix: mix.name)
@pytest.mark.parametrize(
    "network", [networks.laya, networks.deberta, lambda: networks.classifier(BertConfig(**networks.SIZES))]
)
def test_auto_takes_a_mix_that_passes_and_reports_its_true_drift(network, mix, offering):
    offering(mix)
    makers = network()
    engine = load(makers)
    assert (engine.name, engine.precision) == ("fast", mix.name)
    assert 1e-5 < engine.drift == pytest.approx(drift(engine, makers), abs=1e-6)


@pytest.mark.parametrize("network", [networks.laya, networks.deberta])
def test_auto_keeps_its_promise_on_this_hardware(network):
    makers = network()
    engine = load(makers)
    assert (engine.name == "fast") == bool(lower_precisions())
    assert drift(engine, makers) < 0.02


@pytest.mark.parametrize("bad", [NOISY, NAN, BROKEN], ids=lambda bad: bad.name)
def test_auto_steps_past_a_mix_that_fails(bad, offering):
    offering(bad, *BF16)
    assert load(networks.laya()).precision == "bf16"
    offering(bad)
    engine = load(networks.laya())
    assert (engine.name, engine.precision, engine.drift) == ("exact", "fp32", None)
    assert bad.name in engine.note


def test_an_answer_does_not_depend_on_what_was_asked_first(offering):
    offering(*BF16)
    checked, remembered = load(networks.laya()), load(networks.laya())
    with torch.inference_mode():
        remembered.module(**questions([14, 77]))
    assert Check()(checked) == Check()(remembered)


@pytest.mark.parametrize(
    ("network", "depth", "layers_in_fp32"),
    [(networks.laya, 28, 9), (networks.deberta, 12, 2)],
)
def test_the_early_layers_stay_in_fp32(network, depth, layers_in_fp32, monkeypatch):
    monkeypatch.setattr(choose, "lower_precisions", partial(bf16_mixes, partial(Product, dtype=torch.bfloat16)))
    monkeypatch.setattr(choose, "LIMIT", 1.0)
    module = load(network(num_hidden_layers=depth)).module
    layers = [layer.finish for layer in module.encoder.layers] if network is networks.laya else module.layers
    assert [layer.mlp.up.dtype == torch.float32 for layer in layers] == [each < layers_in_fp32 for each in range(depth)]


def test_small_changes_in_sure_answers_warn_of_large_ones_in_close_calls():
    sure = measure([0.96, 0.04, 0.94, 0.06], [0.95, 0.05, 0.95, 0.05])
    assert sure.largest == pytest.approx(0.01)
    assert sure.worst > LIMIT
    assert measure([0.504, 0.496, 1.0, 0.0], [0.5, 0.5, 0.9999, 0.0001]).worst < LIMIT
    assert measure([0.9, 0.1], [1.0, 0.0]).worst == pytest.approx(0.1)


def test_the_verdict_is_remembered_by_checkpoint_hardware_and_version(offering, monkeypatch):
    def checks(revision="one"):
        check = Check()
        engine = load(networks.laya(), revision=revision, check=check)
        assert (engine.precision, engine.drift, engine.note) == (first.precision, first.drift, first.note)
        return check.calls > 1  # the first is only the sample

    offering(*BF16)
    first = load(networks.laya())
    assert not checks()
    assert checks("two")
    monkeypatch.setattr(choose, "cpu_name", lambda: "another")
    assert checks()
    monkeypatch.setattr("decisionlab.engine.verdicts._version", lambda: "next")
    assert checks()
    assert not checks()


def test_a_damaged_or_unwritable_memory_only_costs_a_check(offering, tmp_path):
    offering(*BF16)
    load(networks.laya())
    (file,) = (tmp_path / "data" / "engine").iterdir()
    file.write_bytes(b'{"way": "la\xff')
    assert load(networks.laya()).precision == "bf16"
    assert load(networks.laya(), dlab_data=file).precision == "bf16"


def test_a_cancelled_check_is_no_verdict(offering):
    def cancelled(engine, part):
        raise Stopped("Cancelled.")

    offering(*BF16)
    with pytest.raises(Stopped):
        load(networks.laya(), check=cancelled)
    assert load(networks.laya()).name == "fast"


@pytest.mark.parametrize(
    ("read", "is_swapped"),
    [
        (lambda encoder, batch: encoder(**batch, return_dict=True).last_hidden_state[:, 0], True),
        (lambda encoder, batch: encoder(batch["input_ids"])[0].mean(1), True),
        (lambda encoder, batch: encoder(**batch, output_hidden_states=True).hidden_states[2][:, 0], False),
        (lambda encoder, batch: encoder(**batch)[0].mean(1), False),  # reads the padding
    ],
)
def test_unknown_code_gets_the_fast_encoder_only_if_its_answers_hold(read, is_swapped):
    makers = Unknown(read)
    engine = load(makers, "exact")
    assert (engine.name, isinstance(engine.module.encoder, ModernBert)) == ("exact", is_swapped)
    assert drift(engine, makers) < 1e-5


def test_code_that_reads_its_own_weights_runs_as_it_is():
    makers = Unknown(lambda encoder, batch: encoder(**batch)[0][:, 0] @ encoder.layers[0].attn.Wo.weight)
    engine = load(makers, "exact")
    assert (engine.module, engine.name) == (makers, "reference")
    assert "does not cover" in engine.note


@pytest.mark.parametrize(
    "network",
    [
        lambda: networks.laya(hidden_activation="silu"),
        lambda: networks.deberta(conv_kernel_size=3),
        lambda: networks.deberta(pos_att_type=["c2p"]),
        lambda: networks.classifier(networks.modernbert_config(classifier_pooling="mean")),
        lambda: networks.classifier(BertConfig(**networks.SIZES)).half(),
    ],
)
def test_other_architectures_run_packed_in_fp32(network):
    makers = network()
    engine = load(makers, "exact")
    assert (engine.name, engine.precision) == ("exact", "fp32")
    assert drift(engine, makers.float()) < 1e-5


@pytest.mark.parametrize("network", [networks.laya, networks.deberta, lambda: Unknown(lambda e, b: e(**b)[0][:, 0])])
def test_the_engine_lets_go_of_the_makers_layers(network):
    makers = network()
    layer = weakref.ref(next(part for name, part in makers.named_modules() if name.endswith(("Wqkv", "key_proj"))))
    engine = load(makers, "exact")
    del makers
    gc.collect()
    assert layer() is None
    assert Check()(engine)


@given(st.lists(st.integers(1, 1500), max_size=60))
def test_batches_hold_every_sequence_once_within_the_budget(lengths):
    batches = list(Engine(None, "exact", "fp32", "cpu").batches(lengths))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= BATCH_TOKENS["cpu"]


def test_a_stop_takes_effect_between_batches():
    stop, batches = Stop(), Engine(None, "exact", "fp32", "cpu").batches([512] * 40)
    with stop.watching():
        next(batches)
        stop.request()
        with pytest.raises(Stopped):
            next(batches)
