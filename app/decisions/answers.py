"""What comes back. Choice and confidence are worked out here from the probabilities, for every model alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NotRequired, TypedDict, get_args

from ..errors import ModelError
from .questions import Decision, Question, QuestionType

Measure = Literal["top_prob", "entropy_conf", "laya_conf"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
_PARTS = 1e6  # probabilities are given to six decimals


class Flag(TypedDict):
    """A reason never to act on an answer. The first three kinds name what the model did not read in full."""

    kind: Literal["state", "instructions", "options", "untrained", "unfamiliar", "no_confidence", "empty_state"]
    message: str


@dataclass(frozen=True, slots=True)
class Reading:
    """A backend's output for one question."""

    probs: Sequence[float]  # in the question's option order; they need not sum to exactly 1
    flags: Sequence[Flag] = ()
    tokens: int = 0


class Answer(TypedDict):
    type: QuestionType
    choice: str
    probs: dict[str, float]
    top_prob: float | None  # the three measures are None under a "no_confidence" flag
    entropy_conf: float | None
    laya_conf: float | None
    expected_level: NotRequired[float]
    p_true: NotRequired[float]
    flags: list[Flag]


class Result(TypedDict, total=False):
    """One model on one decision: `error`, or all the rest. A remote model's calls and tokens come with both."""

    error: str
    answers: dict[str, Answer]
    ms: float  # the model's own time, without waiting; in a batch, an equal share of the batch's
    network: bool  # whether `ms` includes the network
    tokens: int
    calls: int  # to a remote model's server, retries included
    output_tokens: int  # of a remote model
    contended: bool  # served calls ran meanwhile, so `ms` may be too high
    engine: str
    precision: str


Ask = Callable[[str, Sequence[Decision]], list[Result]]
"""How a study reaches a model: its key and a batch in, one result a decision out."""


def answers_from(decision: Decision, readings: dict[str, Reading]) -> dict[str, Answer]:
    """An answer about an empty state is a guess, however confident, so it is never acted on."""
    state = decision.state
    if state in ("", {}, []) or (isinstance(state, str) and state.isspace()):
        empty: Flag = {"kind": "empty_state", "message": "The state is empty."}
        readings = {
            name: replace(reading, flags=[empty, *(flag for flag in reading.flags if flag != empty)])
            for name, reading in readings.items()
        }
    return {name: normalise(question, readings[name]) for name, question in decision.questions.items()}


def normalise(question: Question, reading: Reading) -> Answer:
    probs = _distribution(reading.probs, len(question.options))
    top = max(probs)
    entropy = -sum(p * math.log(p) for p in probs if p > 0)
    entropy_conf = max(0.0, 1 - entropy / math.log(len(probs)))
    measured = all(flag["kind"] != "no_confidence" for flag in reading.flags)

    def measure(value: float) -> float | None:
        return rounded(value) if measured else None

    answer: Answer = {
        "type": question.type,
        "choice": question.keys[probs.index(top)],
        "probs": dict(zip(question.keys, map(rounded, probs), strict=True)),
        "top_prob": measure(top),
        "entropy_conf": measure(entropy_conf),
        "laya_conf": measure(top if question.type == "noul" else entropy_conf),
        "flags": list(reading.flags),
    }
    if question.type == "score":
        answer["expected_level"] = rounded(sum(level * p for level, p in enumerate(probs)))
    if question.type == "noul":
        answer["p_true"] = answer["probs"]["true"]
    return answer


def rounded(value: float) -> float:
    return round(value * _PARTS) / _PARTS  # several times quicker than round(value, 6)


def _distribution(values: Sequence[float], count: int) -> list[float]:
    if len(values) != count:
        raise ModelError(f"The model gave {len(values)} probabilities for {count} options.")
    probs = list(map(float, values))
    total = sum(probs)
    if not (math.isfinite(total) and total > 0 and min(probs) >= 0):
        raise ModelError("The model gave probabilities that are negative, all zero or not numbers.")
    return [p / total for p in probs]


def confidence(answer: Answer, measure: Measure = "top_prob") -> float | None:
    """What a threshold is compared with; None for an answer that is always deferred."""
    return None if answer["flags"] else answer[measure]


def acts(answer: Answer, threshold: float, measure: Measure = "top_prob") -> bool:
    value = confidence(answer, measure)
    return value is not None and value >= threshold
