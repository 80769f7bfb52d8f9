"""What a person should know about the sample itself: repeated texts, conflicting labels, and change over time."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from pydantic import BaseModel
from scipy.special import ndtr

from ..decisions.formatting import percent
from .arrays import Flags, Ints
from .items import OUT_OF_SCOPE
from .sample import Part, Sample
from .search import certify_model

TextOf = Callable[[int], str]
"""A case's text, by its number."""

MOST_NAMED = 10
_WORTH_SAYING = 0.02  # of the coverage
_NEWEST = 0.2  # of the dated rows
_FEWEST_NEWEST = 20
_CLEARLY = 0.005


class RepeatedText(BaseModel):
    text: str
    question: str
    rows: int
    labels: dict[str, int]  # how many of its rows have each


def conflicts(sample: Sample, part: Part) -> Flags:
    """By distinct answer: whether its rows have different labels."""
    test = part.test
    pairs = np.unique(test.distinct * 2**16 + sample.items.reference[part.rows] - OUT_OF_SCOPE)
    return np.bincount(pairs // 2**16, minlength=len(test.copies)) > 1


def deciding(sample: Sample, part: Part, coverage: float) -> Flags:
    """By distinct answer: the repeated mistakes without which some model would handle clearly more."""
    test = part.test
    for key in sample.contenders if test.texts < test.cases and not sample.proof else ():
        wrong = ~sample.answers[key].correct[part.rows] & ~np.isnan(sample.confidence(key, part.rows))
        mistakes = np.bincount(test.distinct, wrong) * (test.copies > 1)
        if not mistakes.any():
            continue
        # The worst few first, so that one heavy text is not lost among many pairs.
        for least in dict.fromkeys((mistakes.max() / 2, 0.5)):
            suspects = mistakes >= least
            if _coverage(sample, part, key, ~suspects[test.distinct]) > coverage + _WORTH_SAYING:
                return np.asarray(suspects)
    return np.zeros(len(test.copies), bool)


def _coverage(sample: Sample, part: Part, key: str, kept: Flags) -> float:
    if not kept.any():
        return 0
    step = certify_model(sample, rest := sample.narrowed(part, kept), key)
    return float(sample.follow([step], rest.rows)[0].sum() / len(kept)) if step else 0


def named_texts(sample: Sample, part: Part, chosen: Flags, text_of: TextOf) -> list[RepeatedText]:
    """The most repeated of the chosen distinct answers."""
    largest = sorted(np.flatnonzero(chosen), key=lambda index: -part.test.copies[index])[:MOST_NAMED]
    return [_repeated(sample, part.rows[part.test.distinct == index], text_of) for index in largest]


def _repeated(sample: Sample, rows: Ints, text_of: TextOf) -> RepeatedText:
    items = sample.items
    asked = items.asked[items.question[rows[0]]]
    outside = ", ".join(items.out_of_scope)
    labels = Counter(asked.labels[at] if at >= 0 else outside for at in items.reference[rows].tolist())
    text = text_of(int(items.case[rows[0]]))
    return RepeatedText(text=text, question=asked.name, rows=len(rows), labels=dict(sorted(labels.items())))


def newest_are_worse(sample: Sample, part: Part, key: str, acted: Flags) -> str | None:
    """A sentence, if the model errs clearly more on the newest fifth of the rows: of those acted on, or else of all."""
    times, answers = sample.items.time[sample.items.case[part.rows]], sample.answers[key]
    dated = ~np.isnan(times) & answers.answered[part.rows]
    if not dated.any():
        return None
    since = float(np.quantile(times[dated], 1 - _NEWEST, method="higher"))
    wrong, weight = ~answers.correct[part.rows], part.test.weight / part.test.most_per_text
    for what, rows in ("the answers that it acts on", dated & acted), ("its answers", dated):
        new, old = rows & (times >= since), rows & (times < since)
        sizes = weight[new].sum(), weight[old].sum()
        if min(sizes) < _FEWEST_NEWEST:
            continue
        rates = [float(np.average(wrong[side], weights=weight[side])) for side in (new, old)]
        # The arcsine transform holds for rates near zero.
        gap = 2 * (np.arcsin(np.sqrt(rates[0])) - np.arcsin(np.sqrt(rates[1])))
        if ndtr(-gap / np.sqrt(1 / sizes[0] + 1 / sizes[1])) <= _CLEARLY and wrong[new].sum() > 2:
            day = np.datetime64(int(since // 86_400), "D")  # a zone can carry a date past the years of `datetime`
            worse = f"since {day}, {sample.name(key)} is wrong on {percent(rates[0])} of {what}"
            advice = "Traffic to come may be like them, so certify on recent rows."
            return f"The newest rows are clearly worse: {worse}, against {percent(rates[1])} before. {advice}"
    return None
