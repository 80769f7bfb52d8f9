"""The whole report of a run as plain JSON, and the way back from any figure in it to the items behind it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations

import numpy as np

from ..decisions import RUN_LIMITS, Json
from ..errors import InputError, unknown
from .arrays import Flags, Ints, mean, median
from .certify import Terms
from .intervals import clustered_difference, excludes_zero
from .items import Answers, Items
from .metrics import judged, measure_answers, reliability, risk_curve
from .verdicts import verdict

MAX_SLICES = 300  # questions, and tags: the commonest are reported
_FEWEST_FOR_BASELINE = 5


def report(
    items: Items, answers: Mapping[str, Answers], terms: Terms, names: Mapping[str, str] | None = None
) -> dict[str, Json]:
    whole = _Slicer(items, answers, terms)
    overall = whole.measure(np.ones(len(items), bool))
    questions = _commonest([[each.name] for each in items.asked], items.question)
    types = {each.name: each.type for each in items.asked}
    return {
        "verdict": verdict(items, answers, terms, names),
        "terms": asdict(terms),
        "cases": len(items.states),
        "items": len(items),
        "labelled": overall["labelled"],
        "baseline": overall["baseline"],
        "models": {key: overall["models"][key] | _charts(items, each, terms) for key, each in answers.items()},
        "questions": [{"name": name, "type": types[name], **whole.measure(items.named(name))} for name in questions],
        "tags": [
            {"name": tag, **whole.measure(items.tagged(tag))} for tag in _commonest(items.tag_sets, items.tag_set)
        ],
        "pairs": pairs(items, answers, terms.level),
        "agreement": _agreement(list(answers.values())),
        "confusion": _confusions(items, answers, questions),
    }


def _commonest(names: Sequence[Sequence[str]], used: Ints) -> list[str]:
    """In order of first use. `names` holds a list of names for each value in `used`."""
    counts: Counter[str] = Counter()
    for group, count in zip(names, np.bincount(used).tolist(), strict=True):
        for name in group:
            counts[name] += count
    kept = dict(counts.most_common(MAX_SLICES))
    return [name for name in counts if name in kept]


class _Slicer:
    """Measures any subset of the items, beside what guessing each question's commonest label would score there."""

    def __init__(self, items: Items, answers: Mapping[str, Answers], terms: Terms) -> None:
        self._items, self._answers, self._terms = items, answers, terms
        self._question_of_label = np.unique([name for name, _ in items.labels], return_inverse=True)[1]
        self._option_counts = np.array([len(each.keys) for each in items.asked])

    def measure(self, chosen: Flags) -> dict[str, Json]:
        rows = np.flatnonzero(chosen)
        labelled = rows[self._items.labelled[rows]]
        models = {key: measure_answers(self._items, each, rows, self._terms) for key, each in self._answers.items()}
        return {"n": len(rows), "labelled": len(labelled), "baseline": self._baseline(labelled), "models": models}

    def _baseline(self, rows: Ints) -> float | None:
        """The commonest of a handful of labels is hindsight, so such a question counts as guessed at random."""
        labels = self._items.label_of(self._items.reference, rows)
        _, question, sizes = np.unique(self._question_of_label[labels], return_inverse=True, return_counts=True)
        _, label, counts = np.unique(labels, return_inverse=True, return_counts=True)
        commonest = np.zeros(len(sizes), int)
        np.maximum.at(commonest, question, counts[label])
        chance = 1 / self._option_counts[self._items.question[rows]]
        return mean(np.where(sizes[question] < _FEWEST_FOR_BASELINE, chance, (commonest / sizes)[question]))


def _charts(items: Items, answers: Answers, terms: Terms) -> dict[str, Json]:
    rows = judged(items, answers, np.arange(len(items)))
    return {
        "ms": median(answers.ms[items.starts[:-1]]),
        "reliability": reliability(answers.top_prob[rows], answers.correct[rows]),
        "risk": risk_curve(answers.confidence(terms.measure)[rows], answers.correct[rows]),
    }


