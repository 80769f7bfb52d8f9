"""Labels that matter: which are protected, in which rows, and the confidence under which they get missed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError, quoted, unknown
from .arrays import Flags, Floats, Ints
from .certificate import Protection
from .certify import Terms, short_decimal
from .error_tests import ErrorTest
from .items import OUT_OF_SCOPE, Items, QuestionInfo

SKEWED = 0.8  # where one label has this share of the rows, the others are protected by default
_DECLINED = "none"
OUTCOME_WORDS = {"true": ("true", "yes", "1"), "false": ("false", "no", "0")}


@dataclass(frozen=True, eq=False)
class Protected:
    """A protection, with the rows of a part that it is about."""

    protection: Protection
    among: Flags  # by row of the part
    test: ErrorTest  # of those rows

    @classmethod
    def of(cls, protection: Protection, items: Items, rows: Ints) -> "Protected":
        among = rows_of(protection, items, rows)
        return cls(protection, among, ErrorTest(items, rows[among]))

    def p_value(self, wrong: Flags) -> float:
        """Against "too many are missed". `wrong` is by row of the part."""
        missed = wrong[self.among]
        return self.test.p_value(np.ones_like(missed), missed, self.protection.max_missed)

    def could_hide(self, key: str) -> bool:
        """Whether answering this key can be a miss."""
        return self.protection.out_of_scope or self.protection.keys != [key]

    def floor(self, confidence: Floats, wrong: Flags, risk: float) -> float:
        """The lowest threshold at which few enough are missed; infinity if even none missed would not show that.

        Misses only grow as the threshold falls, so testing from strict to lenient spends the risk once.
        """
        missed = np.where(wrong, confidence, np.nan)[self.among]
        levels = np.append(np.inf, np.unique(missed[~np.isnan(missed)])[::-1])
        missed_from = np.searchsorted(-levels, -missed)  # NaN goes past the last
        p = self.test.p_values(np.zeros(len(missed), int), missed_from, len(levels), self.protection.max_missed)
        if not len(failing := levels[p > risk]):
            return 0.0
        higher = confidence[confidence > failing[0]]
        return short_decimal(float(failing[0]), float(higher.min())) if len(higher) else math.inf


class _Request(NamedTuple):
    name: str
    bound: float | None


def _requests(terms: Terms) -> list[_Request]:
    return [_request(text) for text in terms.protect if text.strip().casefold() != _DECLINED]


def _request(text: str) -> _Request:
    name, _, number = text.rpartition("=")
    try:
        bound = float(number.strip().removesuffix("%")) / (100 if number.strip().endswith("%") else 1)
    except ValueError:
        name = ""
    if not name:  # a label may hold "=" itself
        return _Request(text.strip(), None)
    if not 1e-6 <= bound < 1:
        raise InputError(f"The bound in {quoted(text)} must be between 0 and 1, as in 0.01 for 1%.", ("protect",))
    return _Request(name.strip(), bound)


def _folded(text: str) -> str:
    return " ".join(text.casefold().replace("_", " ").split())


def _keys_named(name: str, question: QuestionInfo) -> Iterator[str]:
    """A label goes by its own word, or as QUESTION:LABEL. A yes-or-no question's name stands for its yes."""
    wanted = {_folded(name), _folded(name).removeprefix(f"{_folded(question.name)}:").strip()}
    for key, label in zip(question.keys, question.labels, strict=True):
        words = [label]
        if question.type == "noul":
            words += [*OUTCOME_WORDS[key], *([question.name] if key == "true" else [])]
        if wanted & set(map(_folded, words)):
            yield key


def check_protections(items: Items, terms: Terms) -> None:
    """Refuse a label that the data does not have, since protecting it would protect nothing."""
    for name, _ in _requests(terms):
        if not (_names_out_of_scope(name, items) or any(list(_keys_named(name, each)) for each in items.asked)):
            known = dict.fromkeys([*(label for each in items.asked for label in each.labels), *items.out_of_scope])
            raise InputError(unknown("label to protect", name, known), ("protect",))


def _names_out_of_scope(name: str, items: Items) -> bool:
    return _folded(name) in map(_folded, items.out_of_scope)


def protected_rows(items: Items, rows: Ints, terms: Terms, skewed: float = SKEWED) -> list[Protected]:
    """The protections of a part: those asked for, and where one label dominates, one for all the others."""
    questions = [items.asked[index] for index in np.unique(items.question[rows])]
    labels = items.words(rows)
    outside = items.reference[rows] == OUT_OF_SCOPE

    def protect(keys: Sequence[str], out_of_scope: bool, bound: float | None, default: bool = False) -> Protected:
        protection = Protection(
            labels=[*map(labels.__getitem__, keys), *(items.out_of_scope if out_of_scope else ())],
            keys=list(keys),
            out_of_scope=out_of_scope,
            max_missed=bound or terms.max_error,
            default=default,
        )
        return Protected.of(protection, items, rows)

    found = []
    for name, bound in dict(_requests(terms)).items():
        keys = sorted({key for question in questions for key in _keys_named(name, question)})
        if keys or _names_out_of_scope(name, items):
            found.append(protect(keys, not keys, bound))
    commonest, share = commonest_label(items, rows)
    if share >= skewed and _DECLINED not in (text.strip().casefold() for text in terms.protect):
        taken = {commonest, *(key for each in found for key in each.protection.keys)}
        outside_too = bool(outside.any()) and not any(each.protection.out_of_scope for each in found)
        rest = protect([key for key in labels if key not in taken], outside_too, None, default=True)
        if rest.among.any() or (rest.protection.keys and taken == {commonest}):
            found.append(rest)
    return found


def rows_of(protection: Protection, items: Items, rows: Ints) -> Flags:
    """Which of the rows truly have a protected label."""
    outside = (items.reference[rows] == OUT_OF_SCOPE) & protection.out_of_scope
    return np.asarray(outside | (items.lookup(items.reference, rows, dict.fromkeys(protection.keys, 1), 0) > 0))


def commonest_label(items: Items, rows: Ints) -> tuple[str, float]:
    """The key that most of the rows have, and their share."""
    counts: dict[str, int] = {}
    by_label = np.bincount(items.label_of(items.reference, rows[items.in_scope[rows]]), minlength=len(items.labels))
    for (_, key), count in zip(items.labels, by_label.tolist(), strict=True):
        counts[key] = counts.get(key, 0) + count
    key = max(sorted(counts), key=counts.__getitem__)
    return key, counts[key] / len(rows)
