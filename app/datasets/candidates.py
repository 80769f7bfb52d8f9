"""Columns compete for a part by score. The best is taken if it leads clearly, and otherwise the user is asked."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..errors import InputError, quoted
from .columns import Column, Columns
from .labels import cell_labels
from .names import MAX_NAME_CHARS, listed

# Scores. What the name says counts most, once the cells allow the part at all.
CERTAIN, FAMILIAR, HINTED, FLAGGED, POSSIBLE, DOUBTFUL = 10, 7, 6, 5.5, 3, 1
_CLEAR_LEAD = 2
NEARLY_EMPTY = 0.05
_MAX_CANDIDATES = 8

Part = Literal["text_column", "label_column"]


@dataclass(frozen=True)
class Candidate:
    columns: list[str]
    values: list[str]  # a few of its cells


class Unclear(InputError):
    """The file does not show which columns to use. `place` is the option that would settle it."""

    def __init__(self, message: str, part: Part, candidates: list[Candidate]) -> None:
        super().__init__(message, (part,))
        self.part, self.candidates = part, candidates


class Scored(NamedTuple):
    score: float
    columns: list[Column]


def clear_best(scored: list[Scored], least: float) -> list[Column]:
    """Nothing, unless the best has that score and no rival."""
    best, second = [*sorted(scored, key=lambda each: -each.score), Scored(-9, []), Scored(-9, [])][:2]
    return best.columns if best.score >= least and best.score - second.score >= _CLEAR_LEAD else []


def ask(columns: Columns, part: Part, scored: list[Scored]) -> Unclear:
    ranked = sorted(scored, key=lambda each: -each.score)[:_MAX_CANDIDATES]
    candidates = [Candidate([column.name for column in each.columns], _examples(each.columns[0])) for each in ranked]
    lines = "".join(
        f"\n  {listed(each.columns)[:MAX_NAME_CHARS]}: {', '.join(quoted(text, 40) for text in each.values)}"
        for each in candidates
    )
    first = ",".join(candidates[0].columns)[:MAX_NAME_CHARS]
    argument = f'"{first}"' if " " in first and re.fullmatch(r"[\w,.?() -]+", first) else shlex.quote(first)
    what, more = ("the text", "") if part == "text_column" else ("the right answers", ", or none")
    fix = f"Choose one, or several{more} (--{part.replace('_', '-')} {argument})."
    return Unclear(f"Which column of {columns.table.name} holds {what}?{lines}\n{fix}", part, candidates)


def _examples(column: Column) -> list[str]:
    rows = Counter(", ".join(row) for row in cell_labels(column, column.sample) if row)
    return [text[:80] for text, _ in rows.most_common(2 if column.holds_prose else 4)]
