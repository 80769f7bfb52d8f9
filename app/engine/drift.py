"""How far an engine's probabilities lie from those of fp32, and whether that is close enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch

Part = Literal["sample", "check"]  # two fixed sets of decisions: to learn typical inputs from, and to measure on
LIMIT = 0.02
_SIGMAS = 3.5  # about the worst of two thousand answers
_OPEN = 0.02  # nearer to 0 or 1 than this, a probability's odds say little


@dataclass(frozen=True)
class Drift:
    largest: float  # the largest change seen in a probability
    at_a_tie: float  # the change to expect, at worst, in an answer that stands at 50:50

    @property
    def worst(self) -> float:
        """A check is too short to meet the worst case, so a mix is judged on both."""
        return max(self.largest, self.at_a_tie)


def measure(found: Sequence[float], expected: Sequence[float]) -> Drift:
    """Infinite when there are no answers, or some are not numbers."""
    p, q = torch.tensor(found, dtype=torch.float64), torch.tensor(expected, dtype=torch.float64)
    if not len(p) or len(p) != len(q) or not (p - q).isfinite().all():
        return Drift(math.inf, math.inf)
    log_odds = (p.logit(1e-9) - q.logit(1e-9))[(q > _OPEN) & (q < 1 - _OPEN)]
    typical = float(log_odds.square().mean().sqrt()) if len(log_odds) else 0.0
    return Drift(float((p - q).abs().max()), _SIGMAS * typical / 4)  # at 0.5, p moves a quarter as far as its log-odds


def int8_note(drift: float) -> str:
    return (
        f"In the check at load, int8 moved a probability by up to {drift:.3f} from fp32. "
        "Its answers are its own, so a threshold must be certified for it."
    )
