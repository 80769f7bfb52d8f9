"""The Agentic Use Score, and its intervals for the scoreboard.

The page computes the score too, to follow the threshold at once. tests/data/agentic_score.json holds both equal.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from pydantic import BaseModel
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from ..decisions import MEASURES, Case, Measure, Result
from .arrays import Floats, Ints, mean, median, number
from .certify import Terms
from .intervals import around, clustered_share, t_quantile
from .items import Answers, Items
from .reports import pairs

POINTS = {"right_when_acting": 35, "flags_mistakes": 25, "accuracy": 15, "handles": 15, "speed": 10}
FAST_MS, SLOW_MS = 50, 1000
THRESHOLDS = np.arange(101) / 100
_RESAMPLES = 500


class ScorePart(BaseModel):
    rate: float | None
    points: float


class AgenticScore(BaseModel):
    score: float
    parts: dict[str, ScorePart]
    median_ms: float | None
    threshold: float


class Accuracy(TypedDict):
    value: float | None
    interval: list[float] | None


class ScoresCompared(TypedDict):
    intervals: dict[str, list[list[float]]]  # by model and threshold
    ties: list[list[list[str]]]  # by threshold, the pairs of models that are too close to call


class Scoreboard(TypedDict):
    thresholds: list[float]
    accuracy: dict[str, Accuracy]  # by model
    accuracy_ties: list[list[str]]
    measures: dict[Measure, ScoresCompared]


class _Tallies:
    """One model's weighted counts by case, from which the score of any resampling of the cases follows."""

    def __init__(self, items: Items, answers: Answers) -> None:
        self._answers = answers
        self._rows = np.flatnonzero(items.labelled & ~answers.pending)
        self._weights = 1.0 + items.high_stakes[self._rows, None]
        self._firsts = np.unique(items.case[self._rows], return_index=True)[1]
        self.ms = answers.ms[self._rows[self._firsts]]

    def rates(self, draws: Ints, thresholds: Floats, measure: Measure) -> dict[str, Floats]:
        """[draws, thresholds] each. A row of `draws` lists the cases of one sample."""
        correct = self._answers.correct[self._rows, None]
        acting = self._answers.confidence(measure)[self._rows, None] >= thresholds
        times = np.array([np.bincount(row, minlength=len(row)) for row in draws], float)
        by_case = (
            np.add.reduceat(self._weights * hits, self._firsts) for hits in (1, correct, acting, acting & correct)
        )
        total, right, acted, acted_right = (times @ counts for counts in by_case)
        wrong = total - right
        return {
            "right_when_acting": (acted_right + 1) / (acted + 2),
            "flags_mistakes": 1 - (acted - acted_right) / np.maximum(wrong, 1),
            "accuracy": right / total,
            "handles": acted / total,
            "speed": _speed(self.ms[draws])[:, None],
        }

    def scores(self, draws: Ints, measure: Measure) -> Floats:
        rates = self.rates(draws, THRESHOLDS, measure)
        return np.asarray(sum(points * rates[part] for part, points in POINTS.items()))


def _speed(ms: Floats) -> Floats:
    """From the median of each row's known times; 0 where there are none."""
    middle = np.nanmedian(np.where(np.isnan(ms).all(axis=1, keepdims=True), SLOW_MS, ms), axis=1)
    return np.asarray(np.log(SLOW_MS / middle.clip(FAST_MS, SLOW_MS)) / math.log(SLOW_MS / FAST_MS))


def _has_score(items: Items, answers: Answers) -> bool:
    return bool((items.labelled & answers.answered).any())


def agentic_score(
    items: Items, answers: Answers, threshold: float = 0.8, measure: Measure = "top_prob"
) -> AgenticScore | None:
    """None for a model that answered no question with a reference."""
    if not _has_score(items, answers):
        return None
    tallies = _Tallies(items, answers)
    rates = tallies.rates(np.arange(len(tallies.ms))[None], np.array([threshold]), measure)
    points = {part: POINTS[part] * rate.item() for part, rate in rates.items()}
    return AgenticScore(
        score=round(sum(points.values()), 6),
        parts={part: ScorePart(rate=number(rates[part].item()), points=round(points[part], 6)) for part in POINTS},
        median_ms=median(tallies.ms),
        threshold=threshold,
    )


def scoreboard(cases: Sequence[Case], results: Mapping[str, Sequence[Result]]) -> Scoreboard:
    """Intervals, and the gaps that are too close to call, for every threshold and measure that the page offers."""
    items, terms = Items.of(cases), Terms()
    answers = {key: Answers.of(items, each) for key, each in results.items()}
    answers = {key: each for key, each in answers.items() if _has_score(items, each)}
    tallies = {key: _Tallies(items, each) for key, each in answers.items()}
    n = len(np.unique(items.case[items.labelled]))
    draws = np.vstack([np.arange(n), terms.random().integers(max(n, 1), size=(_RESAMPLES, n))])  # the real sample first
    spread = t_quantile(n, terms.level) * math.sqrt(n / max(n - 1, 1))  # few cases resample too narrowly
    return {
        "thresholds": THRESHOLDS.tolist(),
        "accuracy": {key: _accuracy(items, each, terms) for key, each in answers.items()},
        "accuracy_ties": [[pair.a, pair.b] for pair in pairs(items, answers, terms.level) if not pair.winner],
        "measures": {
            measure: _compared({key: each.scores(draws, measure) for key, each in tallies.items()}, spread)
            for measure in MEASURES
        },
    }


def _accuracy(items: Items, answers: Answers, terms: Terms) -> Accuracy:
    correct = answers.correct[items.labelled]
    return {"value": mean(correct), "interval": clustered_share(correct, items.cluster[items.labelled], terms.level)}


def _compared(scores: Mapping[str, Floats], spread: float) -> ScoresCompared:
    def margins(values: Floats) -> Floats:
        return np.asarray(spread * np.maximum(values[1:].std(axis=0), 1e-9))  # infinity times zero is NaN

    gaps = {(a, b): scores[a] - scores[b] for a, b in combinations(scores, 2)}
    close = {pair: np.abs(gap[0]) <= margins(gap) for pair, gap in gaps.items()}
    return {
        "intervals": {
            key: [around(score, margin, (0, 100)) for score, margin in zip(values[0], margins(values), strict=True)]
            for key, values in scores.items()
        },
        "ties": [[list(pair) for pair in close if close[pair][index]] for index in range(len(THRESHOLDS))],
    }
