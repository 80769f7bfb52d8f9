"""One decision with all three types of question, which `keyword_model` gets right."""

STATE = "The invoice is wrong, so refund the charge today."
QUESTIONS = {
    "team": {"type": "choice", "criteria": {"20": "crash or error", "3": "invoice or charge", "1": "price"}},
    "urgency": {"type": "score", "instructions": "How soon?", "criteria": ["next month", "today"]},
    "refund": {"type": "noul", "instructions": "refund"},
}
DECISION = {"state": STATE, "questions": QUESTIONS}
