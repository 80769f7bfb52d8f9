"""The contract between training and a trainable family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..decisions import Json, Question
from .families.trained import Floats, Ints

FOLDS = 5
CONFIG, WEIGHTS = "config.json", "model.safetensors"

Report = Callable[[str, float], None]
"""Takes what is happening, and the share of the current call that is done."""


@dataclass(frozen=True)
class Task:
    """One question and its examples. With none, the set's states are unlabelled texts for it."""

    question: Question
    rows: Ints  # each example's index among the set's states
    targets: Floats  # (examples, options), a probability each; all 0 for a row that is out of scope


@dataclass(frozen=True)
class TrainingSet:
    states: list[Json]  # each once
    folds: Ints  # by state
    tasks: list[Task]
    questions: Mapping[str, Question]  # by name, for the model to bring to a run
    trained_on: frozenset[int]  # `row_marks` of the rows that the model must not be judged on
    seed: int = 0

    def fold(self, number: int) -> "Fold":
        return Fold(number, [np.flatnonzero(self.folds[task.rows] == number) for task in self.tasks])


class Fold(NamedTuple):
    number: int
    tested: list[Ints]  # by task, the examples that are answered without having been learnt


@dataclass(frozen=True)
class TrainedModel:
    config: dict[str, Json]
    weights: bytes  # safetensors
    parameters: int
    out_of_fold: list[Floats]  # by task, calibrated probabilities like its targets; NaN for examples never tested
    notes: tuple[str, ...] = ()  # for the user
    too_rare: int = 0  # examples left out, because their question has too few
    cut_short: int = 0  # states that it could not read in full


class Trainer(ABC):
    """One family at work on one `TrainingSet`."""

    title: str  # for users, such as "Arthur base"

    @abstractmethod
    def answer(self, fold: Fold, report: Report) -> list[Ints]:
        """By task, the option that it chooses for each tested example, having learnt from the other folds alone."""

    @abstractmethod
    def finish(self, report: Report) -> TrainedModel:
        """Learn from every example."""


def assign_folds(groups: ArrayLike, labels: ArrayLike) -> Ints:
    """A fold for each row. A group stays together, and each label is spread evenly."""
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    folds = np.empty(len(first), np.intp)
    folds[np.lexsort((first, np.asarray(labels)[first]))] = np.arange(len(first)) % FOLDS
    return folds[group_of_row]
