"""What comes back. Choice and confidence are worked out here from the probabilities, for every model alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NotRequired, get_args

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from ..errors import ModelError
from .jsontext import Json
from .questions import Decision, Question, QuestionType

Measure = Literal["top_prob", "entropy_conf", "laya_conf"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
USUAL_THRESHOLD = 0.8  # where nothing has been certified
_PARTS = 1e6  # probabilities are given to six decimals


class Flag(TypedDict):
    """A reason never to act on an answer. The first three kinds name what the model did not read in full."""

    kind: Literal["state", "instructions", "options", "untrained", "unfamiliar", "no_confidence", "empty_state"]
    message: str


@dataclass(frozen=True, slots=True)
class Reading:
    """A backend's output for one question."""

    probs: Sequence[float] | NDArray[np.floating]  # in the question's option order; they need not sum to exactly 1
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


def answers_from(decisions: Sequence[Decision], batch: Sequence[Mapping[str, Reading]]) -> list[dict[str, Answer]]:
    """A backend's readings as answers. Those to the same question are worked out together."""
    by_question: dict[int, tuple[Question, list[Reading]]] = {}
    for decision, readings in zip(decisions, batch, strict=True):
        for name, question in decision.questions.items():
            reading = _if_empty(decision.state, readings[name])
            by_question.setdefault(id(question), (question, []))[1].append(reading)
    answers = {identity: iter(_normalise_all(*asked)) for identity, asked in by_question.items()}
    return [{name: next(answers[id(asked)]) for name, asked in decision.questions.items()} for decision in decisions]


def _if_empty(state: Json, reading: Reading) -> Reading:
    """An answer about an empty state is a guess, however confident, so it is never acted on."""
    if not _is_empty(state):
        return reading
    empty: Flag = {"kind": "empty_state", "message": "The state is empty."}
    return replace(reading, flags=[empty, *(flag for flag in reading.flags if flag != empty)])


def _is_empty(state: Json) -> bool:
    """Also an object or a list with nothing in any field, such as a form that was sent blank."""
    if isinstance(state, str):
        return not state or state.isspace()
    if isinstance(state, dict | list):
        return all(map(_is_empty, state.values() if isinstance(state, dict) else state))
    return state is None


def normalise(question: Question, reading: Reading) -> Answer:
    return _normalise_all(question, [reading])[0]


def _normalise_all(question: Question, readings: Sequence[Reading]) -> list[Answer]:
    keys = question.keys
    probs = _distributions(readings, len(keys))
    entropy = -(probs * np.log(np.where(probs > 0, probs, 1))).sum(axis=1)
    measures = np.maximum(0.0, 1 - entropy / math.log(len(keys))), (probs * np.arange(len(keys))).sum(axis=1)
    columns = (column.tolist() for column in (probs.argmax(axis=1), *map(_rounded, (probs, *measures))))
    answers = []
    for reading, best, row, entropy_conf, level in zip(readings, *columns, strict=True):
        answer: Answer = {
            "type": question.type,
            "choice": keys[best],
            "probs": dict(zip(keys, row, strict=False)),
            "top_prob": row[best],
            "entropy_conf": entropy_conf,
            "laya_conf": row[best] if question.type == "noul" else entropy_conf,
            "flags": list(reading.flags),
        }
        if reading.flags and any(flag["kind"] == "no_confidence" for flag in reading.flags):
            answer["top_prob"] = answer["entropy_conf"] = answer["laya_conf"] = None
        if question.type == "score":
            answer["expected_level"] = level
        if question.type == "noul":
            answer["p_true"] = answer["probs"]["true"]
        answers.append(answer)
    return answers


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.rint(values * _PARTS) / _PARTS


def _distributions(readings: Sequence[Reading], count: int) -> NDArray[np.float64]:
    for reading in readings:
        if len(reading.probs) != count:
            raise ModelError(f"The model gave {len(reading.probs)} probabilities for {count} options.")
    probs = np.array([reading.probs for reading in readings], np.float64)
    totals = probs.sum(axis=1, keepdims=True)
    if not (probs.min() >= 0 and totals.min() > 0 and math.isfinite(totals.max())):
        raise ModelError("The model gave probabilities that are negative, all zero or not numbers.")
    shares: NDArray[np.float64] = probs / totals
    return shares


def confidence(answer: Answer, measure: Measure = "top_prob") -> float | None:
    """What a threshold is compared with; None for an answer that is always deferred."""
    return None if answer["flags"] else answer[measure]


def acts(answer: Answer, threshold: float, measure: Measure = "top_prob") -> bool:
    value = confidence(answer, measure)
    return value is not None and value >= threshold
