"""How a decision is put to an NLI model, and how the odds of entailment become probabilities."""

import math
from collections.abc import Sequence

from ...decisions import Json, Question, as_text
from .statements import as_statement

WORDING = "nli-2"
"""Stored answers and policies are tied to this name. Change it with anything here, or in `statements`."""
_DEGREE_WORDS = 2  # a level no longer than this names a degree, as "Low" does, and describes no situation
_DEGREE_TEMPERATURE = 3.0
_NEIGHBOUR_WEIGHT = 0.3


def premise(state: Json) -> str:
    return as_text(state)


def hypotheses(question: Question) -> list[str]:
    instructions = as_text(question.instructions).strip()
    if question.type == "noul":
        return [as_statement(text) for text in _claims(question) if text]
    return [f"{instructions} {text}".strip() for text in _options(question)]


def probabilities(question: Question, log_odds: Sequence[float]) -> list[float]:
    """`log_odds` has a value for each of the question's hypotheses."""
    if question.type == "noul":
        return _softmax([_evidence_for_true(question, log_odds), 0])
    if question.type == "score" and all(len(text.split()) <= _DEGREE_WORDS for text in _options(question)):
        # NLI is very sure, and mostly wrong, about which degree applies.
        return _shared_with_neighbours(_softmax([odds / _DEGREE_TEMPERATURE for odds in log_odds]))
    return _softmax(log_odds)


def _options(question: Question) -> list[str]:
    """Descriptions, or labels where there are none. Both, where descriptions alone do not tell the options apart."""
    labels = [key.replace("_", " ") for key in question.keys]
    texts = [as_text(text) or label for label, (_, text) in zip(labels, question.options, strict=True)]
    return texts if len(set(texts)) == len(texts) else [f"{a}: {b}" for a, b in zip(labels, texts, strict=True)]


def _shared_with_neighbours(probs: Sequence[float]) -> list[float]:
    shared = [0.0] * len(probs)
    for level, p in enumerate(probs):
        near = range(max(0, level - 1), min(len(probs), level + 2))
        total = 1 + _NEIGHBOUR_WEIGHT * (len(near) - 1)
        for other in near:
            shared[other] += p * (1 if other == level else _NEIGHBOUR_WEIGHT) / total
    return shared


def _claims(question: Question) -> list[str]:
    """A noul's instructions, and what it says of true and of false. Any of them may be empty."""
    return [as_text(text).strip() for text in (question.instructions, *(text for _, text in question.options))]


def _evidence_for_true(question: Question, log_odds: Sequence[float]) -> float:
    """The mean of two readings, where both exist: the instructions, and the true outcome against the false one."""
    given = iter(log_odds)
    asked, true, false = (next(given) if text else None for text in _claims(question))
    contrast = None if true is None and false is None else (true or 0) - (false or 0)
    readings = [reading for reading in (asked, contrast) if reading is not None]
    return sum(readings) / len(readings) if readings else 0


def _softmax(scores: Sequence[float]) -> list[float]:
    top = max(scores)
    weights = [math.exp(score - top) for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]
