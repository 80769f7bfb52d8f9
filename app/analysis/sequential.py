"""A certificate from rows that are labelled one at a time, valid wherever the labelling stops.

Each candidate has a ladder of thresholds, fixed before any label is seen. Each step's claims are tested by a mixture of
likelihood ratios, which by Ville's inequality ever reaches 1 / risk with at most that chance. The risk then moves up
the ladder as in `certify.last_passed`. A step that is given up never returns, so the rows that only it would act on
need no label.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.special import bdtrc, rel_entr

from .arrays import Flags, Floats, Ints
from .certificate import Protection, Step
from .certify import Ranking, last_passed
from .items import OUT_OF_SCOPE, UNLABELLED
from .shapes import InputShape

SKIPPED = -3  # in place of a reference: wrong if it is acted on, and then also a miss of every protected label

_FIRST_SHARE = 0.85  # of the risk, for the first proof
_COVERAGES = np.arange(4, 41) / 40
_USUAL_MISTAKES = 8  # that the bound allows in a proof of the usual length
# Where the risk is staked. A calibrated model has nearly all of it on one step, since a short proof cannot pay for a
# split: the last at which it expects to keep the bound, within these coverages. A longer proof starts stricter.
_STAKES_BY_ERROR = {1.0: 0.93, 0.2: 0.05}  # by the expected error, as a share of the bound
_LEAST_COVERAGE, _MOST_COVERAGE = 0.5, 0.86
_LEAST_WHEN_SHORT = 0.71  # a stricter step acts on too few of a usual proof's rows to pass, even with no mistake
_OTHER_STAKES = {0.25: 0.5, 0.5: 0.25, 0.85: 0.25}  # shares of the rest, by coverage
# The true error rates that are bet on, as shares of the bound, and the share of the wealth on each. The rest of the
# wealth is on the rate that suits the proof's likely length.
_BETS = {0.02: 0.03, 0.3: 0.04, 0.55: 0.02, 0.75: 0.01}
_LOWEST_MAIN_BET = 0.2
_BLOCK = 16  # rows between two looks at which steps to give up
_HOPELESS, _SURELY = 0.7, 0.01  # a step is given up once its error is this surely above this share of the bound
_SURE_ENOUGH = 0.9  # the highest threshold for an answer that cannot hide a protected label


def round_risk(level: float, number: int) -> float:
    """The chance of a false claim that the proof with this number, from 0, may take. They add up to 1 - level."""
    return (1 - level) * (_FIRST_SHARE if number == 0 else (1 - _FIRST_SHARE) / (number * (number + 1)))


def usual_labels(max_error: float) -> int:
    """About what a proof of a good model takes."""
    return round(_USUAL_MISTAKES / max_error)


class Rung(BaseModel):
    step: Step
    coverage: float  # of the rows that placed it
    stake: float  # a share of its ladder's risk


class Design(BaseModel):
    """What is tested for one question. It is stored."""

    keys: list[str]
    max_error: float
    risk: float
    likely_labels: int  # the test is sharpest at this length, and valid at any
    protections: list[Protection]
    ladders: list[list[Rung]]  # one for each candidate, from strict to lenient


class ProvedQuestion(BaseModel):
    steps: dict[str, Step]  # by model, for those that passed
    protections: list[Protection]
    next_step: str | None


class Proof(BaseModel):
    """What a labelling job proved. A run that holds one is judged by it alone. It is stored."""

    job: str
    round: int  # from 1
    questions: dict[str, ProvedQuestion]
    inputs: InputShape
    labels_used: int  # in the whole job, without those that came with the file
    proof_labels: int
    skipped: int


class NextStep(NamedTuple):
    coverage: float
    labels: int  # about


def ladder(
    model: str, confidence: Floats, max_error: float, harmless: Sequence[str] = (), labels: int | None = None
) -> list[Rung]:
    """Placed by the confidences alone. The `harmless` keys can hide no protected label.

    `labels` is the proof's likely length. It is given only for a model whose confidence is calibrated.
    """
    ranking = Ranking(confidence, np.ones(len(confidence), bool))
    if not len(ranking):
        return []
    counts = np.unique(np.ceil(_COVERAGES * len(confidence)).astype(int).clip(max=len(ranking)))
    thresholds = np.unique(ranking.thresholds(counts))[::-1]
    acted = ranking.at(thresholds)[0]
    expected, coverage = np.cumsum(1 - ranking.confidence)[acted - 1] / acted, acted / len(confidence)
    stakes = np.zeros(len(thresholds))
    if labels:
        shortness = min(1, usual_labels(max_error) / labels)
        strictest = _last_within(coverage, max(min(_LEAST_COVERAGE, 2 * shortness), _LEAST_WHEN_SHORT * shortness))
        for ratio, share in _STAKES_BY_ERROR.items():
            expects = _last_within(expected, ratio * shortness**2 * max_error)
            stakes[np.clip(expects, strictest, _last_within(coverage, _MOST_COVERAGE))] += share
    rest = 1 - stakes.sum()
    for start, share in _OTHER_STAKES.items():
        stakes[_last_within(coverage, start)] += rest * share
    return [
        Rung(step=_step(model, threshold, harmless), coverage=share, stake=stake)
        for threshold, share, stake in zip(thresholds.tolist(), coverage.tolist(), stakes.tolist(), strict=True)
    ]


def _last_within(rising: Floats, limit: float) -> int:
    return max(0, int(np.searchsorted(rising, limit, "right")) - 1)


def _step(model: str, threshold: float, harmless: Sequence[str]) -> Step:
    lower = harmless if threshold > _SURE_ENOUGH else ()
    return Step(model=model, threshold=threshold, by_label=dict.fromkeys(lower, _SURE_ENOUGH))


class _Bets(NamedTuple):
    rates: Floats
    weights: Floats

    @classmethod
    def of(cls, design: Design) -> "_Bets":
        """The main bet is on the highest rate that would just pass at the likely length."""
        rates = np.arange(1, 17) / 20
        growth = _divergence(rates * design.max_error, design.max_error)
        main = rates[growth * design.likely_labels >= -np.log(design.risk)].max(initial=_LOWEST_MAIN_BET)
        return cls(np.array([main, *_BETS]), np.array([1 - sum(_BETS.values()), *_BETS.values()]))

    def log_wealth(self, counted: Ints, errors: Ints, bounds: Floats) -> Floats:
        """The wealth starts at 1, and is not expected to grow wherever the true rate is at or above the bound."""
        per_right = np.log1p(-self.rates * bounds[..., None]) - np.log1p(-bounds[..., None])
        growth = errors[..., None] * np.log(self.rates) + (counted - errors)[..., None] * per_right
        return np.asarray(np.log(np.exp(growth.clip(-700, 700)) @ self.weights))


def _divergence(rate: Floats, bound: Floats | float) -> Floats:
    return np.asarray(rel_entr(rate, bound) + rel_entr(1 - rate, 1 - bound))


class SequentialTest:
    """One question's proof, over rows in a random order. Arrays are by [view, claim, step].

    The two views are the rows as traffic, and the distinct texts. The first claim is the error bound, and the others
    are the protections. A step passes when all of them do, so they share its risk without dividing it.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.position = 0  # of the next row to count
        self.asked = 0  # rows that needed a label so far
        self._rungs = [rung for each in design.ladders for rung in each]
        ends = np.cumsum([len(each) for each in design.ladders], dtype=int).tolist()
        self._spans = [slice(end - len(each), end) for each, end in zip(design.ladders, ends, strict=True) if each]
        self._coverage = np.array([rung.coverage for rung in self._rungs])
        self._stakes = np.array([rung.stake for rung in self._rungs]) * design.risk / max(1, len(self._spans))
        self._bounds = np.array([design.max_error, *(each.max_missed for each in design.protections)])[:, None]
        self._bets = _Bets.of(design)
        shape = 2, len(self._bounds), len(self._rungs)
        self._counted, self._errors, self._p = np.zeros(shape, int), np.zeros(shape, int), np.ones(shape)
        self._live = np.ones(len(self._rungs), bool)
        self._acted, self._choice = np.zeros((0, len(self._rungs)), bool), np.zeros((0, len(self._rungs)), np.int16)
        self._views = np.zeros((0, 2), bool)

    def see(self, choice: Mapping[str, Ints], confidence: Mapping[str, Floats], views: Flags) -> None:
        """Each model's answers to all the rows drawn so far, and by [row, view] whether a row counts there."""
        self._views = views
        self._acted, self._choice = (np.zeros((len(views), len(self._rungs)), kind) for kind in (bool, np.int16))
        for column, rung in enumerate(self._rungs):
            step, given = rung.step, choice[rung.step.model]
            thresholds = np.array([step.threshold_for(key) for key in self.design.keys])[given.clip(min=0)]
            self._acted[:, column], self._choice[:, column] = confidence[step.model] >= thresholds, given

    def needed(self, start: int, end: int) -> Flags:
        """Whether each of these rows needs a label. One that does not now never will."""
        acted = self._live.any() if self.design.protections else self._acted[start:end, self._live].any(1)
        return np.asarray(self._views[start:end].any(1) & acted)

    def count(self, references: Ints, end: int) -> None:
        """Go on to before row `end`, or to the first row that needs a label and has none. `references` is by row."""
        while self.position < min(end, len(self._views)) and self._live.any():
            start = self.position
            needed = self.needed(start, min(end, start + _BLOCK - start % _BLOCK))
            missing = np.flatnonzero(needed & (references[start : start + len(needed)] == UNLABELLED))
            self.position += int(missing[0]) if len(missing) else len(needed)
            if len(rows := start + np.flatnonzero(needed[: self.position - start])):
                self._bet(rows, references[rows])
            if len(missing):
                return
            if self.position % _BLOCK == 0:
                self._give_up()

    def _bet(self, rows: Ints, references: Ints) -> None:
        acted = self._acted[rows]
        wrong = acted & (self._choice[rows] != references[:, None])
        skipped_miss = wrong & (references == SKIPPED)[:, None]
        among = [acted, *(self._is_protected(each, references) | skipped_miss for each in self.design.protections)]
        counted = self._views[rows][:, :, None, None] & np.stack(among, 1)[:, None] & self._live
        totals = self._counted + counted.cumsum(0)
        errors = self._errors + (counted & wrong[:, None, None]).cumsum(0)
        self._p = np.minimum(self._p, np.exp(-self._bets.log_wealth(totals, errors, self._bounds).max(0).clip(min=0)))
        self._counted, self._errors, self.asked = totals[-1], errors[-1], self.asked + len(rows)

    def _is_protected(self, protection: Protection, references: Ints) -> Flags:
        places = [self.design.keys.index(key) for key in protection.keys] + [OUT_OF_SCOPE] * protection.out_of_scope
        return np.isin(references, places)[:, None]

    def _give_up(self) -> None:
        """Drop the steps that look hopeless, those that no risk can reach, and the ladders that cannot improve."""
        unlucky = bdtrc(self._errors - 1, self._counted, _HOPELESS * self._bounds)
        hopeless = ((unlucky < _SURELY) & (self._errors > 1)).any((0, 1))
        best, p = self.coverage, self._p.max((0, 1))
        for span in self._spans:
            held = 0.0
            for index in range(span.start, span.stop):
                held += self._stakes[index]
                passes = p[index] <= held
                self._live[index] &= held > 0 and (passes or not hopeless[index])
                held *= passes or self._live[index]
            self._live[span] &= (self._live[span] & (self._coverage[span] > best)).any()

    @property
    def passed(self) -> list[Rung]:
        """The most lenient certified step of each candidate that has one."""
        p = self._p.max((0, 1))
        found = ((span, last_passed(p[span], self._stakes[span])) for span in self._spans)
        return [self._rungs[span.start + index] for span, index in found if index is not None]

    @property
    def coverage(self) -> float:
        return max((rung.coverage for rung in self.passed), default=0.0)

    @property
    def is_open(self) -> bool:
        """Whether more labels could certify more."""
        return bool((self._live & (self._coverage > self.coverage)).any())

    def next_step(self) -> NextStep | None:
        """The nearest gain, if mistakes went on as they have."""
        best, p, gains = self.coverage, self._p.max((0, 1)), []
        for span in self._spans:
            held = 0.0
            for index in range(span.start, span.stop):
                held += self._stakes[index]
                if held and p[index] > held:
                    if self._live[index] and self._coverage[index] > best:
                        gains.append((self._labels_to_pass(index, held), -self._coverage[index]))
                    held = 0.0
        labels, coverage = min(gains, default=(np.inf, 0))
        return NextStep(-float(coverage), int(np.ceil(labels))) if np.isfinite(labels) else None

    def _labels_to_pass(self, index: int, risk: float) -> float:
        counted, errors, bounds = self._counted[..., index], self._errors[..., index], self._bounds[:, 0]
        rate = np.minimum((errors + 0.2) / (counted + 1 / bounds), _HOPELESS * bounds)
        growth = _divergence(rate, bounds)
        short = (-np.log(risk) - self._bets.log_wealth(counted, errors, bounds)).clip(min=0) * (
            self._p[..., index] > risk
        )
        per_label = (counted + 5 * self._coverage[index]) / (self.asked + 5)
        return float((short / growth / per_label).max())
