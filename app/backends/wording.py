"""How a decision is put to an NLI model, and how the odds of entailment become probabilities."""

import math
from collections.abc import Sequence

from ..decisions import Json, Option, Question, as_text
from .statements import as_statement

WORDING = "nli-1"
"""Stored answers and policies are tied to this name. Change it with anything here, or in `statements`."""


def premise(state: Json) -> str:
    return as_text(state)


def hypotheses(question: Question) -> list[str]:
    instructions = as_text(question.instructions).strip()
    if question.type == "noul":
        return [as_statement(text) for text in _claims(question) if text]
    return [f"{instructions} {_option(option)}".strip() for option in question.options]


def probabilities(question: Question, log_odds: Sequence[float]) -> list[float]:
    """`log_odds` has a value for each of the question's hypotheses."""
    return _softmax([_evidence_for_true(question, log_odds), 0] if question.type == "noul" else log_odds)


def _option(option: Option) -> str:
    return as_text(option.description) or option.key.replace("_", " ")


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
