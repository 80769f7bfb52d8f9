"""From a makers' module to the fastest engine that gives its answers."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import nn

from ..errors import ModelError, Stopped
from ..settings import Settings
from .deberta import Deberta
from .drift import LIMIT, Drift, Part, int8_note, measure
from .hardware import cpu_name
from .int8 import WITHOUT_INT8, int8_precision
from .laya import Laya
from .modernbert import ModernBert
from .precision import EARLY, EARLY_IN_MODERNBERT, FP32, Precision, lower_precisions, named_bf16
from .swap import swap_encoders, swap_linears
from .tokens import BATCH_TOKENS, batches
from .verdicts import Verdict, remembered

EXACT_DRIFT = 0.0002
_LAST_BITS = 1e-5  # of the fp32 layers that follow the last int8 one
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
    batch_tokens: float | None = None  # in place of the device's usual

    def batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        return batches(lengths, self.batch_tokens or BATCH_TOKENS[self.device])


Check = Callable[[Engine, Part], Sequence[float]]
"""Answers one of two fixed sets of decisions on an engine, and returns every probability."""


def accelerate(module: nn.Module, settings: Settings, revision: str, check: Check) -> Engine:
    """The engine that ENGINE and PRECISION ask for. `module` is not changed: drop it, and its weights are freed."""
    makers = _as_it_comes(module)
    chooser = _Chooser(makers, check, settings.dlab_data, revision)
    if int8 := int8_precision(settings.precision):
        return chooser.in_int8(int8)
    if settings.engine == "reference":
        return makers
    if makers.device != "cpu" or settings.spaces_zero_gpu:
        return replace(makers, note="On a GPU, the makers' code runs.")
    if makers.precision == "int8":
        return replace(makers, note="Its weights are quantised, so the makers' code runs.")
    early = EARLY_IN_MODERNBERT if _has_modernbert(module) else EARLY
    if settings.engine == "exact" or settings.precision == FP32.name:
        return chooser.fastest([])
    if named := named_bf16(settings.precision, early):
        return chooser.build(chooser.verdict([]), named)
    engine = chooser.fastest(lower_precisions(early))
    if not engine.note:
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
    def __init__(self, makers: Engine, check: Check, data: Path, revision: str) -> None:
        self._makers, self._check, self._data, self._revision = makers, check, data, revision
        module = makers.module
        self.written_for = "laya" if Laya.covers(module) else "deberta" if Deberta.covers(module) else None

    @cached_property
    def _fp32(self) -> nn.Module:
        makers = self._makers
        return makers.module if makers.precision == "fp32" else copy.deepcopy(makers.module).float()

    @cached_property
    def _expected(self) -> Sequence[float]:
        return self._answers(lambda: replace(self._makers, module=self._fp32))

    def fastest(self, lower: Sequence[Precision]) -> Engine:
        verdict = self.verdict(lower)
        return self.build(verdict, next((each for each in lower if each.name == verdict.precision), FP32))

    def verdict(self, lower: Sequence[Precision]) -> Verdict:
        if self.written_for and not lower:
            return Verdict(way=self.written_for)
        return self._remembered(lower, partial(self._judge, lower))

    def in_int8(self, precision: Precision) -> Engine:
        """Whatever its drift, which is measured for the card."""
        if self._makers.precision == "int8":
            raise ModelError("Its weights are quantised already.", WITHOUT_INT8)
        if (covered := self.verdict([])).way is None:
            raise ModelError("The engine does not cover this network, so it has no int8.", WITHOUT_INT8)
        engine = self.build(covered, precision)
        verdict = self._remembered([precision], partial(self._measure_int8, engine, covered.way))
        return replace(engine, drift=verdict.drift, note=verdict.note, batch_tokens=1 if verdict.alone else None)

    def build(self, verdict: Verdict, precision: Precision) -> Engine:
        if verdict.way is None:
            return replace(self._makers, note=verdict.note)
        with torch.no_grad():
            module = WAYS[verdict.way](self._fp32, precision).eval()
        name = "exact" if precision is FP32 else "fast"
        engine = Engine(module, name, precision.name, self._makers.device, verdict.drift, verdict.note)
        if precision.splits:
            self._check(engine, "sample")  # split products learn from their first input, which must not be a user's
        if precision.quantises:
            with precision.calibrating():
                self._check(replace(engine, batch_tokens=math.inf), "sample")
        return engine

    def _remembered(self, precisions: Sequence[Precision], judge: Callable[[], Verdict]) -> Verdict:
        return remembered(self._data, (self._revision, cpu_name(), *(each.name for each in precisions)), judge)

    def _measure_int8(self, engine: Engine, way: str) -> Verdict:
        found = self._check(replace(engine, batch_tokens=1), "check")
        expected = self._answers(lambda: self.build(Verdict(way=way), FP32))
        if math.isinf(drift := measure(found, expected).largest):
            raise ModelError("It gave no answers in int8.", WITHOUT_INT8)
        alone = not self.written_for or measure(self._check(engine, "check"), found).largest > _LAST_BITS
        note = int8_note(drift)
        return Verdict(way=way, precision=engine.precision, drift=drift, note=note, alone=alone)

    def _judge(self, lower: Sequence[Precision]) -> Verdict:
        way = self.written_for or next(self._ways_that_match(), None)
        if way is None:
            return Verdict(way=None, note="The engine does not cover this network, so the makers' code runs.")
        note = ""
        for precision in lower:
            drift = self._drift(way, precision)
            if drift.worst <= LIMIT:
                return Verdict(way=way, precision=precision.name, drift=drift.largest, note=_passed(precision, drift))
            note = _failed(precision, drift)
        return Verdict(way=way, note=note)

    def _ways_that_match(self) -> Iterator[str]:
        """Unknown code may use its parts in any way, so each swap must give that code's own answers."""
        for way in ["encoders", "linears"] if _has_modernbert(self._fp32) else ["linears"]:
            if self._drift(way, FP32).largest <= EXACT_DRIFT:
                yield way

    def _drift(self, way: str, precision: Precision) -> Drift:
        return measure(self._answers(lambda: self.build(Verdict(way=way), precision)), self._expected)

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
