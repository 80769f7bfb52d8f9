"""Cascades: each model acts where it is confident and passes the rest on, and a person takes what is left.

One half of the texts picks the chain and lays out its thresholds from strict to lenient. The other half has had no
say in that, so it can certify them as a fixed sequence.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from ..decisions.formatting import percent
from .arrays import Flags, Floats, Ints, mean, number
from .certificate import Step
from .certify import Ranking, Terms, last_passed, p_value, stakes, starting_points
from .intervals import clustered_difference
from .sample import Part, Sample
from .search import matches_constant, promise_p_value
from .verdicts import judge
from .wording import model_at, promise, protection_promise

MAX_STEPS = 3
MAX_MODELS = 6  # the most accurate are searched
SAME_COVERAGE = 0.02  # a chain this close to another handles as much, and time decides between them
WORTHWHILE_TIME = 0.8  # of the single model's
_MOST_TO_CHOOSE_ON = 5000
_RUNGS = 50  # thresholds tried for each model
_NEIGHBOURS = np.array([1, 2, 3, 4, 3, 2, 1])  # a rung's error rate is smoothed over those around it
_PRICES = np.geomspace(0.2, 20, 40)  # in error bounds
_CLEARLY = 0.001  # a p-value on one half that makes passing on the other likely
_SPREAD = 7  # prices over which a jump in a threshold is spread


class ChainStep(Step):
    share: float | None  # of the answers, that this step acts on


class Chain(BaseModel):
    steps: list[ChainStep]
    coverage: float
    error: float | None
    ms: float
    certified: bool
    frontier: bool = False  # no quicker chain handles as much

    def plain_steps(self) -> list[Step]:
        return [Step(model=step.model, threshold=step.threshold, by_label=step.by_label) for step in self.steps]


class CascadePart(BaseModel):
    question: str | None
    chosen_on: int
    certified_on: int
    recommended: bool
    sentence: str
    cascade: Chain | None
    single: Chain | None
    points: list[Chain]  # quickest first


@dataclass(frozen=True)
class _Model:
    """One model's answers on one half."""

    confidence: Floats
    correct: Flags
    answered: Flags
    ms: float


@dataclass(frozen=True)
class _Chain:
    """Steps, and what they do on one half."""

    left: Flags  # for a person
    passed_on: Flags  # those of them that a further step may act on, since no step failed on them
    steps: tuple[Step, ...] = ()
    handled: tuple[int, ...] = ()
    errors: int = 0
    ms: float = 0.0

    @property
    def acted(self) -> int:
        return sum(self.handled)

    @property
    def coverage(self) -> float:
        return self.acted / max(len(self.left), 1)

    def then(self, step: Step, model: _Model, thresholds: Floats | float) -> "_Chain":
        acting = self.passed_on & (model.confidence >= thresholds)
        return replace(
            self,
            left=self.left & ~acting,
            passed_on=self.passed_on & ~acting & model.answered,
            steps=(*self.steps, step),
            handled=(*self.handled, int(np.count_nonzero(acting))),
            errors=self.errors + int(np.count_nonzero(acting & ~model.correct)),
            ms=self.ms + (1 - self.coverage) * model.ms,
        )

    def describe(self, certified: bool) -> Chain:
        shares = (number(count / max(len(self.left), 1)) for count in self.handled)
        return Chain(
            steps=[ChainStep(**vars(step), share=share) for step, share in zip(self.steps, shares, strict=True)],
            coverage=round(self.coverage, 6),
            error=number(self.errors / self.acted) if self.acted else None,
            ms=round(self.ms, 6),
            certified=certified,
        )


class _Half:
    def __init__(self, sample: Sample, rows: Ints) -> None:
        self._sample, self._rows = sample, rows
        self.models = {
            key: _Model(sample.confidence(key, rows), each.correct[rows], each.answered[rows], mean(each.ms) or 0.0)
            for key, each in sample.answers.items()
        }
        self.nobody = _Chain(*np.ones((2, len(rows)), bool))

    def run(self, steps: Sequence[Step]) -> _Chain:
        chain, sample = self.nobody, self._sample
        for step in steps:
            thresholds = step.thresholds(sample.items, sample.answers[step.model], self._rows)
            chain = chain.then(step, self.models[step.model], thresholds)
        return chain


