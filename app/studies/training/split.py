"""Which rows are held back for the verdict. They are a random sample, and like rows stay on one side."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from ...analysis.protections import SKEWED
from ...decisions import Case, state_hash, template_hash
from ...errors import InputError

# To certify a 5% bound takes 610 acted-on answers when the true error is 3%, and 120 when it is 1%.
_USUAL_BOUND, _ANSWERS_WANTED, _PROTECTED_WANTED = 0.05, 650, 120
_FEWEST_TO_CERTIFY = 72  # without a mistake, for one of two models
_LEARNT_A_LABEL = 10
_MOST_HELD = 5 / 8
_FEWEST_TEMPLATES = 20
_COMMON_SHARE, _COMMON_ROWS = 0.01, 5


@dataclass(frozen=True)
class Split:
    groups: list[int]  # by row: its group's place in a seeded order
    held: frozenset[int]  # groups

    def is_held(self, row: int) -> bool:
        return self.groups[row] in self.held


def split_rows(
    cases: Sequence[Case], seed: int, hold_back: int | None = None, max_error: float = 0.05, must_hold: bool = False
) -> Split:
    """`hold_back` counts groups of labelled rows. `must_hold` holds some back however few there are."""
    hashes = _group_hashes(cases)
    places = {value: place for place, value in enumerate(sorted(set(hashes), key=lambda one: state_hash([seed, one])))}
    groups = [places[value] for value in hashes]
    labelled = {group: case for group, case in zip(groups, cases, strict=True) if case.references or case.out_of_scope}
    pool = labelled or dict(zip(groups, cases, strict=True))
    if hold_back is None:
        hold_back = _needed(list(pool.values()), max_error, must_hold)
    if hold_back >= len(pool):
        message = f"Holding back {hold_back:,} rows leaves none to learn from: there are {len(pool):,} different ones."
        raise InputError(message, ("hold_back",))
    held = frozenset(sorted(pool)[:hold_back])
    with_mixed = held | _common_and_mixed(cases, groups, max_error)
    return Split(groups, with_mixed if held and len(with_mixed) < len(pool) else held)


def _common_and_mixed(cases: Sequence[Case], groups: Sequence[int], max_error: float) -> set[int]:
    """Groups that are much of the traffic, and on which any one answer breaks the bound. A draw could miss them."""
    common = {group for group, rows in Counter(groups).items() if rows >= max(_COMMON_ROWS, _COMMON_SHARE * len(cases))}
    labels: dict[tuple[int, int, str], Counter[str | None]] = defaultdict(Counter)
    for group, case in zip(groups, cases, strict=True):
        for name in (*case.references, *case.out_of_scope) if group in common else ():
            labels[group, state_hash(case.decision.state), name][case.references.get(name)] += 1
    wrong: Counter[int] = Counter()
    for (group, _, _), counts in labels.items():
        wrong[group] += counts.total() - max(counts.values())
    sizes = Counter(groups)
    return {group for group, rows in wrong.items() if rows > max_error * sizes[group]}


def _group_hashes(cases: Sequence[Case]) -> list[int]:
    """States that differ only in their numbers are one group, unless numbers are nearly all that the states hold."""
    templates = [template_hash(case.decision.state) for case in cases]
    if len(set(templates)) >= _FEWEST_TEMPLATES:
        return templates
    return [state_hash(case.decision.state) for case in cases]


def _needed(cases: Sequence[Case], max_error: float, must_hold: bool) -> int:
    """As many as a certificate needs, as far as they can be spared. If that is too few for one, at most a fifth."""
    scale = _USUAL_BOUND / max_error
    wanted = max(_ANSWERS_WANTED, _PROTECTED_WANTED / _protected_share(cases)) * scale
    spare = max(0, min(len(cases) - _to_learn(cases), int(_MOST_HELD * len(cases))))
    if spare >= _FEWEST_TO_CERTIFY * scale:
        return min(spare, math.ceil(wanted))
    return len(cases) // 5 if must_hold else min(spare, len(cases) // 5)


def _to_learn(cases: Sequence[Case]) -> int:
    """The rows that give a typical question enough examples of each label. Not every row need ask it."""
    asked = Counter((name, len(one.options)) for case in cases for name, one in case.decision.questions.items())
    rows = [_LEARNT_A_LABEL * options * len(cases) // asked[name, options] for name, options in asked.elements()]
    return median_high(rows or [0])


def _protected_share(cases: Sequence[Case]) -> float:
    """Of the rows, those with a rare label of the most skewed question; 1 where no question is skewed."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        for name, key in case.references.items():
            labels[name][key] += 1
    skewed = (one for one in labels.values() if len(one) > 1 and max(one.values()) >= SKEWED * one.total())
    return min(((one.total() - max(one.values())) / len(cases) for one in skewed), default=1)
