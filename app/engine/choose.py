"""From a makers' module to the fastest engine that gives its answers."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import torch
from torch import nn

from ..errors import Stopped
from ..settings import Settings
from .deberta import Deberta
from .drift import LIMIT, Drift, measure
from .hardware import cpu_name
from .laya import Laya
from .modernbert import ModernBert
from .precision import EARLY, EARLY_IN_MODERNBERT, FP32, Precision, lower_precisions
from .swap import swap_encoders, swap_linears
from .tokens import batches
from .verdicts import Verdict, remembered

EXACT_DRIFT = 0.0002
WAYS: dict[str, Callable[[nn.Module, Precision], nn.Module]] = {
    "laya": Laya,
    "deberta": Deberta,
    "encoders": swap_encoders,
    "linears": swap_linears,
}
_FORMATS = {torch.float16: "fp16", torch.bfloat16: "bf16"}


@dataclass(frozen=True)
class Engine:
    module: nn.Module  # called as the makers' module is
    name: str  # "reference", "exact" or "fast"
    precision: str
    device: str
    drift: float | None = None
    note: str = ""

    def batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        return batches(lengths, self.device)


Part = Literal["sample", "check"]
Check = Callable[[Engine, Part], Sequence[float]]
"""Answers one of two fixed sets of decisions on an engine, and returns every probability."""


def accelerate(module: nn.Module, settings: Settings, revision: str, check: Check) -> Engine:
    """The engine that ENGINE asks for. `module` is not changed: drop it, and its weights are freed."""
    makers = _as_it_comes(module)
    if settings.engine == "reference":
        return makers
    if makers.device != "cpu" or settings.spaces_zero_gpu:
        return replace(makers, note="On a GPU, the makers' code runs.")
    if makers.precision == "int8":
        return replace(makers, note="Its weights are quantised, so the makers' code runs.")
    early = EARLY_IN_MODERNBERT if _has_modernbert(module) else EARLY
    lower = lower_precisions(early) if settings.engine == "auto" else []
    chooser = _Chooser(makers, lower, check)
    if chooser.written_for and not lower:
        verdict = Verdict(way=chooser.written_for)
    else:
        conditions = revision, cpu_name(), *(each.name for each in lower)
        verdict = remembered(settings.dlab_data, conditions, chooser.judge)
    engine = chooser.build(verdict)
    if settings.engine == "auto" and not engine.note:
        return replace(engine, note="This CPU has no bf16 instructions that the engine can use, so it runs in fp32.")
    return engine


def _has_modernbert(module: nn.Module) -> bool:
    return any(map(ModernBert.covers, module.modules()))


def _as_it_comes(module: nn.Module) -> Engine:
    tensors = [*module.parameters(), *module.buffers()]
    largest = max(tensors, key=torch.Tensor.numel, default=torch.empty(0))
    has_bytes = any(tensor.dtype == torch.int8 for tensor in tensors)
    is_quantised = has_bytes or any(".quantized" in type(part).__module__ for part in module.modules())
    precision = "int8" if is_quantised else _FORMATS.get(largest.dtype, "fp32")
    return Engine(module, "reference", precision, largest.device.type)


class _Chooser:
    def __init__(self, makers: Engine, lower: Sequence[Precision], check: Check) -> None:
        self._makers, self._lower, self._check = makers, lower, check
        module = makers.module
        self.written_for = "laya" if Laya.covers(module) else "deberta" if Deberta.covers(module) else None

    @cached_property
    def _fp32(self) -> nn.Module:
        makers = self._makers
        return makers.module if makers.precision == "fp32" else copy.deepcopy(makers.module).float()

    def build(self, verdict: Verdict) -> Engine:
        if verdict.way is None:
            return replace(self._makers, note=verdict.note)
        precision = next((each for each in self._lower if each.name == verdict.precision), FP32)
        with torch.no_grad():
            module = WAYS[verdict.way](self._fp32, precision).eval()
        name = "exact" if precision is FP32 else "fast"
        engine = Engine(module, name, precision.name, self._makers.device, verdict.drift, verdict.note)
        if precision.splits:
            self._check(engine, "sample")  # split products learn from their first input, which must not be a user's
        return engine

    def judge(self) -> Verdict:
        expected = self._answers(lambda: replace(self._makers, module=self._fp32))
        way = self.written_for or next(self._ways_that_match(expected), None)
        if way is None:
            return Verdict(way=None, note="The engine does not cover this network, so the makers' code runs.")
        note = ""
        for precision in self._lower:
            drift = self._drift(Verdict(way=way, precision=precision.name), expected)
            if drift.worst <= LIMIT:
                return Verdict(way=way, precision=precision.name, drift=drift.largest, note=_passed(precision, drift))
            note = _failed(precision, drift)
        return Verdict(way=way, note=note)

    def _ways_that_match(self, expected: Sequence[float]) -> Iterator[str]:
        """Unknown code may use its parts in any way, so each swap must give that code's own answers."""
        for way in ["encoders", "linears"] if _has_modernbert(self._fp32) else ["linears"]:
            if self._drift(Verdict(way=way), expected).largest <= EXACT_DRIFT:
                yield way

    def _drift(self, verdict: Verdict, expected: Sequence[float]) -> Drift:
        return measure(self._answers(lambda: self.build(verdict)), expected)

    def _answers(self, engine: Callable[[], Engine]) -> Sequence[float]:
        """Empty when the engine cannot be built or run."""
        try:
            return self._check(engine(), "check")
        except (Stopped, MemoryError):
            raise  # these say nothing of the checkpoint, and must not be remembered
        except Exception:
            return []


def _passed(precision: Precision, drift: Drift) -> str:
    return f"In the check at load, {precision.name} moved no probability by more than {drift.largest:.4f} from fp32."


def _failed(precision: Precision, drift: Drift) -> str:
    if math.isinf(drift.worst):
        return f"It gave no answers in {precision.name}, so it runs in fp32."
    return f"It runs in fp32: {precision.name} could move a probability by {drift.worst:.3f}, and the limit is {LIMIT}."
