"""How a decision is put to an NLI model, and how the odds of entailment become probabilities."""

import math
from collections.abc import Sequence

from ..decisions import Json, Question, as_text

WORDING = "nli-0"


def premise(state: Json) -> str:
    return as_text(state)


def hypotheses(question: Question) -> list[str]:
    instructions = as_text(question.instructions)
    if question.type == "noul":
        return [instructions or as_text(question.options[0].description)]
    return [f"{instructions} {as_text(text) or key.replace('_', ' ')}".strip() for key, text in question.options]


def probabilities(question: Question, log_odds: Sequence[float]) -> list[float]:
    scores = [*log_odds, 0.0] if question.type == "noul" else log_odds
    weights = [math.exp(score - max(scores)) for score in scores]
    return [weight / sum(weights) for weight in weights]
