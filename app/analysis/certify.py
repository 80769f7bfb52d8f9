"""A threshold whose error bound survives the search for it: Learn then Test, with exact binomial tests.

Thresholds are tested from strict to lenient. A plain fixed sequence stakes all on its first test, where one unlucky
mistake among 59 answers ends the search. Here the allowed chance of a false claim is staked at a few starting points.
A test that passes hands its stake on to the next, and one that fails loses it (Wiens's fallback procedure).
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from ..decisions import MEASURES, Measure
from ..errors import InputError, unknown
from .arrays import Flags, Floats, Ints

# The share of the answers acted on at each starting point, and the share of the risk that is staked there.
_STARTS = {0.0: 0.5, 0.05: 0.05, 0.25: 0.25, 0.5: 0.1, 1.0: 0.1}


@dataclass(frozen=True)
class Terms:
    """What is to be promised. They are fixed before the answers are looked at."""

    max_error: float = 0.05
    level: float = 0.95
    measure: Measure = "top_prob"
    seed: int = 0
    protect: tuple[str, ...] = ()  # each LABEL or LABEL=BOUND; "none" declines the default
    labeller: str = ""  # the model that gave the labels, if one did

    def __post_init__(self) -> None:
        if not 1e-6 <= self.max_error < 1:
            raise InputError(f"The error bound must be between 0 and 1, as in 0.05 for 5%, not {self.max_error}.")
        if not 0.5 <= self.level < 1:
            raise InputError(f"The confidence level must be from 0.5 to under 1, as in 0.95, not {self.level}.")
        if self.measure not in MEASURES:
            raise InputError(unknown("confidence measure", self.measure, MEASURES))

    def random(self) -> np.random.Generator:
        return np.random.default_rng(abs(self.seed))


def certify_threshold(
    confidence: ArrayLike, correct: ArrayLike, max_error: float = 0.05, level: float = 0.95
) -> float | None:
    """The lowest threshold found at which acting is wrong at most `max_error` of the time, or None.

    The claim holds with probability `level`, for independent answers and for data like them. An answer is acted on
    when its confidence is at or above the threshold; one whose confidence is None or NaN never is.
    """
    terms = Terms(max_error, level)
    ranking = Ranking(*_checked(confidence, correct))
    if not (found := candidate_thresholds(ranking, max_error, 1 - terms.level)):
        return None
    thresholds, staked = found
    acted, errors = ranking.at(thresholds)
    passed = last_passed(p_value(errors, acted, max_error), staked)
    return None if passed is None else float(thresholds[passed])


def candidate_thresholds(
    ranking: "Ranking", max_error: float, risk: float, per_case: int = 1
) -> tuple[Floats, Floats] | None:
    """Thresholds from strict to lenient, placed by the confidences alone, and the risk that is staked on each."""
    if len(ranking) < fewest_answers(max_error, risk):
        return None
    starts = starting_points(len(ranking), max_error, risk, per_case)
    thresholds = np.unique(ranking.thresholds(_steps(starts, len(ranking))))[::-1]
    return thresholds, stakes(ranking.at(thresholds)[0], starts)


def _checked(confidence: ArrayLike, correct: ArrayLike) -> tuple[Floats, Flags]:
    try:
        values, outcomes = np.asarray(confidence, float), np.asarray(correct, float)
    except (TypeError, ValueError):
        raise InputError("The confidences must be numbers, and `correct` must be true or false.") from None
    if values.ndim != 1 or values.shape != outcomes.shape:
        raise InputError(f"Give two lists of one length, not shapes {values.shape} and {outcomes.shape}.")
    if np.isinf(values).any() or not np.isin(outcomes, (0, 1)).all():
        raise InputError("The confidences must be finite, and `correct` must be true or false.")
    return values, outcomes == 1


class Ranking:
    """The answers that could be acted on, most confident first."""

    def __init__(self, confidence: Floats, correct: Flags) -> None:
        order = np.argsort(-confidence)[: np.count_nonzero(~np.isnan(confidence))]  # NaN sorts last
        self.confidence = confidence[order]
        self._negated = -self.confidence
        self._errors = np.append(0, np.cumsum(~correct[order]))

    def __len__(self) -> int:
        return len(self.confidence)

    def at(self, thresholds: Floats) -> tuple[Ints, Ints]:
        """How many answers each threshold acts on, and how many of them are wrong."""
        acted = np.searchsorted(self._negated, -thresholds, side="right")
        return acted, self._errors[acted]

    def thresholds(self, counts: Ints) -> Floats:
        """For each of the rising counts, a short decimal that acts on that many answers, but not on the next count."""
        highs = self.confidence[counts - 1]
        beyond = np.maximum(self.at(highs)[0], np.append(counts[1:] - 1, len(self)))
        lows = np.append(self.confidence, -np.inf)[beyond]
        return np.array([short_decimal(low, high) for low, high in zip(lows.tolist(), highs.tolist(), strict=True)])


def short_decimal(low: float, high: float) -> float:
    """Above `low` and at most `high`, so that the number that people copy is the very one that was tested."""
    for digits in range(2, 16):
        nearest = round(high, digits)
        if low < (value := nearest if nearest <= high else round(nearest - 10**-digits, digits)) <= high:
            return value
    return high


def p_value(errors: Ints | Floats, acted: Ints | Floats, max_error: float) -> Floats:
    """The chance of so few errors if the true rate were `max_error`."""
    return np.where(errors < acted, betainc(np.maximum(acted - errors, 1e-9), errors + 1, 1 - max_error), 1.0)


def fewest_answers(max_error: float, risk: float) -> int:
    """How many answers it takes to pass a test, with no mistake among them."""
    return math.ceil(math.log(risk) / math.log1p(-max_error))


def starting_points(n: int, max_error: float, risk: float, per_case: int = 1) -> dict[int, float]:
    """The stake at each starting point, by the number of answers acted on there."""
    # Cases of several answers are tested by a mixture of bets, which needs more of them.
    first = min(n, per_case * fewest_answers(max_error, risk * _STARTS[0] / (1 if per_case == 1 else 2)))
    staked: dict[int, float] = defaultdict(float)
    for coverage, share in _STARTS.items():
        staked[max(first, round(coverage * n))] += risk * share
    return staked


def _steps(starts: dict[int, float], n: int) -> Ints:
    """Counts to test at. Steps much finer than the noise would only add chances to stop early."""
    roots = np.arange(math.sqrt(min(starts)), math.sqrt(n), 0.5)
    return np.union1d(np.square(roots).round().astype(int), list(starts))


def stakes(acted: Ints, starts: dict[int, float]) -> Floats:
    """By test: each stake goes to the first test that acts on enough answers, or else to the last."""
    tests = np.searchsorted(np.maximum.accumulate(acted), list(starts)).clip(max=len(acted) - 1)
    return np.bincount(tests, list(starts.values()), len(acted)).astype(float)


def last_passed(p_values: Floats, staked: Floats) -> int | None:
    passed, held = None, 0.0
    for test, (p, stake) in enumerate(zip(p_values.tolist(), staked.tolist(), strict=True)):
        held += stake
        if held and p <= held:
            passed = test
        else:
            held = 0.0
    return passed
