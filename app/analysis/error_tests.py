"""Tests of an error rate on rows that may repeat a text, and on cases that may hold several answers.

Each test is made twice and must pass both times: over the rows, as traffic, and over the distinct texts, so that
copies are no evidence. Neither depends on the order of the rows.
"""

from functools import cached_property

import numpy as np

from .arrays import Flags, Floats, Ints
from .certify import p_value
from .items import Items

# The shares of wealth that are staked on each case, and how much of the wealth follows each share.
_BETS = {1.0: 0.5, 0.7: 0.2, 0.4: 0.15, 0.2: 0.1, 0.1: 0.05}
_ROUNDING = 1e-6


class _Units:
    """Weighted answers, grouped into units that are independent of each other."""

    def __init__(self, unit: Ints, weight: Floats) -> None:
        self._unit, self._weight = unit, weight
        self.most = round(float(np.bincount(unit, weight).max(initial=1)))

    def p_values(self, counted_from: Ints, wrong_from: Ints, steps: int, bound: float, extra: int) -> Floats:
        if self.most > 1:
            return self._betting(counted_from, wrong_from, steps, bound, extra)
        counted, wrong = (np.bincount(at, self._weight, steps)[:steps].cumsum() for at in (counted_from, wrong_from))
        return p_value(np.ceil(wrong - _ROUNDING) + extra, np.floor(counted + _ROUNDING), bound)

    def _betting(self, counted_from: Ints, wrong_from: Ints, steps: int, bound: float, extra: int) -> Floats:
        """Bet on each unit's (wrong - bound * counted) being negative, however its answers are correlated."""
        step = np.concatenate([counted_from, wrong_from])
        events = np.flatnonzero(step < steps)
        unit = np.tile(self._unit, 2)
        events = events[np.lexsort((step[events], unit[events]))]  # stable: an answer is counted before it is wrong
        change = np.concatenate([-bound * self._weight, self._weight])[events] / self.most
        total = change.cumsum()
        _, firsts, sizes = np.unique(unit[events], return_index=True, return_counts=True)
        after = total - np.repeat(total[firsts] - change[firsts], sizes)
        wealth = np.zeros(steps)
        for bet, share in _BETS.items():
            gains = np.log1p(-bet * after) - np.log1p(-bet * (after - change))
            growth = np.bincount(step[events], gains, steps).cumsum() + extra * np.log1p(-bet * (1 - bound) / self.most)
            wealth += share * np.exp(growth.clip(-700, 700))
        return np.asarray((1 / wealth).clip(max=1))


class ErrorTest:
    """For some labelled items. A distinct answer is one question about one text, however many rows repeat it."""

    def __init__(self, items: Items, rows: Ints) -> None:
        self._case, self._text = items.case[rows], items.cluster[rows]
        pairs = self._text * len(items.asked) + items.question[rows]
        _, self.distinct, self.copies = np.unique(pairs, return_inverse=True, return_counts=True)
        self.weight: Floats = 1 / self.copies[self.distinct]

    @cached_property
    def _units(self) -> list[_Units]:
        by_row = _Units(self._case, np.ones(len(self._case)))
        return [by_row] if self.texts == self.cases else [by_row, _Units(self._text, self.weight)]

    @cached_property
    def texts(self) -> int:
        return len(np.unique(self._text))

    @cached_property
    def cases(self) -> int:
        return len(np.unique(self._case))

    @property
    def most_per_text(self) -> int:
        return self._units[-1].most

    def p_values(self, counted_from: Ints, wrong_from: Ints, steps: int, bound: float, extra: int = 0) -> Floats:
        """By step, against "at least `bound` of the counted answers are wrong", with `extra` mistakes imagined.

        An answer is counted, and is wrong, from the steps given for it. A step of `steps` or more is never.
        """
        return np.asarray(np.max([u.p_values(counted_from, wrong_from, steps, bound, extra) for u in self._units], 0))

    def p_value(self, counted: Flags, wrong: Flags, bound: float) -> float:
        return float(self.p_values((~counted).astype(int), (~wrong).astype(int), 1, bound)[0])

    def by_distinct(self, confidence: Floats, wrong: Flags) -> tuple[Floats, Flags]:
        """Each distinct answer's highest confidence, and whether it is right in most of its rows."""
        highest = np.full(len(self.copies), np.nan)
        np.fmax.at(highest, self.distinct, confidence)
        return highest, np.bincount(self.distinct, wrong) * 2 < self.copies
