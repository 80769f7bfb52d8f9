"""A state as the texts and numbers that are embedded apart, and the result."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ....decisions import Flag, Json, as_text
from ..trained import Floats

WHOLE = ""
MOST_FIELDS = 32  # an object with more is read as one text
_FEW_WORDS = 4
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")  # a spreadsheet's cells may arrive as text


@dataclass(frozen=True, slots=True)
class Embedding:
    """A state as an encoder read it. Vectors are scaled so that those of unrelated texts lie about √2 apart."""

    vector: Floats  # of the whole state
    fields: Mapping[str, Floats]  # of an object's values, each apart; empty for any other state
    tokens: int
    flags: tuple[Flag, ...] = ()  # for what the encoder did not read


class Parts(NamedTuple):
    """By a field's path. The two never share one, so a field that is sometimes a number counts as two."""

    texts: dict[str, str]
    numbers: dict[str, float]


def split_state(state: Json) -> Parts:
    """There is always a text."""
    leaves = list(_leaves(state, "")) if isinstance(state, dict) else []
    parts = Parts({}, {})
    for path, value in leaves if len(leaves) <= MOST_FIELDS else ():
        text = as_text(value).strip()
        if _NUMBER.fullmatch(text) or (isinstance(value, float) and math.isfinite(value)):
            parts.numbers[f"#{path}"] = float(text)
        elif text:
            # A word such as "gold" means little without its field's name.
            is_short = len(text.split(None, _FEW_WORDS)) < _FEW_WORDS and text.isascii()
            parts.texts[path] = f"{path.rpartition('.')[2].replace('_', ' ')}: {text}" if is_short else text
    return parts if parts.texts else Parts({WHOLE: as_text(state)}, parts.numbers)


def _leaves(state: dict[str, Json], prefix: str) -> Iterator[tuple[str, Json]]:
    for name, value in state.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value
