"""`python -m benchmarks.engine.drift`: how far each mix moves probabilities from fp32.

Rounding is emulated around fp32 products, so it runs on any CPU, and says nothing about speed.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor

from decisionlab import Lab
from decisionlab.backends.drift_set import drift_decisions
from decisionlab.decisions import Decision
from decisionlab.engine import choose
from decisionlab.engine.drift import LIMIT, measure
from decisionlab.engine.precision import FP32, Precision, bf16_mixes
from decisionlab.engine.products import Product, exact_product
from decisionlab.suites import demo_dataset

from .report import table
from .standin import KEY, standin

Answers = list[np.ndarray]
_ROTATION = torch.tensor(hadamard(64) / 8, dtype=torch.float32)


class EmulatedBf16(Product):
    """As oneDNN does it: rounded operands, the sum and what follows in fp32, and one rounding at the end."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.dtype = torch.bfloat16
        self._sum = exact_product(weight.bfloat16().float(), None if bias is None else bias.bfloat16().float())

    def __call__(self, x: Tensor, then: str = "none") -> Tensor:
        return self._sum(x.bfloat16(), then).bfloat16()

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        return self._sum.times(x.bfloat16(), factor).bfloat16()


class EmulatedInt8(Product):
    """All eight bits, a scale for each token and each output, and a rotation that spreads the outliers."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(_rotated_int8(weight), bias)

    def _multiply(self, x: Tensor) -> Tensor:
        return super()._multiply(_rotated_int8(x))


def _rotated_int8(x: Tensor) -> Tensor:
    rotated = (x.unflatten(-1, (-1, len(_ROTATION))) @ _ROTATION).flatten(-2)
    step = rotated.abs().amax(-1, keepdim=True).clamp_(min=1e-12) / 127
    return rotated.div_(step).round_().mul_(step)


LADDER = bf16_mixes(EmulatedBf16)
MIXES = {
    mix.name: mix
    for mix in (Precision("plain-bf16", EmulatedBf16), *LADDER, replace(LADDER[0], name="int8", kernel=EmulatedInt8))
}


def answers(model: str, precision: Precision, decisions: Sequence[Decision]) -> Answers:
    with patch.object(choose, "FP32", precision):  # `exact` then builds this mix, and skips the check
        lab = Lab(engine="exact", device="cpu", models_dir=standin().parent)
        lab.require([model])
    results = lab.ask(model, decisions)
    return [np.array(list(answer["probs"].values())) for result in results for answer in result["answers"].values()]


def widened(questions: Answers, width: int) -> list[float]:
    """Every probability, had the logits been `width` times as wide."""
    return [p for probabilities in questions for p in probabilities**width / sum(probabilities**width)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.engine.drift", description=__doc__)
    parser.add_argument("--model", default=KEY)
    parser.add_argument("--mixes", nargs="+", choices=list(MIXES), default=list(MIXES))
    parser.add_argument("--demos", type=int, help="a sample of this many; all by default")
    asked = parser.parse_args()
    decisions = [*drift_decisions(), *(case.decision for case in demo_dataset(asked.demos).cases)]
    checked = sum(len(decision.questions) for decision in drift_decisions())
    expected, rows = answers(asked.model, FP32, decisions), []
    for name in asked.mixes:
        found = answers(asked.model, MIXES[name], decisions)
        for width in (1, 3):
            inside, outside = (
                measure(widened(found[part], width), widened(expected[part], width))
                for part in (slice(checked), slice(checked, None))
            )
            figures = (f"{each:.3f}" for each in (inside.largest, inside.at_a_tie, outside.largest))
            rows.append([name, width, *figures, "yes" if inside.worst <= LIMIT else "no"])
    print(table(["Mix", "Logit width", "Check: largest", "Check: at a tie", "Demos: largest", "Taken"], rows))


if __name__ == "__main__":
    main()
