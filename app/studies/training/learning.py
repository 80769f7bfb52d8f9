"""From a lesson to a calibrated checkpoint.

Temperatures come from rehearsals: networks trained without one fifth of the lesson, and then asked that fifth. The
network that is kept learns from all of it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ...backends.families.arthur.checkpoint import Checkpoint, Config, calibration_group
from ...backends.families.arthur.features import bag, option_ids, question_bags, question_id
from ...backends.families.arthur.network import TIERS, Floats, Network, softmax
from ...errors import InputError
from ..jobs import Progress
from .descent import Material, count_steps, fit
from .lesson import Example, Lesson

FOLDS = 5
ENOUGH_TO_CALIBRATE = 1500  # answers; a large file needs only one rehearsal
MIN_FOR_OWN_TEMPERATURE = 30
_TEMPERATURES = np.geomspace(0.05, 20, 201)


class Learnt(NamedTuple):
    checkpoint: Checkpoint
    calibrated_on: int  # answers
    accuracy: float  # of the rehearsals, on those


class _Rehearsal(NamedTuple):
    taught: list[Example]
    asked: list[Example]


class _Answers(NamedTuple):
    """Rehearsed answers of one calibration group, each (answers, options)."""

    logits: Floats
    targets: Floats


def learn(lesson: Lesson, tier: str, seed: int, progress: Progress) -> Learnt:
    rehearsals = list(_rehearsals(lesson.examples))
    if not rehearsals:
        raise InputError("The rows all have the same text, so there is nothing to learn. Check the text column.")
    material = _read(lesson, progress)
    total = count_steps(len(lesson.examples)) + sum(count_steps(len(taught)) for taught, _ in rehearsals)
    steps = count(1)

    def trained(step: str, examples: Sequence[Example]) -> Network:
        return fit(material, examples, TIERS[tier], seed, lambda: progress(step, next(steps), total))

    groups = _rehearse(lesson, material, rehearsals, lambda examples: trained("Calibrating", examples))
    own = {name: _temperature([one]) for name, one in groups.items() if len(one.logits) >= MIN_FOR_OWN_TEMPERATURE}
    config = Config(tier=tier, temperature=_temperature(list(groups.values())), temperatures=own)
    taught = {value for question in lesson.questions for value in (question_id(question), *option_ids(question))}
    checkpoint = Checkpoint(config, trained("Training", lesson.examples), frozenset(taught), frozenset(lesson.hashes))
    right = np.concatenate([logits.argmax(1) == targets.argmax(1) for logits, targets in groups.values()])
    return Learnt(checkpoint, len(right), float(right.mean()))


def _read(lesson: Lesson, progress: Progress) -> Material:
    states = []
    for state in lesson.states:
        progress("Reading the rows")
        states.append(bag(state))
    return Material(states, [question_bags(question) for question in lesson.questions])


def _rehearsals(examples: Sequence[Example]) -> Iterator[_Rehearsal]:
    answers = 0
    for fold in range(FOLDS):
        asked = [example for example in examples if example.state % FOLDS == fold]
        if answers < ENOUGH_TO_CALIBRATE and 0 < len(asked) < len(examples):
            answers += len(asked)
            yield _Rehearsal([example for example in examples if example.state % FOLDS != fold], asked)


def _rehearse(
    lesson: Lesson, material: Material, rehearsals: list[_Rehearsal], train: Callable[[list[Example]], Network]
) -> dict[str, _Answers]:
    groups = defaultdict(list)
    for taught, asked in rehearsals:
        network = train(taught)
        encoded = {index: network.encode(material.questions[index]) for index in {one.question for one in asked}}
        for state, question, target in asked:
            logits = encoded[question].logits(network.embed(material.states[state]))
            groups[calibration_group(lesson.questions[question])].append((logits, target))
    return {name: _Answers(*map(np.array, zip(*pairs, strict=True))) for name, pairs in groups.items()}


def _temperature(groups: Sequence[_Answers]) -> float:
    """The one at which the top probability, which thresholds are set on, best foretells whether the choice is right."""
    right = np.concatenate([targets[np.arange(len(logits)), logits.argmax(1)] for logits, targets in groups])
    # As if one more answer had been right and one wrong, or a few answers with no mistake would claim certainty.
    right = (right.astype(np.float64) * len(right) + 1) / (len(right) + 2)

    def log_loss(temperature: float) -> float:
        top = np.concatenate([softmax(group.logits / temperature).max(1) for group in groups]).clip(max=1 - 1e-12)
        return float(-(right * np.log(top) + (1 - right) * np.log1p(-top)).sum())

    return round(float(min(_TEMPERATURES, key=log_loss)), 4)
