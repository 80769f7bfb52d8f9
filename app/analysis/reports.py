"""A run's figures: by model, question, tag and label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from pydantic import BaseModel

from ..decisions import RUN_LIMITS, QuestionType
from .arrays import Flags, Ints, mean, median
from .certificate import Actions
from .certify import Terms
from .intervals import clustered_difference, excludes_zero
from .items import OUT_OF_SCOPE, Answers, Items
from .metrics import Figures, ReliabilityBin, RiskPoint, judged, measure_answers, reliability, risk_curve
from .sample import Sample

MAX_SLICES = 300  # questions, and tags: the commonest are reported
_FEWEST_FOR_BASELINE = 5


class ModelFigures(Figures):
    ms: float | None
    reliability: list[ReliabilityBin]
    risk: list[RiskPoint]


class Slice(BaseModel):
    """The figures of one question or one tag."""

    name: str
    type: QuestionType | None = None
    n: int
    labelled: int
    baseline: float | None
    models: dict[str, Figures]


class Pair(BaseModel):
    """Model a's accuracy less b's, on the same items. With no winner, it is too close to call."""

    a: str
    b: str
    n: int
    difference: float | None
    interval: list[float] | None
    winner: str | None
    agreement: float | None


class Confusion(BaseModel):
    question: str
    options: list[str]
    labels: list[str]  # the user's word for each option
    models: dict[str, list[list[int]]]  # each the right option's place, the given one's, and how often


class LabelFigures(BaseModel):
    """Counts of the rows that truly have a label."""

    right: int
    acted: int  # at the model's certified thresholds
    missed: int  # acted on as something else


class LabelRow(BaseModel):
    key: str | None  # None for the rows that no option fits
    label: str
    rows: int
    models: dict[str, LabelFigures]


class LabelTable(BaseModel):
    question: str
    labels: list[LabelRow]


class Breakdown(BaseModel):
    """The figures that are not one model's own."""

    cases: int
    items: int
    labelled: int
    baseline: float | None
    questions: list[Slice]
    tags: list[Slice]
    pairs: list[Pair]
    agreement: float | None
    confusion: list[Confusion]
    by_label: list[LabelTable]


def model_figures(sample: Sample, key: str) -> ModelFigures:
    items, answers, everything = sample.items, sample.answers[key], np.arange(len(sample.items))
    scored, risked = (judged(answers, labelled, everything) for labelled in (items.in_scope, items.labelled))
    return ModelFigures(
        **vars(measure_answers(items, answers, everything, sample.terms)),
        ms=median(answers.ms[items.starts[:-1]]),
        reliability=reliability(answers.top_prob[scored], answers.correct[scored]),
        risk=risk_curve(answers.confidence(sample.terms.measure)[risked], answers.correct[risked]),
    )


def breakdown(sample: Sample, actions: Mapping[str, Actions]) -> Breakdown:
    """`actions` holds what each model does at its own certified thresholds."""
    items, answers = sample.items, sample.answers
    slicer = _Slicer(items, answers, sample.terms)
    questions = _commonest([[each.name] for each in items.asked], items.question)
    types = {each.name: each.type for each in items.asked}
    options = _Options(items)
    tabled = [name for name in questions if options.fit_a_table(name)]
    return Breakdown(
        cases=len(items.states),
        items=len(items),
        labelled=int(items.labelled.sum()),
        baseline=slicer.baseline(np.flatnonzero(items.in_scope)),
        questions=[slicer.measure(name, items.named(name), types[name]) for name in questions],
        tags=[slicer.measure(tag, items.tagged(tag)) for tag in _commonest(items.tag_sets, items.tag_set)],
        pairs=pairs(items, answers, sample.terms.level),
        agreement=_agreement(list(answers.values())),
        confusion=[options.confusion(name, answers) for name in tabled],
        by_label=[options.by_label(name, answers, actions) for name in tabled],
    )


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

    def measure(self, name: str, chosen: Flags, kind: QuestionType | None = None) -> Slice:
        rows = np.flatnonzero(chosen)
        return Slice(
            name=name,
            type=kind,
            n=len(rows),
            labelled=int(self._items.labelled[rows].sum()),
            baseline=self.baseline(rows[self._items.in_scope[rows]]),
            models={key: measure_answers(self._items, each, rows, self._terms) for key, each in self._answers.items()},
        )

    def baseline(self, rows: Ints) -> float | None:
        """The commonest of a handful of labels is hindsight, so such a question counts as guessed at random."""
        labels = self._items.label_of(self._items.reference, rows)
        _, question, sizes = np.unique(self._question_of_label[labels], return_inverse=True, return_counts=True)
        _, label, counts = np.unique(labels, return_inverse=True, return_counts=True)
        commonest = np.zeros(len(sizes), int)
        np.maximum.at(commonest, question, counts[label])
        chance = 1 / self._items.option_counts[rows]
        return mean(np.where(sizes[question] < _FEWEST_FOR_BASELINE, chance, (commonest / sizes)[question]))


