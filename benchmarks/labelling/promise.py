"""The promise on simulated rows, with a user who stops when it looks best and proves again when it fails."""

from collections.abc import Callable

import numpy as np

from decisionlab.analysis.arrays import Floats
from decisionlab.analysis.sequential import Design, SequentialTest, ladder, round_risk

BOUND = 0.05
SCENARIOS: dict[str, Callable[[Floats], Floats]] = {  # from a row's confidence, its chance of being wrong
    "Just over the bound at every threshold": lambda confidence: np.full(len(confidence), 0.055),
    "Calibrated, and over the bound when lenient": lambda confidence: 1 - confidence,
    "Confident mistakes": lambda confidence: np.where(confidence > 0.99, 0.07, 0.045),
}
_ROWS, _ROUNDS, _CANDIDATES, _PATIENCE = 20_000, 4, 2, 600


def trial(chance: Callable[[Floats], Floats], seed: int) -> tuple[bool, bool]:
    """Whether anything was certified, and whether that is wrong too often on the rows that were never labelled."""
    random = np.random.default_rng(seed)
    for number in range(_ROUNDS):  # each has new models and new rows
        confidence = {str(key): 1 - 0.4 * random.random(_ROWS) ** 4 for key in range(1 + seed % _CANDIDATES)}
        wrong = {key: random.random(_ROWS) < chance(each) for key, each in confidence.items()}
        ladders = [
            ladder(key, each[:_PATIENCE], BOUND, labels=160 if key == "0" else None) for key, each in confidence.items()
        ]
        risk = round_risk(0.95, number)
        design = Design(keys=["a", "b"], max_error=BOUND, risk=risk, likely_labels=160, protections=[], ladders=ladders)
        test = SequentialTest(design)
        choices = {key: each[:_PATIENCE].astype(int) for key, each in wrong.items()}
        test.see(choices, {key: each[:_PATIENCE] for key, each in confidence.items()}, np.ones((_PATIENCE, 2), bool))
        # What has passed stays passed, so the end shows the best that any stopping point could.
        test.count(np.zeros(_PATIENCE, int), _PATIENCE)
        if passed := test.passed:
            step = max(passed, key=lambda rung: rung.coverage).step
            acted = confidence[step.model][_PATIENCE:] >= step.threshold
            return True, bool(wrong[step.model][_PATIENCE:][acted].mean() > BOUND)
    return False, False
