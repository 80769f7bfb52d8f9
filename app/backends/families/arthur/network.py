"""The network. One table gives a vector for any text, as the weighted sum of its features' rows.

    logits = option vectors @ relu(state vector + instructions vector)

Each option is scored by itself, so their order cannot matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..trained import Floats
from .features import IDENTITY, KIND_SHIFT, Bag


class Tier(NamedTuple):
    rows: int  # at most: a small file has fewer features
    width: int


TIERS = {"tiny": Tier(16_384, 32), "small": Tier(49_152, 64), "base": Tier(92_160, 128)}

# The length of each kind's part of a bag: pieces, words, neighbours, identity. A question's words share their rows
# with the states', which helps on a small file; at full length they would drown what tells similar options apart.
_STATE_LENGTHS = np.array([0.75, 0.45, 0.5, 0])
_QUESTION_LENGTHS = np.array([0.075, 0.045, 0.05, 0.8])


@dataclass(frozen=True)
class Vocabulary:
    features: NDArray[np.uint32]  # sorted; a feature's place is its row in the table
    rarity: Floats  # inverse document frequency, as a share of that of a feature never seen

    def weigh(self, bag: Bag) -> tuple[NDArray[np.int32], Floats]:
        """A bag's rows and their weights. Unknown features count towards its length, so strange text weighs little."""
        rows = self.features.searchsorted(bag.features).clip(max=len(self.features) - 1)
        known = self.features[rows] == bag.features
        weights = (1 + np.log(bag.counts)) * np.where(known, self.rarity[rows], 1)
        kinds = bag.features >> KIND_SHIFT
        lengths = _QUESTION_LENGTHS if kinds[-1] == IDENTITY else _STATE_LENGTHS
        weights *= lengths[kinds] / np.sqrt(np.bincount(kinds, weights * weights)[kinds])
        return rows[known].astype(np.int32), weights[known].astype(np.float32)


class Encoded(NamedTuple):
    """A question, ready for any number of states."""

    instructions: Floats  # (width,)
    options: Floats  # (options, width)

    def logits(self, state: Floats) -> Floats:
        return self.options @ np.maximum(state + self.instructions, 0)


@dataclass(frozen=True)
class Network:
    vocabulary: Vocabulary
    table: Floats  # (rows, width)

    def embed(self, bag: Bag) -> Floats:
        return self.read(bag)[0]

    def read(self, bag: Bag) -> tuple[Floats, float]:
        """A text's vector, and about what share of the text is in the vocabulary."""
        rows, weights = self.vocabulary.weigh(bag)
        return weights.astype(np.float64) @ self.table[rows], float(weights @ weights)

    def encode(self, question: Sequence[Bag]) -> Encoded:
        vectors = np.array([self.embed(bag) for bag in question])
        return Encoded(vectors[0], vectors[1:])


def familiarity(logits: Floats, known: Floats | float) -> Floats:
    """High when an option scores well, (..., options), and most of the state is known. A softmax would lose both."""
    values: Floats = logits.max(-1).clip(min=0) * known**1.5
    return values
