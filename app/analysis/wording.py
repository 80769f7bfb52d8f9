"""The promise in plain words."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..decisions.formatting import percent
from .certificate import Protection, Step
from .certify import Terms

_MEASURE_WORDS = {"top_prob": "", "entropy_conf": " (entropy confidence)", "laya_conf": " (Laya's confidence)"}
_MOST_NAMED = 3


def exact_percent(share: float) -> str:
    return f"{share * 100:g}%"


def promise(coverage: float, terms: Terms) -> str:
    bound, level = exact_percent(terms.max_error), exact_percent(terms.level)
    errs = f"disagrees with {terms.labeller}" if terms.labeller else "is wrong"
    return f"handles {percent(coverage)} on its own and {errs} on at most {bound} of those, with {level} confidence"


def any_of(labels: Sequence[str]) -> str:
    named = [f"“{label}”" for label in labels[:_MOST_NAMED]]
    if len(labels) > _MOST_NAMED:
        named.append(f"{len(labels) - _MOST_NAMED} more")
    return " or ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def protection_promise(protection: Protection) -> str:
    share = exact_percent(protection.max_missed)
    return f"Of the rows that truly are {any_of(protection.labels)}, at most {share} are acted on as something else."


def thresholds_of(step: Step, labels: Mapping[str, str]) -> str:
    """As in: 0.97 (0.61 for “fraud”). `labels` holds the user's word for each key."""
    groups: dict[float | None, list[str]] = {}
    for key, threshold in step.by_label.items():
        groups.setdefault(threshold, []).append(labels.get(key, key))
    others = "; ".join(f"{_decimal(threshold)} for {any_of(named)}" for threshold, named in groups.items())
    return _decimal(step.threshold) + (f" ({others})" if others else "")


def model_at(name: str, step: Step, labels: Mapping[str, str], terms: Terms) -> str:
    return f"{name} at {thresholds_of(step, labels)}{_MEASURE_WORDS[terms.measure]}"


def _decimal(threshold: float | None) -> str:
    return "never" if threshold is None else np.format_float_positional(threshold, min_digits=2)
