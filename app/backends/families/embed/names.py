"""What a head knows before any label: the options' names and descriptions."""

import re

import numpy as np

from ....decisions import Option, Question, as_text
from ....stopping import check_stop
from ..trained import Floats, softmax

_MOST_UNLABELLED = 10_000
_NEIGHBOURS, _HOPS, _ROUNDS = 8, 3, 8
_SHARPNESS = 40
_NAME_WEIGHT = 0.5
_CHUNK = 1024


def name_texts(question: Question) -> list[str]:
    """A text for each option."""
    return [_name(question, option) for option in question.options]


def says_something(name: str) -> bool:
    """False of a code, such as "7", "B" or "label 3"."""
    return bool(re.search(r"[^\W\d]{2}|[^\W\x00-\x7f]", re.sub(r"(?i)^(label|class|option)\W*\d+$", "", name)))


def _name(question: Question, option: Option) -> str:
    description = as_text(option.description).strip()
    if question.type == "noul":
        claim = as_text(question.instructions) if option.key == "true" else ""
        return description or claim or (question.labels or {}).get(option.key, "")
    key = re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", option.key)
    return f"{key}: {description}" if description and says_something(key) else description or key


def moved_towards(names: Floats, unlabelled: Floats) -> Floats:
    """Each name's vector, moved to the middle of the unlabelled texts that gather near it: soft k-means."""
    texts = unlabelled[:: -(-len(unlabelled) // _MOST_UNLABELLED)]
    neighbours = min(_NEIGHBOURS, len(texts) // (8 * len(names)))
    smooth = _smoothed(_unit(texts - texts.mean(0)), neighbours)
    start = centres = _unit(names - names.mean(0))
    for _ in range(_ROUNDS):
        shares = softmax(_SHARPNESS * smooth @ centres.T)
        centres = _unit(_unit(shares.T @ smooth) + _NAME_WEIGHT * start)
    # A name counts as one more text, so one that no text is near stays where it was.
    moved: Floats = _unit(shares.T @ texts + names) * np.linalg.norm(names, axis=1, keepdims=True)
    return moved


def _smoothed(points: Floats, neighbours: int) -> Floats:
    """Each point as the mean of those around it, which tightens clusters."""
    if neighbours < 2:
        return points
    nearest = np.empty((len(points), neighbours), np.intp)
    for at in range(0, len(points), _CHUNK):
        check_stop()
        nearest[at : at + _CHUNK] = np.argpartition(-points[at : at + _CHUNK] @ points.T, neighbours)[:, :neighbours]
    for _ in range(_HOPS):
        points = _unit(points[nearest].sum(1))
    return points


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return units
