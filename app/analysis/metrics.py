"""How good a set of answers is, and the points of the charts that show it."""

import numpy as np
from pydantic import BaseModel

from .arrays import Flags, Floats, Ints, mean, number
from .certify import Ranking, Terms
from .intervals import clustered_share
from .items import Answers, Items

BINS = 10
_EDGES = np.arange(BINS + 1) / BINS
_CURVE_POINTS = 200


class Figures(BaseModel):
    answered: int
    failed: int
    truncated: int
    flagged: int
    pending: int
    labelled: int
    accuracy: float | None
    interval: list[float] | None
    ece: float | None
    brier: float | None
    aurc: float | None
    mae: float | None


class ReliabilityBin(BaseModel):
    low: float
    high: float
    n: int
    confidence: float | None
    accuracy: float | None


class RiskPoint(BaseModel):
    threshold: float
    coverage: float | None
    error: float | None


def judged(answers: Answers, labelled: Flags, rows: Ints) -> Ints:
    """The rows that are right or wrong. A failure is wrong, unless the model answered nothing at all."""
    return rows[labelled[rows] & ~answers.pending[rows] & answers.answered.any()]


def measure_answers(items: Items, answers: Answers, rows: Ints, terms: Terms) -> Figures:
    """A row that no option fits has no right answer, so it counts only in the risk of acting."""
    counted = ("answered", "failed", "truncated", "flagged", "pending")
    counts = {name: int(getattr(answers, name)[rows].sum()) for name in counted}
    risked, rows = judged(answers, items.labelled, rows), judged(answers, items.in_scope, rows)
    correct = answers.correct[rows]
    return Figures(
        **counts,
        labelled=len(rows),
        accuracy=mean(correct),
        interval=clustered_share(correct, items.cluster[rows], terms.level),
        ece=calibration_error(answers.top_prob[rows], correct),
        brier=mean(answers.brier[rows]),
        aurc=area_under_risk(answers.confidence(terms.measure)[risked], answers.correct[risked]),
        mae=mean(np.abs(answers.level[rows] - items.reference[rows])),
    )


def _bins(top_prob: Floats, correct: Flags) -> tuple[Ints, Floats, Floats]:
    """By bin: the number of answers, the sum of their confidences, and how many are right."""
    known = ~np.isnan(top_prob)
    bins = np.digitize(top_prob[known], _EDGES[1:-1])
    confidence, right = (np.bincount(bins, values[known], BINS).astype(float) for values in (top_prob, correct))
    return np.bincount(bins, minlength=BINS), confidence, right


def calibration_error(top_prob: Floats, correct: Flags) -> float | None:
    sizes, confidence, right = _bins(top_prob, correct)
    return number(np.abs(confidence - right).sum() / sizes.sum()) if sizes.any() else None


def reliability(top_prob: Floats, correct: Flags) -> list[ReliabilityBin]:
    return [
        ReliabilityBin(low=low, high=high, n=n, confidence=number(confidence / n), accuracy=number(right / n))
        for low, high, n, confidence, right in zip(
            *(column.tolist() for column in (_EDGES[:-1], _EDGES[1:], *_bins(top_prob, correct))), strict=True
        )
        if n
    ]


def area_under_risk(confidence: Floats, correct: Flags) -> float | None:
    """The mean error over every coverage. Tied answers share their errors, and deferred ones come last."""
    if np.isnan(confidence).all():
        return None
    _, tie, sizes = np.unique(-confidence, return_inverse=True, return_counts=True)  # NaN is one value, the last
    errors = np.repeat(np.bincount(tie, ~correct) / sizes, sizes).cumsum()
    return mean(errors / np.arange(1, len(errors) + 1))


def risk_curve(confidence: Floats, correct: Flags) -> list[RiskPoint]:
    if not len(ranking := Ranking(confidence, correct)):
        return []
    counts = np.unique(np.ceil(np.arange(1, _CURVE_POINTS + 1) * len(ranking) / _CURVE_POINTS).astype(int))
    thresholds = np.unique(ranking.thresholds(counts))[::-1]
    return [
        RiskPoint(threshold=threshold, coverage=number(acted / len(correct)), error=number(errors / acted))
        for threshold, acted, errors in zip(thresholds, *ranking.at(thresholds), strict=True)
    ]
