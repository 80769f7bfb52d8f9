"""From a makers' module to the fastest engine that gives its answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import nn

from ..settings import Settings
from ..stopping import check_stop
from .deberta import Deberta
from .laya import Laya
from .precision import FP32

BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}


@dataclass(frozen=True)
class Engine:
    module: nn.Module
    name: str
    precision: str
    device: str
    drift: float | None = None
    note: str = ""

    def batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        batch: list[int] = []
        for index in sorted(range(len(lengths)), key=lengths.__getitem__):
            if batch and (len(batch) + 1) * lengths[index] > BATCH_TOKENS[self.device]:
                check_stop()
                yield batch
                batch = []
            batch.append(index)
        if batch:
            check_stop()
            yield batch


def accelerate(
    module: nn.Module, settings: Settings, revision: str, check: Callable[[Engine], Sequence[float]]
) -> Engine:
    device = next((p.device.type for p in module.parameters()), "cpu")
    if settings.engine != "reference" and not settings.spaces_zero_gpu:
        for family in (Laya, Deberta):
            if family.covers(module):
                with torch.no_grad():
                    return Engine(family(module.float(), FP32), "exact", "fp32", device)
    return Engine(module, "reference", "fp32", device)
