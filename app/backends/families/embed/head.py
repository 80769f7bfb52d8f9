"""A head: from embeddings to one question's probabilities and flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....decisions import Flag, Question
from ..trained import UNFAMILIAR, Floats, softmax
from .fields import Embedding
from .ridge import Ridge
from .space import Space
from .threads import one_thread

LEAST_SIMILARITY = 0.1  # to the nearest name or example, where too few examples set no floor; unrelated texts have 0


class Predictions(NamedTuple):
    probs: Floats  # (states, options)
    flags: list[tuple[Flag, ...]]  # by state; any flag defers
    familiarity: Floats  # by state; higher for those more like what the head learnt


@dataclass(frozen=True)
class Head:
    question: Question
    space: Space
    ridge: Ridge
    temperature: float
    floor: float | None  # of familiarity
    cannot_judge: str = ""  # why it flags every answer, if it does

    @one_thread()
    def predict(self, embeddings: Sequence[Embedding], options: Sequence[int] | None = None) -> Predictions:
        """`options` are the indexes of those that are asked, by default all."""
        asked = slice(None) if options is None else options
        if not embeddings:
            return Predictions(np.empty((0, len(options or self.question.options))), [], np.empty(0))
        scores, nearest = self.ridge.score(self.space.points(embeddings))
        logits = logits_of(scores.astype(np.float64))[:, asked]
        familiar = familiarity(scores[:, asked], nearest)
        if self.cannot_judge:
            own = [(Flag(kind="untrained", message=self.cannot_judge),)] * len(embeddings)
        else:
            is_low = nearest < LEAST_SIMILARITY if self.floor is None else familiar < self.floor
            own = [(UNFAMILIAR,) * low for low in is_low.tolist()]
        flags = [one.flags + more for one, more in zip(embeddings, own, strict=True)]
        return Predictions(softmax(logits / self.temperature), flags, familiar)


def logits_of(scores: Floats) -> Floats:
    """Far from the examples all scores shrink, and the gaps between them faster than the chance of being right does."""
    logits: Floats = scores / np.sqrt(np.maximum(scores.max(1, keepdims=True), 0.02))
    return logits


def familiarity(scores: Floats, nearest: Floats) -> Floats:
    """High when an option scores well and an example is near. A softmax would lose both."""
    values: Floats = np.maximum(0, np.minimum(1, scores.max(1))) * np.exp(2 * (nearest - 1))
    return values
