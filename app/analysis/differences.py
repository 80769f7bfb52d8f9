"""Two runs on the rows that they have in common: which answers were fixed, and which were broken."""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Ints
from .items import Answers, Items


class Matched(NamedTuple):
    """By common answer. Both runs are judged by the second run's labels, which are the later ones."""

    a: Ints  # its item in the first run
    b: Ints
    right_a: Flags
    right_b: Flags
    relabelled: Flags


def match_answers(items_a: Items, a: Answers, items_b: Items, b: Answers) -> Matched:
    """Answers are the same if their text and their question's name are. Two runs of one question need no names."""
    one_question = len({each.name for each in items_a.asked}) == len({each.name for each in items_b.asked}) == 1
    first = _by_identity(items_a, a.answered, one_question)
    second = _by_identity(items_b, b.answered & items_b.in_scope, one_question)
    common = sorted((item, first[identity]) for identity, item in second.items() if identity in first)
    rows_b, rows_a = np.array(common, int).reshape(-1, 2).T
    truth, given = _words(items_b, items_b.reference, rows_b), _words(items_a, a.choice, rows_a)
    earlier = _words(items_a, items_a.reference, rows_a)
    return Matched(rows_a, rows_b, given == truth, b.correct[rows_b], items_a.labelled[rows_a] & (earlier != truth))


def _by_identity(items: Items, usable: Flags, one_question: bool) -> dict[tuple[int, str, int], int]:
    """Items by their text, their question, and which copy they are."""
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(items.reference[rows], kind="stable")]
    copies: dict[tuple[int, str], int] = {}
    found = {}
    for row, state, question in zip(
        *(c.tolist() for c in (rows, items.states[items.case[rows]], items.question[rows])), strict=True
    ):
        pair = state, "" if one_question else items.asked[question].name
        copies[pair] = copies.get(pair, 0) + 1
        found[*pair, copies[pair]] = row
    return found


def _words(items: Items, option: Ints, rows: Ints) -> np.ndarray[tuple[int, ...], np.dtype[np.object_]]:
    pairs = zip(items.question[rows].tolist(), option[rows].tolist(), strict=True)
    return np.array([items.asked[question].labels[at].casefold() if at >= 0 else "" for question, at in pairs], object)
