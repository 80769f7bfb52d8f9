"""Strict JSON: no repeated keys, no NaN, no half characters, and bounded nesting. Key order is always kept."""

import json
import math
import re
from collections import Counter
from typing import Any, TypeAlias

from ..errors import InputError, quoted

Json: TypeAlias = Any
MAX_DEPTH = 32
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]")


def _unique_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quoted(key)} is repeated")
    return found


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=_finite)
_NAN_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=lambda _: None)


def _too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        groups = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [child for group in groups for child in group]
    return any(isinstance(item, dict | list) for item in level)


def read_json(source: str | bytes, what: str, *, nan: bool = False) -> Json:
    """`what` starts an error message, as in "Row 7". With `nan`, Python's NaN for a missing value is read as null."""
    try:
        text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
        value = (_NAN_DECODER if nan else _DECODER).decode(text)
        if text.count("[") + text.count("{") > MAX_DEPTH and _too_deep(value):
            raise RecursionError
        if ("\\u" in text or not text.isascii()) and _SURROGATE.search(text):
            write_json(value).encode()
    except RecursionError:
        raise InputError(f"{what} is nested more than {MAX_DEPTH} deep.") from None
    except UnicodeError:
        raise InputError(f"{what} is not valid JSON: it holds text that is not valid Unicode.") from None
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {error}.") from None
    return value


def write_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_json(value: object, what: str) -> Json:
    """A Python caller's value, held to the same rules as JSON text."""
    try:
        return read_json(write_json(value), what)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{what} cannot be written as JSON: {error}.") from None


def as_text(value: Json) -> str:
    """What a model reads for a state, an instruction or a description."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
