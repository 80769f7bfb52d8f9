"""A sequential test that an error rate has risen past its bound: a mixture of Shiryaev-Roberts statistics.

Each audited case multiplies the stakes of bets on (wrong - bound * counted), and a new bet starts with every case, so a
long good stretch does not blind the test. While the bound holds, the statistic grows by at most 1 a case on average,
so the chance of reaching `THRESHOLD` within n cases is at most n / THRESHOLD.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

THRESHOLD = 20_000  # a false alarm in at most 5% of stretches of 1,000 audits
_ODDS = np.array([2, 3, 5, 8])  # how many times the odds of an error may have risen


class Breach(NamedTuple):
    """The cases from the likeliest change up to the alarm, as a slice."""

    start: int
    stop: int


def find_breach(counted: ArrayLike, wrong: ArrayLike, bound: float, most: int = 1, tests: int = 1) -> Breach | None:
    """By case, in order: how many of its answers count (at most `most`), and how many of those are wrong.

    `tests` is how many such tests share the chance of a false alarm.
    """
    excess = (np.asarray(wrong, float) - bound * np.asarray(counted, float)) / most
    bets = (_ODDS - 1) / (1 + bound * (_ODDS - 1))  # for one answer a case, this makes each factor a likelihood ratio
    growth = np.log1p(bets[:, None] * excess).cumsum(1)
    before = np.pad(growth, ((0, 0), (1, 0)))[:, :-1]
    statistic = np.logaddexp.reduce(growth + np.logaddexp.accumulate(-before, 1), 0) - math.log(len(bets))
    if not len(crossed := np.flatnonzero(statistic >= math.log(THRESHOLD * tests))):
        return None
    end = int(crossed[0])
    gains = growth[:, end, None] - before[:, : end + 1]
    return Breach(int(gains.max(0).argmax()), end + 1)
