"""`python -m benchmarks.engine.drift`: how far each mix moves probabilities from fp32, on a CPU with bf16."""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from decisionlab import Lab
from decisionlab.backends.families.drift_set import drift_decisions
from decisionlab.datasets import demo_dataset, load_cases, sample
from decisionlab.decisions import Decision
from decisionlab.engine import choose
from decisionlab.engine.drift import LIMIT, measure
from decisionlab.engine.precision import LATE, Precision, Role, Weights, bf16_mixes, lower_precisions, rows_of
from decisionlab.engine.products import ONEDNN_BF16, Product, exact_product

from .report import table
from .standin import KEY, standin

Answers = list[np.ndarray]
_ROTATION = torch.tensor(hadamard(64) / 8, dtype=torch.float32)


class EmulatedInt8(Product):
    """All eight bits, and a scale for each token and each output.

    Inputs are centred and smoothed to fit the first that it sees, and a rotation spreads the outliers that remain.
    """

    _centre: Tensor | None = None

    def _multiply(self, x: Tensor) -> Tensor:
        if self._centre is None:
            self._centre = x.flatten(0, -2).median(0).values
            spread = nn.functional.normalize(x.flatten(0, -2) - self._centre).norm(dim=0)
            self._smoothing = (spread.clamp(min=spread.mean() / 2) / self.weight.norm(dim=0)).sqrt()
            self._product = exact_product(_rotated_int8(self.weight * self._smoothing), super()._multiply(self._centre))
        return self._product(_rotated_int8((x - self._centre) / self._smoothing))


def _rotated_int8(x: Tensor) -> Tensor:
    rotated = (x.unflatten(-1, (-1, len(_ROTATION))) @ _ROTATION).flatten(-2)
    step = rotated.abs().amax(-1, keepdim=True).clamp_(min=1e-12) / 127
    return rotated.div_(step).round_().mul_(step)


class LateInt8(Precision):
    """int8 where it hurts least: in the late layers, whose read rows are done again in fp32."""

    def pack(self, layer: nn.Linear | Weights, role: Role, depth: float, split: bool = False) -> Product:
        if depth > LATE and role == "other":
            return EmulatedInt8(*rows_of(layer, slice(None)))
        return super().pack(layer, role, depth, split)


def _bf16(early: float) -> Precision:
    return bf16_mixes(ONEDNN_BF16, early)[0]


# Each takes the share of the depth that the network keeps in fp32.
MIXES: dict[str, Callable[[float], Precision]] = {
    "bf16": _bf16,
    "bf16+fp32": lambda early: bf16_mixes(ONEDNN_BF16, early)[1],
    "half-early": lambda early: _bf16(early / 2),
    "no-early": lambda _: _bf16(0),
    "no-split": lambda early: replace(_bf16(early), splits=False),
    "no-redo": lambda early: replace(_bf16(early), redoes_from=math.inf),
    "plain-bf16": lambda _: Precision("plain", ONEDNN_BF16),
    "int8": lambda early: replace(_bf16(early), kernel=EmulatedInt8),
    "late-int8": lambda early: LateInt8(**vars(_bf16(early))),
}


def answers(model: str, mix: str | None, decisions: Sequence[Decision]) -> Answers:
    """In that mix whatever its drift, or in fp32."""
    forced = {"lower_precisions": lambda early: [MIXES[mix](early)] if mix else [], "LIMIT": math.inf}
    with TemporaryDirectory() as data, patch.multiple(choose, **forced):
        lab = Lab(engine="auto", device="cpu", models_dir=standin().parent, dlab_data=data)
        lab.require([model])
    results = [*lab.ask(model, drift_decisions()), *lab.ask(model, decisions)]
    return [np.array(list(answer["probs"].values())) for result in results for answer in result["answers"].values()]


def widened(questions: Answers, width: int) -> list[float]:
    """Every probability, had the logits been `width` times as wide."""
    return [p for probabilities in questions for p in probabilities**width / sum(probabilities**width)]


def figures(found: Answers, expected: Answers, width: int) -> list[object]:
    checked = sum(len(decision.questions) for decision in drift_decisions())
    check = measure(widened(found[:checked], width), widened(expected[:checked], width))
    pairs = zip(found[checked:], expected[checked:], strict=True)
    moved = np.array([measure(widened([p], width), widened([q], width)).largest for p, q in pairs])
    drifts = check.largest, check.at_a_tie, np.sqrt(np.mean(moved**2)), moved.max()
    return [*(f"{each:.4f}" for each in drifts), f"{sum(moved > LIMIT)} of {len(moved)}", check.worst <= LIMIT]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.engine.drift", description=__doc__)
    parser.add_argument("--model", default=KEY)
    parser.add_argument("--mixes", nargs="+", choices=list(MIXES), default=list(MIXES))
    parser.add_argument("--file", type=Path, help="of cases, in place of the demos")
    parser.add_argument("--cases", type=int, help="a sample of this many; all by default")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    asked = parser.parse_args()
    if not lower_precisions():
        parser.error("this CPU has no native bf16")
    dataset = load_cases(asked.file.read_bytes(), asked.file.name) if asked.file else demo_dataset()
    decisions = [case.decision for case in sample(dataset.cases, asked.cases, asked.seed)]
    expected, rows = answers(asked.model, None, decisions), []
    for name in asked.mixes:
        found = answers(asked.model, name, decisions)
        rows += [[name, width, *figures(found, expected, width)] for width in (1, 3)]
    header = "Mix", "Logit width", "Check: largest", "At a tie", "Cases: rms", "Largest", "Over the limit", "Taken"
    print(table(header, rows))


if __name__ == "__main__":
    main()
