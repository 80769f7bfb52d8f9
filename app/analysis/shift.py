"""Whether a policy's traffic has clearly moved from its sample, judged with no labels."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, NonNegativeInt
from scipy.special import chdtrc

from ..decisions.formatting import percent
from .certificate import Certificate, follow_steps
from .sample import Sample

OTHER = "(other)"  # stands for pooled and uncertified questions, of which there may be any number
FEWEST = 100  # recent answers
_RISK = 0.001
_LEAST_CHANGE = 0.1  # in a share, so that a small change in heavy traffic is no warning
_LEAST_MOVED = 0.2  # of the answers, from some labels to others


class Mix(BaseModel):
    """Counts of the answers to one question."""

    answers: NonNegativeInt = 0
    deferred: NonNegativeInt = 0
    unfamiliar: NonNegativeInt | None = None  # None where it is not known
    labels: dict[str, NonNegativeInt] = {}  # of those acted on


def sample_mixes(sample: Sample, certificate: Certificate) -> dict[str, Mix]:
    """By question, on labelled and unlabelled rows alike."""
    items, mixes = sample.items, {}
    for rule, rows in certificate.rows_by_rule(items):
        waiting, labels = np.ones(len(rows), bool), Counter[str]()
        for step in rule.steps:
            acted = follow_steps([step], items, sample.answers, certificate.measure, rows).acted
            acted &= waiting & sample.fits[rows]
            waiting &= ~acted
            if rule.scope == "question":
                question, choices = rule.questions[0].parsed, sample.answers[step.model].choice[rows[acted]]
                labels.update(question.label(question.keys[choice]) for choice in choices.tolist())
        last = sample.answers[rule.steps[-1].model]
        unfamiliar = int((waiting & last.flagged[rows] & ~last.truncated[rows]).sum())
        mix = Mix(answers=len(rows), deferred=int(waiting.sum()), unfamiliar=unfamiliar, labels=labels)
        mixes[rule.questions[0].name if rule.scope == "question" else OTHER] = mix
    return mixes


def shifts(usual: Mix, recent: Mix) -> Iterator[str]:
    """A sentence for each change that is both large and unlikely to be chance."""
    if recent.answers < FEWEST or not usual.answers:
        return
    shares = ("deferred", usual.deferred, recent.deferred), ("unfamiliar", usual.unfamiliar, recent.unfamiliar)
    for what, then, now in shares:
        if then is None or now is None:
            continue
        before, after = then / usual.answers, now / recent.answers
        counts = [[then, usual.answers - then], [now, recent.answers - now]]
        if abs(after - before) >= _LEAST_CHANGE and _p_value(counts) < _RISK:
            latest = f"{percent(after)} of the last {recent.answers:,} answers were {what}"
            yield f"{latest}, against {percent(before)} of the certified sample."
    labels = list(usual.labels | recent.labels)
    table = np.array([[mix.labels.get(label, 0) for label in labels] for mix in (usual, recent)], float)
    if table.sum(1).min() >= FEWEST / 2 and _p_value(table) < _RISK:
        before_by_label, after_by_label = table / table.sum(1, keepdims=True)
        change = after_by_label - before_by_label
        if np.abs(change).sum() / 2 >= _LEAST_MOVED:
            most = int(np.abs(change).argmax())
            moved = f"{percent(after_by_label[most])} of those acted on, against {percent(before_by_label[most])}"
            yield f"The mix of answers has moved: “{labels[most]}” is {moved} in the certified sample."


def _p_value(counts: object) -> float:
    """Pearson's test that two rows of counts come from one distribution."""
    table = np.array(counts, float)
    table = table[:, table.sum(0) > 0]
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    return float(chdtrc(table.shape[1] - 1, ((table - expected) ** 2 / expected).sum())) if table.shape[1] > 1 else 1