def pairs(items: Items, answers: Mapping[str, Answers], level: float) -> list[Pair]:
    """A model that answered nothing is left out."""
    found = []
    for (first, a), (second, b) in combinations((pair for pair in answers.items() if pair[1].answered.any()), 2):
        rows = judged(a, items.in_scope, np.flatnonzero(~b.pending))
        interval = clustered_difference(a.correct[rows], b.correct[rows], items.cluster[rows], level)
        pair = Pair(
            a=first,
            b=second,
            n=len(rows),
            difference=mean(a.correct[rows].astype(float) - b.correct[rows]),
            interval=interval if len(rows) else None,
            winner=(first if interval[0] > 0 else second) if excludes_zero(interval) else None,
            agreement=_agreement([a, b]),
        )
        found.append(pair)
    return found


def _agreement(answers: list[Answers]) -> float | None:
    """Among the items that all answered, labelled or not. A model that answered nothing has no say."""
    if len(choices := np.array([each.choice for each in answers if each.answered.any()])) < 2:
        return None
    choices = choices[:, (choices >= 0).all(axis=0)]
    return mean(np.all(choices == choices[0], axis=0))


class _Options:
    """Each question name's options, in one order for all the cases that ask it."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._labels: dict[str, dict[str, str]] = {}
        for asked in items.asked:
            known = self._labels.setdefault(asked.name, {})
            for key, label in zip(asked.keys, asked.labels, strict=True):
                # Where cases word one option differently, only its key means the same in all of them.
                known[key] = label if known.get(key, label) == label else key
        places = {name: {key: place for place, key in enumerate(keys)} for name, keys in self._labels.items()}
        self._place = np.array([places[name][key] for name, key in items.labels], int)

    def fit_a_table(self, name: str) -> bool:
        return len(self._labels[name]) <= RUN_LIMITS.options and bool(
            self._items.labelled[self._items.named(name)].any()
        )

    def _places(self, option: Ints, rows: Ints) -> Ints:
        return self._place[self._items.label_of(option, rows)]

    def confusion(self, name: str, answers: Mapping[str, Answers]) -> Confusion:
        asked, labels = self._items.named(name) & self._items.in_scope, self._labels[name]

        def cells(each: Answers) -> list[list[int]]:
            rows = np.flatnonzero(asked & each.answered)
            right, given = (self._places(column, rows) for column in (self._items.reference, each.choice))
            codes, counts = np.unique(right * len(labels) + given, return_counts=True)
            return list(np.column_stack([*np.divmod(codes, len(labels)), counts]).tolist())

        models = {key: cells(each) for key, each in answers.items()}
        return Confusion(question=name, options=list(labels), labels=list(labels.values()), models=models)

    def by_label(self, name: str, answers: Mapping[str, Answers], actions: Mapping[str, Actions]) -> LabelTable:
        items, labels = self._items, self._labels[name]
        rows = np.flatnonzero(items.named(name) & items.labelled)
        places, inside = np.full(len(rows), len(labels)), items.reference[rows] != OUT_OF_SCOPE
        places[inside] = self._places(items.reference, rows[inside])
        counts = {
            key: [
                np.bincount(places[flags[rows]], minlength=len(labels) + 1) for flags in (each.correct, *actions[key])
            ]
            for key, each in answers.items()
        }
        words = [*labels.items(), *([] if inside.all() else [(None, ", ".join(items.out_of_scope))])]
        sizes = np.bincount(places, minlength=len(words))

        def figures(place: int) -> dict[str, LabelFigures]:
            return {k: LabelFigures(right=r[place], acted=a[place], missed=m[place]) for k, (r, a, m) in counts.items()}

        found = [
            LabelRow(key=key, label=word, rows=sizes[at], models=figures(at)) for at, (key, word) in enumerate(words)
        ]
        return LabelTable(question=name, labels=found)
