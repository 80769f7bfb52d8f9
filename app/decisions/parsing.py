"""From JSON to typed decisions, once, at the edge. Every refusal names its place."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import get_args

from ..errors import InputError, quoted, unknown
from .jsontext import Json, as_text, read_json, to_json
from .questions import Decision, Option, Question, QuestionType

_FIELDS = ("type", "instructions", "criteria", "labels")
_OUTCOMES = ("true", "false")


@dataclass(frozen=True)
class Limits:
    questions: int = 20
    options: int = 40
    question_chars: int = 2000
    option_chars: int = 500


RUN_LIMITS = Limits(questions=64, options=255)


def parse_decision(state: Json, questions: Json, limits: Limits) -> Decision:
    return Decision(parse_state(state), parse_questions(questions, limits))


def parse_state(state: Json) -> Json:
    if not isinstance(state, str | dict | list):
        raise InputError("The state must be text, a JSON object or a list.", ("state",))
    return state


def state_from_text(text: str) -> Json:
    """A typed state: a JSON object or list if it is one, else the text itself."""
    try:
        value = read_json(text, "The state")
    except InputError:
        return to_json(text, "The state")
    return value if isinstance(value, dict | list) else text


def parse_questions(questions: Json, limits: Limits) -> dict[str, Question]:
    if not isinstance(questions, dict) or not questions:
        raise InputError("A decision needs questions: an object with at least one, by name.", ("questions",))
    if len(questions) > limits.questions:
        raise InputError(f"There are {len(questions)} questions; the limit is {limits.questions}.", ("questions",))
    parsed = {}
    for name, fields in questions.items():
        try:
            if not name.strip() or len(name) > limits.option_chars:
                raise InputError(f"Its name must have 1 to {limits.option_chars} characters.")
            parsed[name] = _question(fields, limits)
        except InputError as error:
            raise InputError(f"Question {quoted(name)}: {error}", ("questions", name, *error.place)) from None
    return parsed


def _question(fields: Json, limits: Limits) -> Question:
    if not isinstance(fields, dict):
        raise InputError("It must be an object with a type.")
    _refuse_misspelt(fields)
    kind = _type(fields.get("type"))
    instructions = _content(fields.get("instructions"), "The instructions", ("instructions",)) or None
    if (length := len(as_text(instructions))) > limits.question_chars:
        message = f"The instructions have {length} characters; the limit is {limits.question_chars}."
        raise InputError(message, ("instructions",))
    criteria = fields.get("criteria")
    if kind != "noul" and isinstance(criteria, dict | list) and len(criteria) > limits.options:
        raise InputError(f"It has {len(criteria)} options; the limit is {limits.options}.", ("criteria",))
    options = _OPTION_READERS[kind](criteria)
    _check_options(options, limits)
    if kind == "noul" and not as_text(instructions).strip() and not any(text for _, text in options):
        raise InputError(
            "A yes-or-no question (noul) needs instructions, or criteria that describe an outcome.", ("instructions",)
        )
    return Question(kind, instructions, options, _labels(fields.get("labels"), kind, limits))


def _refuse_misspelt(fields: dict[str, Json]) -> None:
    """Other tools add fields of their own, which are ignored; a misspelt one would silently change the question."""
    missing = [name for name in _FIELDS if name not in fields]
    for name in fields:
        if name not in _FIELDS and get_close_matches(name[:40].lower(), missing, cutoff=0.85):
            raise InputError(unknown("field", name, missing), (name,))


def _type(value: Json) -> QuestionType:
    kinds: tuple[QuestionType, ...] = get_args(QuestionType)
    for kind in kinds:
        if isinstance(value, str) and value.strip().lower() == kind:
            return kind
    message = "It needs a type: choice, score or noul." if value is None else unknown("type", value, kinds)
    raise InputError(message, ("type",))


def _content(value: Json, what: str, place: tuple[str, ...]) -> Json:
    if not isinstance(value, str | dict | list | None):
        raise InputError(f"{what} must be text, an object or a list, not {quoted(value)}.", place)
    return value


def _choice_options(criteria: Json) -> tuple[Option, ...]:
    if isinstance(criteria, dict):
        return tuple(Option(key, _content(text, "A description", ("criteria", key))) for key, text in criteria.items())
    if isinstance(criteria, list) and all(isinstance(label, str | int | float) for label in criteria):
        labels = [as_text(label) for label in criteria]
        _refuse_repeats(labels, "label", "criteria")
        _refuse_equal_values(criteria)
        return tuple(map(Option, labels))
    raise InputError("A choice's criteria must be an object of descriptions or a list of labels.", ("criteria",))


def _refuse_equal_values(labels: list[str | int | float]) -> None:
    """1, 1.0 and true are one key in Python, so a runtime such as Laya's cannot tell them apart."""
    first: dict[object, int] = {}
    for place, label in enumerate(labels):
        if (earlier := first.setdefault(label, place)) != place:
            message = f"The labels {as_text(labels[earlier])} and {as_text(label)} are the same value."
            raise InputError(message, ("criteria",))


def _score_options(criteria: Json) -> tuple[Option, ...]:
    if not isinstance(criteria, list) or not all(as_text(level).strip() for level in criteria):
        raise InputError("A score's criteria must be a list of levels, lowest first, none empty.", ("criteria",))
    _refuse_repeats(map(as_text, criteria), "level", "criteria")
    levels = (level if isinstance(level, dict | list) else as_text(level) for level in criteria)
    return tuple(Option(str(index), level) for index, level in enumerate(levels))


def _noul_options(criteria: Json) -> tuple[Option, ...]:
    texts = _by_outcome({} if criteria is None else criteria, "criteria")
    return tuple(Option(key, _content(texts.get(key), "A description", ("criteria", key))) for key in _OUTCOMES)


_OPTION_READERS = {"choice": _choice_options, "score": _score_options, "noul": _noul_options}


def _check_options(options: tuple[Option, ...], limits: Limits) -> None:
    if len(options) < 2:
        raise InputError("It needs at least two options.", ("criteria",))
    for key, description in options:
        if not key.strip():
            raise InputError("An option's label is empty.", ("criteria",))
        if (length := max(len(key), len(as_text(description)))) > limits.option_chars:
            message = f"Option {quoted(key)} has {length} characters; the limit is {limits.option_chars}."
            raise InputError(message, ("criteria", key))


def _labels(value: Json, kind: QuestionType, limits: Limits) -> dict[str, str] | None:
    if value is None:
        return None
    if kind != "noul":
        raise InputError(
            f"Only a yes-or-no question (noul) takes labels. Give a {kind}'s options as criteria.", ("labels",)
        )
    labels = _by_outcome(value, "labels")
    words = [labels.get(key) for key in _OUTCOMES]
    if not all(isinstance(word, str) and word.strip() and len(word) <= limits.option_chars for word in words):
        message = f"Labels need a text of 1 to {limits.option_chars} characters for both true and false."
        raise InputError(message, ("labels",))
    _refuse_repeats((word.strip() for word in labels.values()), "label", "labels")
    return labels


def _by_outcome(value: Json, field: str) -> dict[str, Json]:
    if not isinstance(value, dict) or any(key.lower() not in _OUTCOMES for key in value):
        message = f"The {field} of a yes-or-no question (noul) must be an object with the keys true and false."
        raise InputError(message, (field,))
    _refuse_repeats((key.lower() for key in value), "key", field)
    return {key.lower(): item for key, item in value.items()}


def _refuse_repeats(names: Iterable[str], what: str, field: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The {what} {quoted(name)} is repeated.", (field,))
