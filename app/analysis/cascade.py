"""Cascades: each model acts where it is confident and passes the rest on, and a person takes what is left.

One part of the cases picks the chain and lays out its thresholds from strict to lenient. The other part has had no
say in that, so it can certify them as a fixed sequence.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..decisions import Json
from .arrays import Flags, Floats, Ints, mean, number
from .certify import Ranking, Terms, last_passed, p_value, stakes, starting_points
from .intervals import clustered_difference
from .items import Answers, Items
from .verdicts import Part, judge, model_at, parts_of, percent, promise

MAX_STEPS = 3
MAX_MODELS = 6  # the most accurate are searched
SAME_COVERAGE = 0.02  # a chain this close to another handles as much, and time decides between them
WORTHWHILE_TIME = 0.8  # of the single model's
_MOST_TO_CHOOSE_ON = 5000
_RUNGS = 50  # thresholds tried for each model
_NEIGHBOURS = np.array([1, 2, 3, 4, 3, 2, 1])  # a rung's error rate is smoothed over those around it
_PRICES = np.geomspace(0.2, 20, 40)  # in error bounds
_SPREAD = 7  # prices over which a jump in a threshold is spread

Steps = tuple[tuple[str, float], ...]  # each a model and its threshold


@dataclass(frozen=True)
class _Model:
    """One model's answers on one part of the cases."""

    confidence: Floats
    correct: Flags
    ms: float


@dataclass(frozen=True)
class _Chain:
    """Steps, and what they do on one part of the cases."""

    left: Flags  # for a person
    steps: Steps = ()
    handled: tuple[int, ...] = ()
    errors: int = 0
    ms: float = 0.0

    @property
    def acted(self) -> int:
        return sum(self.handled)

    @property
    def coverage(self) -> float:
        return self.acted / max(len(self.left), 1)

    def then(self, key: str, threshold: float, model: _Model) -> "_Chain":
        acting = self.left & (model.confidence >= threshold)
        return replace(
            self,
            left=self.left & ~acting,
            steps=(*self.steps, (key, threshold)),
            handled=(*self.handled, int(np.count_nonzero(acting))),
            errors=self.errors + int(np.count_nonzero(acting & ~model.correct)),
            ms=self.ms + (1 - self.coverage) * model.ms,
        )

    def describe(self, certified: bool) -> dict[str, Json]:
        shares = (number(count / len(self.left)) for count in self.handled)
        return {
            "steps": [
                {"model": key, "threshold": threshold, "share": share}
                for (key, threshold), share in zip(self.steps, shares, strict=True)
            ],
            "coverage": number(self.coverage),
            "error": number(self.errors / self.acted) if self.acted else None,
            "ms": number(self.ms),
            "certified": certified,
        }


