"""Which models a run compares, and what they are asked: the steps before `compare.begin`, for every interface."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ...analysis import Terms
from ...datasets import Dataset, ImportOptions
from ...decisions import Question
from ...errors import InputError
from ...lab import Lab, Models
from ..jobs import Progress
from ..training.own_questions import with_own_questions

BASELINE = "embed"  # what a newly trained model is compared with, when no other is named
_TRAINABLE = ("Arthur", "Embed")


class Entrants(NamedTuple):
    models: Models
    data: Dataset


def read_for_run(
    lab: Lab, models: Models, read: Callable[[ImportOptions], Dataset], reading: ImportOptions, train: bool = False
) -> Dataset:
    """The file, asked the questions that the run's trained models learnt, unless the user gave others."""
    if reading.questions or train:
        return read(reading)
    try:
        data = read(reading)
    except InputError as refusal:
        # A file with no labels, or with a single one, makes no question of its own.
        own = _own_questions(lab, models) if models else {}
        questions = {name: one for some in reversed(own.values()) for name, one in some.items()}
        if not questions:
            raise
        try:
            return read(replace(reading, questions=questions, unknown_out_of_scope=True))
        except InputError:
            raise refusal from None
    return with_own_questions(data, _own_questions(lab, models), named=bool(models))


def with_trained_model(lab: Lab, models: Models, data: Dataset, terms: Terms, progress: Progress) -> Entrants:
    """Trains on the rows that the run will leave out, or finds the model that was trained on them before."""
    from ..training.plan import Plan  # the families would slow every other run's start
    from ..training.study import train_for_run

    named = lab.select(models) if models else []
    key, notes = train_for_run(lab, data, Plan(seed=terms.seed, max_error=terms.max_error), progress)
    others = named or lab.load([BASELINE])
    return Entrants(list(dict.fromkeys([key, *others])), replace(data, notes=[*data.notes, *notes]))


def _own_questions(lab: Lab, models: Models) -> dict[str, dict[str, Question]]:
    keys = [key for key in lab.select(models or lab.settings.load_order) if lab.describe(key).family in _TRAINABLE]
    return {key: dict(lab.questions(key)) for key in (lab.load(keys) if keys else [])}