def pairs(items: Items, answers: Mapping[str, Answers], level: float) -> list[Json]:
    """Each model's accuracy less another's, on the same items. With no winner, it is too close to call."""
    found = []
    for (first, a), (second, b) in combinations(answers.items(), 2):
        rows = judged(items, a, np.flatnonzero(~b.pending))
        interval = clustered_difference(a.correct[rows], b.correct[rows], items.cluster[rows], level)
        difference = mean(a.correct[rows].astype(float) - b.correct[rows])
        winner = (first if interval[0] > 0 else second) if excludes_zero(interval) else None
        outcome = {"difference": difference, "interval": interval if len(rows) else None, "winner": winner}
        found.append({"a": first, "b": second, "n": len(rows), **outcome, "agreement": _agreement([a, b])})
    return found


def _agreement(answers: list[Answers]) -> float | None:
    """Among the items that all answered, labelled or not. A model that answered nothing has no say."""
    if len(choices := np.array([each.choice for each in answers if each.answered.any()])) < 2:
        return None
    choices = choices[:, (choices >= 0).all(axis=0)]
    return mean(np.all(choices == choices[0], axis=0))


def _confusions(items: Items, answers: Mapping[str, Answers], questions: list[str]) -> list[Json]:
    options: dict[str, list[str]] = {}
    position = np.zeros(len(items.labels), int)
    for (name, key), label in items.labels.items():
        position[label] = len(options.setdefault(name, []))
        options[name].append(key)

    def cells(each: Answers, asked: Flags) -> list[list[int]]:
        rows = np.flatnonzero(asked & each.answered)
        right, given = (position[items.label_of(column, rows)] for column in (items.reference, each.choice))
        codes, counts = np.unique(right * RUN_LIMITS.options + given, return_counts=True)
        return list(np.column_stack([*np.divmod(codes, RUN_LIMITS.options), counts]).tolist())

    return [
        {"question": name, "options": options[name], "models": {key: cells(a, asked) for key, a in answers.items()}}
        for name in questions
        if len(options[name]) <= RUN_LIMITS.options and (asked := items.named(name) & items.labelled).any()
    ]


def select(
    items: Items,
    answers: Answers,
    terms: Terms,
    *,
    question: str | None = None,
    tag: str | None = None,
    reference: str | None = None,
    choice: str | None = None,
    low: float | None = None,
    high: float | None = None,
    threshold: float | None = None,
    only: str = "",
) -> Ints:
    """The items behind a figure, confident mistakes first. `low` and `high` bound a reliability bin."""
    confidence, wrong = answers.confidence(terms.measure), answers.answered & items.labelled & ~answers.correct
    kinds = {"wrong": wrong, "failed": answers.failed, "flagged": answers.flagged, "truncated": answers.truncated}
    if only and only not in kinds:
        raise InputError(unknown("kind of answer", only, kinds))
    chosen = (kinds[only] if only else ~answers.pending).copy()
    if question:
        chosen &= items.named(question)
    if tag:
        chosen &= items.tagged(tag)
    if low is not None:
        chosen &= items.labelled & (answers.top_prob >= low)
    if high is not None and high < 1:
        chosen &= answers.top_prob < high
    if threshold is not None:
        chosen &= confidence >= threshold
    rows = _choosing(
        items, answers.choice, choice, _choosing(items, items.reference, reference, np.flatnonzero(chosen))
    )
    return rows[np.lexsort((-confidence[rows], ~answers.failed[rows], ~wrong[rows]))]


def _choosing(items: Items, option: Ints, key: str | None, rows: Ints) -> Ints:
    """The rows where a column of option indexes means this key."""
    if not key:
        return rows
    rows = rows[option[rows] >= 0]
    meant = [label for (_, each), label in items.labels.items() if each == key]
    return rows[np.isin(items.label_of(option, rows), meant)]
