"""The shared vocabulary: questions, decisions, answers, and the limits on them."""

from .answers import MEASURES, Answer, Ask, Flag, Measure, Reading, Result, acts, confidence, normalise
from .jsontext import Json, as_text, read_json, to_json, write_json
from .parsing import RUN_LIMITS, Limits, parse_decision, parse_questions, parse_state, state_from_text
from .questions import Case, Decision, Option, Question, QuestionType, wire_questions
from .states import prepare_state, state_hash, state_hashes, template_hash

__all__ = [
    "MEASURES",
    "RUN_LIMITS",
    "Answer",
    "Ask",
    "Case",
    "Decision",
    "Flag",
    "Json",
    "Limits",
    "Measure",
    "Option",
    "Question",
    "QuestionType",
    "Reading",
    "Result",
    "acts",
    "as_text",
    "confidence",
    "normalise",
    "parse_decision",
    "parse_questions",
    "parse_state",
    "prepare_state",
    "read_json",
    "state_from_text",
    "state_hash",
    "state_hashes",
    "template_hash",
    "to_json",
    "wire_questions",
    "write_json",
]
