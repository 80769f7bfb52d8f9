"""Questions from a file: in the lab's own shape, or in jev-eval's."""

from ..decisions import RUN_LIMITS, Json, Limits, Question, parse_questions
from ..errors import InputError
from .files import read_document

_OTHER_NAMES = {"kind": "type", "options": "criteria", "levels": "criteria"}


def read_questions(data: bytes, name: str, limits: Limits = RUN_LIMITS) -> dict[str, Question]:
    document = read_document(data, name)
    try:
        return questions_from(_unwrapped(document), limits)
    except InputError as error:
        raise InputError(f"{name}: {error}", error.place) from None


def questions_from(value: Json, limits: Limits = RUN_LIMITS) -> dict[str, Question]:
    if isinstance(value, dict):
        value = {name: _own_shape(fields) for name, fields in value.items()}
    return parse_questions(value, limits)


def _unwrapped(document: Json) -> Json:
    """A whole request serves as a questions file too."""
    inner = document.get("questions") if isinstance(document, dict) else None
    return inner if isinstance(inner, dict) and all(isinstance(item, dict) for item in inner.values()) else document


def _own_shape(fields: Json) -> Json:
    if not isinstance(fields, dict):
        return fields
    return {own: fields[other] for other, own in _OTHER_NAMES.items() if other in fields} | fields
