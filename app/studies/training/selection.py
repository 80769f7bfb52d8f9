"""Choosing a learner by cross-validation inside the training rows, and training it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ...backends.training import FOLDS, Fold, Report, TrainedModel, Trainer, TrainingSet
from ...decisions.formatting import percent
from ...errors import InputError, ModelError
from ...settings import Settings
from ..jobs import Progress
from .plan import DEFAULT_TIER, Plan

ENOUGH_TO_COMPARE = 1000  # answers
_CLEARLY_BEHIND = 2.0  # standard errors, past which a learner gets no more folds
_FOLD_ENDS = (0, 0.8, 0.85, 0.9, 0.95, 1)  # on the progress bar: the first fold also reads the rows


@dataclass(frozen=True)
class Learnt:
    learner: str
    title: str
    model: TrainedModel
    reasons: list[str]  # why this learner, in sentences
    unavailable: bool  # whether a learner could not load, so that another time it might win


@dataclass
class _Trial:
    learner: str
    trainer: Trainer
    right: list[bool] = field(default_factory=list)  # by answer, in the same order for every learner

    def lead_over(self, other: "_Trial") -> float:
        """In standard errors, on the answers that both gave."""
        gains = [int(own) - theirs for own, theirs in zip(self.right, other.right, strict=False)]
        return sum(gains) / math.sqrt(max(1, sum(map(abs, gains))))


def learn(data: TrainingSet, plan: Plan, settings: Settings, progress: Progress) -> Learnt:
    trials: list[_Trial] = []
    failures: dict[str, InputError | ModelError] = {}
    steps = len(plan.learners) + 0.5 if len(plan.learners) > 1 else 0
    for step, learner in enumerate(plan.learners):
        try:
            trial = _Trial(learner, _trainer(learner, data, plan, settings))
            if steps:
                _try(trial, trials, data, _between(_shares(progress), step / steps, (step + 1) / steps))
            trials.append(trial)
        except (InputError, ModelError) as error:
            failures[learner] = error
    if not trials:
        raise _joined(list(failures.values()))
    best = trials[0]
    for trial in trials[1:]:
        best = trial if trial.lead_over(best) > 0 else best
    model = best.trainer.finish(_between(_shares(progress), 1 - 0.5 / steps if steps else 0, 1))
    reasons = [_comparison(best, other) for other in trials if other is not best]
    reasons += [f"The learner {learner} was not tried. {error}" for learner, error in failures.items()]
    unavailable = any(isinstance(error, ModelError) for error in failures.values())
    return Learnt(best.learner, best.trainer.title, model, reasons, unavailable)


def _trainer(learner: str, data: TrainingSet, plan: Plan, settings: Settings) -> Trainer:
    if learner == "embed":
        from ...backends.families.embed.trainer import EmbedTrainer

        return EmbedTrainer(data, settings, plan.encoder)
    from ...backends.families.arthur.trainer import ArthurTrainer

    return ArthurTrainer(data, plan.tier or DEFAULT_TIER)


def _try(trial: _Trial, earlier: list[_Trial], data: TrainingSet, report: Report) -> None:
    for fold in _folds(data):
        chosen = trial.trainer.answer(fold, _between(report, *_FOLD_ENDS[fold.number : fold.number + 2]))
        for task, tested, options in zip(data.tasks, fold.tested, chosen, strict=True):
            targets = task.targets[tested]
            trial.right += (options == targets.argmax(1))[targets.any(1)].tolist()
        if any(other.lead_over(trial) > _CLEARLY_BEHIND for other in earlier):
            return


def _folds(data: TrainingSet) -> Iterator[Fold]:
    answers = 0
    for fold in map(data.fold, range(FOLDS)):
        if answers < ENOUGH_TO_COMPARE:
            answers += sum(map(len, fold.tested))
            yield fold


def _comparison(best: _Trial, other: _Trial) -> str:
    count = max(1, min(len(best.right), len(other.right)))
    own, theirs = (percent(float(np.sum(trial.right[:count])) / count, 1) for trial in (best, other))
    return (
        f"Training kept {best.trainer.title}, which was right on {own} of {count:,} answers in cross-validation, where "
        f"{other.trainer.title} was right on {theirs}."
    )


def _joined(errors: list[InputError | ModelError]) -> Exception:
    return errors[0] if len(errors) == 1 else InputError(" ".join(map(str, reversed(errors))))


def _shares(progress: Progress) -> Report:
    return lambda step, share: progress(step, share, 1)


def _between(report: Callable[[str, float], None], start: float, end: float) -> Report:
    return lambda step, share: report(step, start + (end - start) * share)
