"""Simulated models, as the columns that the statistics read."""

import numpy as np

from decisionlab.analysis import Answers, Items
from decisionlab.decisions import RUN_LIMITS, Case, Decision, Reading, normalise, parse_questions

YES_NO = parse_questions({"q": {"type": "noul", "instructions": "It is so"}}, RUN_LIMITS)


def balanced_cases(n):
    return [Case(str(at), Decision(f"case {at}", YES_NO), {"q": ["true", "false"][at % 2]}) for at in range(n)]


def result_of(case, probs, ms=10.0, flags=()):
    """`probs` holds one distribution a question."""
    pairs = zip(case.decision.questions.items(), probs, strict=True)
    return {"answers": {name: normalise(q, Reading(p, flags)) for (name, q), p in pairs}, "ms": ms}


def model(items: Items, confidence, correct, ms=10.0):
    """On cases with two options."""
    confidence, zeros = np.asarray(confidence, float), np.zeros(len(items))
    measures = dict.fromkeys(["top_prob", "entropy_conf", "laya_conf"], confidence)
    columns = {
        "choice": np.where(correct, items.reference, 1 - items.reference),
        "flags": zeros.astype(int),
        "ms": zeros + ms,
    }
    return Answers(items, {**columns, **measures, "level": zeros + np.nan})


def calibrated(rng, n, a=2, b=0.5):
    confidence = 0.5 + 0.5 * rng.beta(a, b, n)
    return confidence, rng.random(n) < confidence
