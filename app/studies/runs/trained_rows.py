"""Rows that a model was trained on. They prove nothing about new texts, but the common ones come again in traffic."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

from ...datasets import Dataset
from ...datasets.row_marks import file_marks, marked_cases
from ...decisions import Case, Result, state_hash
from ...errors import InputError
from ..batches import ask_all
from ..jobs import silent
from ..model_set import ModelSet, RunModel

_COMMON = 0.001  # of the rows. Rarer texts are like those that were held back, on which a model does worse


def trained_rows(models: Iterable[RunModel], data: Dataset) -> set[int]:
    """The indexes of the cases that any of the models has learnt, or may have."""
    rows: set[int] = set()
    for model in models:
        found = marked_cases(model.trained_on, data) if model.trained_on else set()
        if not found and not model.trained_on.isdisjoint(file_marks(data.name, data.rows)):
            raise InputError(
                f"{model.key} was trained by DecisionLab 0.1.0, on a file with the name or the length of {data.name}, "
                "and cannot tell its training rows in this form. Use the file that it learnt from, or train it again."
            )
        rows |= found
    return rows


def unseen(cases: Sequence[Case], trained: Set[int]) -> list[Case]:
    return [case for row, case in enumerate(cases) if row not in trained]


def disputed(model_set: ModelSet, cases: Sequence[Case], trained: Set[int]) -> list[int]:
    """The hashes of common texts that a run leaves out, and on which a model may be wrong. A policy defers them.

    A remote model is not asked, so beside one they all count.
    """
    if not (common := _common_texts(cases, trained)):
        return []
    if any(model.remote for model in model_set.models.values()):
        return sorted(common)
    results = ask_all(model_set, [copies[0].decision for copies in common.values()], silent).values()
    by_text = zip(common.items(), zip(*results, strict=True), strict=True)
    return sorted(text for (text, copies), answers in by_text if not all(_agrees(one, copies) for one in answers))


def _common_texts(cases: Sequence[Case], trained: Set[int]) -> dict[int, list[Case]]:
    copies: dict[int, list[Case]] = defaultdict(list)
    for row in sorted(trained):
        copies[state_hash(cases[row].decision.state)].append(cases[row])
    return {text: rows for text, rows in copies.items() if len(rows) >= max(2, _COMMON * len(cases))}


def _agrees(result: Result, copies: Sequence[Case]) -> bool:
    choices = {name: answer["choice"] for name, answer in result.get("answers", {}).items()}
    return all(not case.out_of_scope and case.references.items() <= choices.items() for case in copies)
