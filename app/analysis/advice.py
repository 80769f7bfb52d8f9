"""What to do about a part for which nothing qualifies, or whose protected labels hold a model back."""

import math
from typing import NamedTuple

import numpy as np

from ..decisions.formatting import percent
from .arrays import Floats, Ints
from .certify import Ranking, fewest_answers, p_value
from .protections import Protected
from .sample import Part, Sample
from .wording import any_of, exact_percent

_WORTHWHILE_COVERAGE = 0.1
_GROWTHS = np.geomspace(1.2, 100, 100)  # of the sample: past the last, more labels are no advice
_REMEDY = "Describe the options better, train a model on these labels, or allow more errors."


class Advice(NamedTuple):
    sentence: str
    more_labels: int | None = None
    of_labels: tuple[str, ...] = ()  # the protected labels that those rows must have


def too_few_protected(sample: Sample, part: Part) -> Advice | None:
    for each in part.protected:
        bound, have = each.protection.max_missed, each.test.texts
        if have < (fewest := fewest_answers(bound, sample.risk(part))):
            labels = any_of(each.protection.labels)
            why = " is protected because one label has most of the rows, and that" if each.protection.default else ""
            need = f"{labels}{why} takes at least {fewest} distinct rows of it"
            sentence = f"{need}, to show that at most {exact_percent(bound)} are missed. There are {have:,}"
            return Advice(f"{sentence}: add at least {fewest - have:,} more.", fewest - have, _labels(each))
    return None


def advise(sample: Sample, part: Part) -> Advice:
    """For a part on which no model qualifies."""
    n, texts, risk, max_error = len(part.test.copies), part.test.texts, sample.risk(part), sample.terms.max_error
    rankings = {
        key: Ranking(*part.test.by_distinct(sample.confidence(key, part.rows), ~sample.answers[key].correct[part.rows]))
        for key in sample.contenders
    }
    if not (usable := {key: ranking for key, ranking in rankings.items() if len(ranking) >= _WORTHWHILE_COVERAGE * n}):
        return Advice(
            "Nearly every answer failed, or was flagged as cut short, untrained or unfamiliar. Mend that first."
        )
    if short := too_few_protected(sample, part):
        return short
    growths = {key: _growth(*_cuts(ranking, n), part, max_error, risk) for key, ranking in usable.items()}
    key = min(growths, key=growths.__getitem__)
    if growths[key] == _GROWTHS[0] and (missing := _misses_protected(sample, part, key)):
        return missing
    cases = "labelled cases" if texts == part.test.cases else "distinct labelled cases"
    if math.isfinite(growths[key]):
        more = _two_figures(texts * (growths[key] - 1))
        return Advice(
            f"{sample.name(key)} may be good enough: about {more:,} more {cases} would probably settle it.", more
        )
    if texts < (fewest := fewest_answers(max_error, risk)):
        more = _two_figures(fewest - texts)
        return Advice(f"Even a faultless model needs {fewest} {cases} to show it: add at least {more:,} more.", more)
    errors = {key: _confident_error(ranking, n) for key, ranking in usable.items()}
    key = min(errors, key=errors.__getitem__)
    closest = f"{sample.name(key)} comes closest, and is wrong on {percent(errors[key])} of its most confident answers"
    return Advice(f"More labels are unlikely to help: {closest}. {_REMEDY}")


def _misses_protected(sample: Sample, part: Part, key: str) -> Advice | None:
    """For a model whose overall error is low enough: the protected label that it misses most."""
    if not part.protected:
        return None
    confidence = sample.confidence(key, part.rows)
    # It should at least act on its more confident half.
    wrong = ~sample.answers[key].correct[part.rows] & (confidence >= np.nanmedian(confidence))
    worst = max(part.protected, key=lambda each: each.p_value(wrong))
    missed, have = float(worst.test.weight[wrong[worst.among]].sum()), len(worst.test.copies)
    if worst.p_value(wrong) <= sample.risk(part):
        return None
    labels = any_of(worst.protection.labels)
    growth = _growth(np.array([have]), np.array([missed]), part, worst.protection.max_missed, sample.risk(part))
    if math.isfinite(growth):
        more = _two_figures(have * (growth - 1))
        return Advice(f"About {more:,} more rows of {labels} would probably settle it.", more, _labels(worst))
    misses = f"{sample.name(key)} misses {percent(missed / have)} of the rows that are {labels}"
    return Advice(f"{misses}, even on its more confident half. Train a model on more of them.", None, _labels(worst))


def _labels(protected: Protected) -> tuple[str, ...]:
    return tuple(protected.protection.labels)


def _cuts(ranking: Ranking, n: int) -> tuple[Ints, Ints]:
    counts = np.linspace(math.ceil(_WORTHWHILE_COVERAGE * n), len(ranking), 10).astype(int)
    return ranking.at(ranking.confidence[counts - 1])


def _growth(counted: Ints, errors: Ints | Floats, part: Part, bound: float, risk: float) -> float:
    """How many times larger the sample must be for some cut to pass, if its error stayed. Few answers flatter it."""
    grown = _GROWTHS[:, None] * counted / part.test.most_per_text
    enough = (p_value(grown * (errors + 0.5) / (counted + 1), grown, bound) <= risk / 2).any(axis=1)
    return float(_GROWTHS[enough][0]) if enough.any() else math.inf


def _confident_error(ranking: Ranking, n: int) -> float:
    acted, errors = _cuts(ranking, n)
    best = np.argmin((errors + 1) / (acted + 2))
    return float(errors[best] / acted[best])


def _two_figures(count: float) -> int:
    unit: int = 10 ** max(1, int(math.log10(max(count, 1))) - 1)
    return math.ceil(count / unit) * unit
