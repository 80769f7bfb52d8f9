"""One decision of every question type, and a lab to ask it of."""

from decisionlab.lab import Lab
from support.checkpoints import TRUSTED

STATE = "The export feature fails. Fix it today: this writer is angry."
QUESTIONS = {
    "team": {"type": "choice", "instructions": "Who?", "criteria": {"sales": "Prices", "bug": "A feature fails"}},
    "urgency": {"type": "score", "instructions": "How soon?", "criteria": ["Next week", "Today", "Now"]},
    "angry": {"type": "noul", "instructions": "The writer is angry"},
}


def trusting_lab(**settings):
    return Lab(trusted_modeling_sha256=TRUSTED, **settings)


def ask(lab, key, state=STATE, questions=QUESTIONS):
    return lab.decide(state, questions, key)["results"][key]


def card(lab, key):
    lab.load(key)
    return lab.status()["models"][key]


def probabilities(result):
    return [p for answer in result["answers"].values() for p in answer["probs"].values()]


def flags(result, name):
    return {flag["kind"]: flag["message"] for flag in result["answers"][name]["flags"]}
