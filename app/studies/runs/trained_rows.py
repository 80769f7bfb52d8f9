"""Rows that a model was trained on. They prove nothing about new texts, but the common ones come again in traffic."""

from collections import defaultdict
from collections.abc import Sequence

from ...decisions import Case, Result, state_hash, state_hashes
from ..batches import ask_all
from ..jobs import silent
from ..model_set import ModelSet

_COMMON = 0.001  # of the rows. Rarer texts are like those that were held back, on which a model does worse


def unseen(model_set: ModelSet, cases: list[Case]) -> list[Case]:
    seen = _trained_on(model_set)
    return [case for case in cases if seen.isdisjoint(state_hashes(case.decision.state))] if seen else cases


def disputed(model_set: ModelSet, cases: list[Case]) -> list[int]:
    """The hashes of common texts that a run leaves out, and on which a model may be wrong. A policy defers them.

    A remote model is not asked, so beside one they all count.
    """
    if not (common := _common_texts(_trained_on(model_set), cases)):
        return []
    if any(model.remote for model in model_set.models.values()):
        return sorted(common)
    results = ask_all(model_set, [copies[0].decision for copies in common.values()], silent).values()
    by_text = zip(common.items(), zip(*results, strict=True), strict=True)
    return sorted(text for (text, copies), answers in by_text if not all(_agrees(one, copies) for one in answers))


def _trained_on(model_set: ModelSet) -> frozenset[int]:
    return frozenset[int]().union(*(model.trained_on for model in model_set.models.values()))


def _common_texts(seen: frozenset[int], cases: list[Case]) -> dict[int, list[Case]]:
    copies: dict[int, list[Case]] = defaultdict(list)
    for case in cases if seen else ():
        if not seen.isdisjoint(state_hashes(case.decision.state)):
            copies[state_hash(case.decision.state)].append(case)
    return {text: rows for text, rows in copies.items() if len(rows) >= max(2, _COMMON * len(cases))}


def _agrees(result: Result, copies: Sequence[Case]) -> bool:
    choices = {name: answer["choice"] for name, answer in result.get("answers", {}).items()}
    return all(not case.out_of_scope and case.references.items() <= choices.items() for case in copies)