class _Sample:
    def __init__(self, answers: Mapping[str, Answers], rows: Ints, terms: Terms) -> None:
        self.models = {
            key: _Model(each.confidence(terms.measure)[rows], each.correct[rows], mean(each.ms) or 0.0)
            for key, each in answers.items()
        }
        self.nobody = _Chain(np.ones(len(rows), bool))

    def run(self, steps: Steps) -> _Chain:
        chain = self.nobody
        for key, threshold in steps:
            chain = chain.then(key, threshold, self.models[key])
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
        rungs = [self._best_rungs(chain.left, price) for chain, price in zip(path, prices, strict=True)]
        even = np.convolve(np.pad(rungs, _SPREAD // 2, "edge"), np.ones(_SPREAD, int), "valid") // _SPREAD
        return [float(self._thresholds[count - 1]) if count else None for count in even]

    def _best_rungs(self, left: Flags, price: float) -> int:
        """How many rungs to act on, when an answer earns `price` and a mistake costs 1."""
        sizes, wrong = (
            np.bincount(self._rung[rows], minlength=_RUNGS)[:_RUNGS] for rows in (left, left & ~self.model.correct)
        )
        rates = np.convolve(wrong, _NEIGHBOURS, "same") / np.maximum(np.convolve(sizes, _NEIGHBOURS, "same"), 1)
        return int(np.append(0, np.cumsum(sizes * (price - rates))).argmax())


def _paths(ladders: Mapping[str, _Ladder], start: list[_Chain], prices: Floats, room: int) -> Iterator[list[_Chain]]:
    """For each order of models, its chain at each price. A model that gains nothing at a price sits that one out."""
    for key, ladder in ladders.items():
        path = [
            chain if threshold is None else chain.then(key, threshold, ladder.model)
            for chain, threshold in zip(start, ladder.thresholds(start, prices), strict=True)
        ]
        yield path
        if room > 1:
            yield from _paths({other: ladders[other] for other in ladders if other != key}, path, prices, room - 1)


def _p_values(path: Sequence[_Chain], terms: Terms) -> Floats:
    return p_value(np.array([c.errors for c in path]), np.array([c.acted for c in path]), terms.max_error)


def _candidates(sample: _Sample, terms: Terms) -> list[tuple[_Chain, list[_Chain]]]:
    """Each distinct chain of models at the most that it seems able to handle, with the path that leads there."""
    usable = [key for key, model in sample.models.items() if not np.isnan(model.confidence).all()]
    best = sorted(usable, key=lambda key: -sample.models[key].correct.sum())[:MAX_MODELS]
    ladders = {key: _Ladder(sample.models[key]) for key in best}
    found: dict[tuple[str, ...], tuple[_Chain, list[_Chain]]] = {}
    for path in _paths(ladders, [sample.nobody] * len(_PRICES), _PRICES * terms.max_error, MAX_STEPS):
        if passing := [c for c, p in zip(path, _p_values(path, terms), strict=True) if p <= 1 - terms.level]:
            chain = max(passing, key=lambda chain: chain.acted)
            found.setdefault(tuple(key for key, _ in chain.steps), (chain, path))
    return list(found.values())


def _certified(candidates: list[tuple[_Chain, list[_Chain]]], held_out: _Sample, terms: Terms) -> _Chain | None:
    if not (chains := [pair for pair in candidates if len(pair[0].steps) > 1]):
        return None
    most = max(chain.coverage for chain, _ in chains)
    _, path = min((pair for pair in chains if pair[0].coverage >= most - SAME_COVERAGE), key=lambda pair: pair[0].ms)
    n = len(held_out.nobody.left)
    expected = np.array([math.floor(chain.coverage * n) for chain in path])
    tried = [held_out.run(chain.steps) for chain in path]
    staked = stakes(expected, starting_points(n, terms.max_error, 1 - terms.level))
    passed = last_passed(_p_values(tried, terms), staked)
    return tried[passed] if passed is not None and len(tried[passed].steps) > 1 else None


def search_cascades(
    items: Items, answers: Mapping[str, Answers], terms: Terms, names: Mapping[str, str] | None = None
) -> dict[str, Json]:
    shown = {key: key for key in answers} | dict(names or {})
    return {"parts": [_search(part, answers, terms, shown) for part in parts_of(items, terms) if answers]}


def _search(part: Part, answers: Mapping[str, Answers], terms: Terms, names: Mapping[str, str]) -> dict[str, Json]:
    first, second = np.split(terms.random().permutation(part.rows), [min(len(part.rows) // 2, _MOST_TO_CHOOSE_ON)])
    held_out = _Sample(answers, second, terms)
    candidates = _candidates(_Sample(answers, first, terms), terms)
    cascade = _certified(candidates, held_out, terms)
    alone = judge(part, answers, terms, names)
    single = held_out.run(((alone["model"], alone["threshold"]),)) if alone["model"] is not None else None
    advantage = _advantage(cascade, single, terms, names) if cascade else ""
    if cascade and advantage:
        order = ", then ".join(model_at(names[key], threshold, terms) for key, threshold in cascade.steps)
        sentence = f"Use {order}, then a person: the chain {promise(cascade.coverage, terms)}. {advantage}"
    else:
        sentence = f"No chain beats {names[alone['model']]} alone." if single else "No chain qualifies either."
    return {
        "question": part.question,
        "chosen_on": len(first),
        "certified_on": len(second),
        "recommended": bool(advantage),
        "sentence": sentence,
        "cascade": cascade and cascade.describe(certified=True),
        "single": single and single.describe(certified=True),
        "points": _points([held_out.run(chain.steps) for chain, _ in candidates], cascade, single),
    }


def _advantage(cascade: _Chain, single: _Chain | None, terms: Terms, names: Mapping[str, str]) -> str:
    """What the chain has over the best single model, in a sentence; empty if it is not clearly better."""
    if single is None:
        return "No single model qualifies."
    alone = f"{names[single.steps[0][0]]} alone handles {percent(single.coverage)} of the same cases"
    times = f"{alone}, in {single.ms:,.1f} ms a case against the chain's {cascade.ms:,.1f} ms."
    more = clustered_difference(~cascade.left, ~single.left, np.arange(len(single.left)), terms.level)[0] > 0
    gain = cascade.coverage - single.coverage
    quicker = cascade.ms < WORTHWHILE_TIME * single.ms
    return times if (more and gain > SAME_COVERAGE) or (quicker and gain >= -SAME_COVERAGE) else ""


def _points(tried: list[_Chain], *certified: _Chain | None) -> list[Json]:
    """Quickest first. A chain is on the frontier when no quicker one handles as much."""
    proven = {chain.steps: chain for chain in certified if chain}
    chains = {chain.steps: chain for chain in tried} | proven
    points, most = [], -1.0
    for chain in sorted(chains.values(), key=lambda chain: (chain.ms, -chain.coverage)):
        points.append(chain.describe(chain.steps in proven) | {"frontier": chain.coverage > most})
        most = max(most, chain.coverage)
    return points
