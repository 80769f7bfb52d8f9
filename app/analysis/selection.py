"""The way back from any figure of a report to the items behind it."""

import numpy as np

from ..errors import InputError, unknown
from .arrays import Flags, Ints
from .certify import Terms
from .items import Answers, Items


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
    among: Flags | None = None,
) -> Ints:
    """The items behind a figure, confident mistakes first. `low` and `high` bound a reliability bin."""
    confidence, wrong = answers.confidence(terms.measure), answers.answered & items.labelled & ~answers.correct
    kinds = {"wrong": wrong, "failed": answers.failed, "flagged": answers.flagged, "truncated": answers.truncated}
    if only and only not in kinds:
        raise InputError(unknown("kind of answer", only, kinds))
    chosen = (kinds[only] if only else ~answers.pending).copy()
    if among is not None:
        chosen &= among
    if question:
        chosen &= items.named(question)
    if tag:
        chosen &= items.tagged(tag)
    if low is not None:
        chosen &= items.in_scope & (answers.top_prob >= low)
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
