"""What the trainable families share: naming a question, calibration, and the flags for what a model never learnt."""

import math
from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import NDArray

from ...decisions import Flag, Option, Question, as_text, state_hash
from ...errors import quoted

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]

UNFAMILIAR = Flag(kind="unfamiliar", message="The state is unlike the examples of every option.")
UNFAMILIAR_SHARE = 0.05  # of the states that it answers rightly, which fall under the floor
_OF_THE_MEDIAN = 0.6  # where even those are this near the usual, the floor is lower
_MOST_UNFAMILIAR_SHARE = 0.2  # when known out-of-scope rows call for a higher floor
_OUT_OF_SCOPE_COST = 5  # of letting one through, against 1 for deferring an ordinary state
_MOST_CALIBRATED = 3000  # answers in a group; more would not move a temperature


def question_id(question: Question) -> int:
    """Names a question whatever its options, letter case and spacing. Checkpoints store these: never change it."""
    return state_hash([question.type, question.instructions])


def option_ids(question: Question) -> list[int]:
    asked = question_id(question)
    return [state_hash([asked, option_text(question, option)]) for option in question.options]


def option_text(question: Question, option: Option) -> str:
    return f"{(question.labels or {}).get(option.key, option.key)} {as_text(option.description)}".strip()


def untrained(question: Question, taught: Container[int]) -> list[Flag]:
    """Fewer options than in training are fine: leaving one out does not change the odds between the others."""
    if question_id(question) not in taught:
        message = "It was not trained for a question of this type with these instructions."
        return [Flag(kind="untrained", message=message)]
    for key, option in zip(question.keys, option_ids(question), strict=True):
        if option not in taught:
            message = f"It was not trained for the option {quoted(key)}, or that had another description."
            return [Flag(kind="untrained", message=message)]
    return []


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def is_right(logits: Floats, targets: Floats) -> NDArray[np.bool_]:
    """By answer. None is right on a row that is out of scope."""
    right: NDArray[np.bool_] = (logits.argmax(1) == targets.argmax(1)) & targets.any(1)
    return right


def fit_temperature(groups: Sequence[tuple[Floats, Floats]], usual: float = 1, trust: float = 0) -> float:
    """The one at which the top probability, which thresholds are set on, best foretells whether the choice is right.

    A group is out-of-fold logits and their targets, each (answers, options). `trust` weighs the `usual` temperature.
    """
    steps = [-(-len(logits) // _MOST_CALIBRATED) or 1 for logits, _ in groups]
    groups = [(logits[::step], targets[::step]) for (logits, targets), step in zip(groups, steps, strict=True)]
    right = np.concatenate([targets[np.arange(len(logits)), logits.argmax(1)] for logits, targets in groups])
    # As if one more answer had been right and one wrong, or a few answers with no mistake would claim certainty.
    right = (right.astype(np.float64) * len(right) + 1) / (len(right) + 2)
    gaps = [(logits - logits.max(1, keepdims=True)).astype(np.float64) for logits, _ in groups]

    def loss(temperature: float) -> float:
        top = np.concatenate([1 / np.exp(gap / temperature).sum(1) for gap in gaps]).clip(max=1 - 1e-12)
        surprise = -(right * np.log(top) + (1 - right) * np.log1p(-top)).sum()
        # It takes more evidence to become surer than to become less sure.
        return float(surprise + trust * math.log(temperature / usual) ** 2 / (1 if temperature < usual else 5))

    rough = min(usual * np.geomspace(0.05, 20, 15), key=loss)
    return round(float(min(rough * np.geomspace(0.7, 1 / 0.7, 21), key=loss)), 5)


def fit_floor(ordinary: Floats, out_of_scope: Floats) -> float | None:
    """The familiarity under which a state is flagged, from out-of-fold values. None when those are too few to tell.

    `ordinary` are those of right answers alone, since deferring a wrong one costs nothing.
    """
    ordered = np.sort(ordinary)
    fewest, most = (int(share * (len(ordered) + 1)) for share in (UNFAMILIAR_SHARE, _MOST_UNFAMILIAR_SHARE))
    if not fewest:
        return None
    low = min(ordered[fewest - 1], _OF_THE_MEDIAN * ordered[len(ordered) // 2])
    # A little under each value, so that rounding cannot flag the many states that may share it.
    floors = 0.999 * np.append(low, ordered[fewest - 1 : most])
    let_through = len(out_of_scope) - np.searchsorted(np.sort(out_of_scope), floors)
    return float(floors[np.argmin(np.searchsorted(ordered, floors) + _OUT_OF_SCOPE_COST * let_through)])