class _Ladder:
    """One model's thresholds at even steps of coverage, and the rung on which each answer is first acted on."""

    def __init__(self, model: _Model) -> None:
        self.model = model
        ranking = Ranking(model.confidence, model.correct)
        counts, slots = np.unique(
            np.ceil(np.linspace(0, len(ranking), _RUNGS + 1)[1:]).astype(int), return_inverse=True
        )
        self._thresholds = ranking.thresholds(counts)[slots]
        self._rung = np.searchsorted(-self._thresholds, -model.confidence)  # NaN goes past the last

    def thresholds(self, path: list[_Chain], prices: Floats) -> list[float | None]:
        """For the cases that each chain leaves. Jumps are spread out, or certifying would have nowhere to stop."""
        rungs = [self._best_rungs(chain.passed_on, price) for chain, price in zip(path, prices, strict=True)]
        even = np.convolve(np.pad(rungs, _SPREAD // 2, "edge"), np.ones(_SPREAD, int), "valid") // _SPREAD
        return [float(self._thresholds[count - 1]) if count else None for count in even]

    def _best_rungs(self, left: Flags, price: float) -> int:
        """How many rungs to act on, when an answer earns `price` and a mistake costs 1."""
        sizes, wrong = (
            np.bincount(self._rung[rows], minlength=_RUNGS)[:_RUNGS] for rows in (left, left & ~self.model.correct)
        )
        rates = np.convolve(wrong, _NEIGHBOURS, "same") / np.maximum(np.convolve(sizes, _NEIGHBOURS, "same"), 1)
        return int(np.append(0, np.cumsum(sizes * (price - rates))).argmax())


def _paths(ladders: Mapping[str, _Ladder], start: list[_Chain], terms: Terms, room: int) -> Iterator[list[_Chain]]:
    """For each order of models, its chain at each price. A model that gains nothing at a price sits that one out."""
    for key, ladder in ladders.items():
        path = [
            chain if at is None else chain.then(Step(model=key, threshold=at), ladder.model, at)
            for chain, at in zip(start, ladder.thresholds(start, _PRICES * terms.max_error), strict=True)
        ]
        yield path
        if room > 1 and (safe := _capped(path, terms)):
            yield from _paths({other: ladders[other] for other in ladders if other != key}, safe, terms, room - 1)


def _capped(path: list[_Chain], terms: Terms) -> list[_Chain]:
    """The path, held at the last chain that clearly keeps the bound alone, as the first steps of a longer one must."""
    p = _p_values(path, terms)
    if p.min() > 1 - terms.level:
        return []
    last = np.flatnonzero(p <= max(_CLEARLY, p.min()))[-1]
    return [path[min(place, last)] for place in range(len(path))]


def _p_values(path: Sequence[_Chain], terms: Terms) -> Floats:
    return p_value(np.array([c.errors for c in path]), np.array([c.acted for c in path]), terms.max_error)


def _candidates(half: _Half, terms: Terms) -> list[tuple[_Chain, list[_Chain]]]:
    """Each distinct chain of models at the most that it seems able to handle, with the path that leads there."""
    usable = [key for key, model in half.models.items() if not np.isnan(model.confidence).all()]
    best = sorted(usable, key=lambda key: -half.models[key].correct.sum())[:MAX_MODELS]
    ladders = {key: _Ladder(half.models[key]) for key in best}
    found: dict[tuple[str, ...], tuple[_Chain, list[_Chain]]] = {}
    for path in _paths(ladders, [half.nobody] * len(_PRICES), terms, MAX_STEPS):
        if passing := [c for c, p in zip(path, _p_values(path, terms), strict=True) if p <= 1 - terms.level]:
            chain = max(passing, key=lambda chain: chain.acted)
            found.setdefault(tuple(step.model for step in chain.steps), (chain, path))
    return list(found.values())


def _certified(candidates: list[tuple[_Chain, list[_Chain]]], sample: Sample, held_out: Part) -> list[Step]:
    if not (chains := [pair for pair in candidates if len(pair[0].steps) > 1]):
        return []
    most = max(chain.coverage for chain, _ in chains)
    _, path = min((pair for pair in chains if pair[0].coverage >= most - SAME_COVERAGE), key=lambda pair: pair[0].ms)
    n = len(held_out.test.copies)
    expected = np.array([math.floor(chain.coverage * n) for chain in path])
    starts = starting_points(n, sample.terms.max_error, sample.risk_per_part, held_out.test.most_per_text)
    # The path is fixed, and each test is of all the claims at once, so protections take no share of the risk.
    p_values = np.array([promise_p_value(sample, held_out, list(chain.steps)) for chain in path])
    passed = last_passed(p_values, stakes(expected, starts))
    steps = [] if passed is None else list(path[passed].steps)
    return steps if len(steps) > 1 and not matches_constant(sample, held_out, steps) else []


def search_cascades(sample: Sample) -> list[CascadePart]:
    return [_unsearched(part) if sample.proof else _search(sample, part) for part in sample.parts if sample.answers]


def _unsearched(part: Part) -> CascadePart:
    sentence = "These rows were labelled to prove single models, so they cannot certify a chain."
    return CascadePart(
        question=part.question,
        chosen_on=0,
        certified_on=0,
        recommended=False,
        sentence=sentence,
        cascade=None,
        single=None,
        points=[],
    )


def _halves(sample: Sample, part: Part) -> tuple[Ints, Part]:
    """Rows to choose on, and a part to certify on. Copies of a text stay together, whatever the order of the rows."""
    text = sample.items.cluster[part.rows]
    shuffled = sample.terms.random().permutation(np.unique(text))
    choosing = np.isin(text, shuffled[: min(len(shuffled) // 2, _MOST_TO_CHOOSE_ON)])
    return part.rows[choosing], sample.narrowed(part, ~choosing)


def _search(sample: Sample, part: Part) -> CascadePart:
    first, second = _halves(sample, part)
    held_out, terms = _Half(sample, second.rows), sample.terms
    candidates = _candidates(_Half(sample, first), terms)
    steps, alone = _certified(candidates, sample, second), judge(sample, part).steps()
    cascade, single = (held_out.run(each) if each else None for each in (steps, alone))
    advantage = _advantage(cascade, single, sample, second) if cascade else ""
    if cascade and advantage:
        order = ", then ".join(model_at(sample.name(step.model), step, {}, terms) for step in steps)
        promises = [promise(cascade.coverage, terms) + ".", *(protection_promise(p.protection) for p in part.protected)]
        sentence = f"Use {order}, then a person: the chain {' '.join(promises)} {advantage}"
    else:
        sentence = f"No chain beats {sample.name(alone[0].model)} alone." if alone else "No chain qualifies either."
    return CascadePart(
        question=part.question,
        chosen_on=len(first),
        certified_on=len(second.rows),
        recommended=bool(advantage),
        sentence=sentence,
        cascade=cascade.describe(certified=True) if cascade else None,
        single=single.describe(certified=True) if single else None,
        points=_points([held_out.run(chain.steps) for chain, _ in candidates], cascade, single),
    )


def _advantage(cascade: _Chain, single: _Chain | None, sample: Sample, part: Part) -> str:
    """What the chain has over the best single model, in a sentence; empty if it is not clearly better."""
    if single is None:
        return "No single model qualifies."
    alone = f"{sample.name(single.steps[0].model)} alone handles {percent(single.coverage)} of the same cases"
    times = f"{alone}, in {single.ms:,.1f} ms a case against the chain's {cascade.ms:,.1f} ms."
    more = clustered_difference(~cascade.left, ~single.left, sample.items.cluster[part.rows], sample.terms.level)[0] > 0
    gain = cascade.coverage - single.coverage
    quicker = cascade.ms < WORTHWHILE_TIME * single.ms
    return times if (more and gain > SAME_COVERAGE) or (quicker and gain >= -SAME_COVERAGE) else ""


def _points(tried: list[_Chain], *certified: _Chain | None) -> list[Chain]:
    proven = [chain for chain in certified if chain]
    chains = [chain.describe(False) for chain in tried if all(chain.steps != other.steps for other in proven)]
    points = sorted([*chains, *(chain.describe(True) for chain in proven)], key=lambda one: (one.ms, -one.coverage))
    most = -1.0
    for point in points:
        point.frontier, most = point.coverage > most, max(most, point.coverage)
    return points
