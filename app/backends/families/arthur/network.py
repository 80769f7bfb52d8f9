"""The network. One table gives a vector for any text, as the weighted sum of its features' rows.

    logits = option vectors @ relu(state vector + instructions vector)

Each option is scored by itself, so their order cannot matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from ..trained import Floats
from .features import IDENTITY, KIND_SHIFT, Bag, Bags, bags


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
        """A bag's rows and their weights."""
        lengths = _QUESTION_LENGTHS if bag.features[-1] >> KIND_SHIFT == IDENTITY else _STATE_LENGTHS
        rows, weights, _ = self.weigh_all(Bags(*bag, np.zeros(len(bag.features), np.int32)), lengths)
        return rows, weights

    def weigh_all(self, bags: Bags, lengths: Floats) -> tuple[NDArray[np.int32], Floats, NDArray[np.int32]]:
        """Rows, weights and texts. Unknown features count towards a text's length, so strange text weighs little."""
        rows = np.minimum(self.features.searchsorted(bags.features), len(self.features) - 1)
        known = self.features[rows] == bags.features
        weights = (1 + np.log(bags.counts)) * np.where(known, self.rarity[rows], 1)
        kinds = (bags.features >> KIND_SHIFT).astype(np.intp)
        parts = bags.texts * len(lengths) + kinds
        weights *= lengths[kinds] / np.sqrt(np.bincount(parts, weights * weights))[parts]
        return rows[known].astype(np.int32), weights[known].astype(np.float32), bags.texts[known]


class Encoded(NamedTuple):
    """A question, ready for any number of states."""

    instructions: Floats  # (width,)
    options: Floats  # (options, width)

    def logits(self, states: Floats) -> Floats:
        """For one state's vector, or a row of them. Each is its own product, so a batch cannot change an answer."""
        return (self.options @ np.maximum(states + self.instructions, 0)[..., None])[..., 0]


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

    def read_states(self, texts: Sequence[str]) -> tuple[Floats, Floats]:
        """As `read`, with a row for each text."""
        rows, weights, owners = self.vocabulary.weigh_all(bags(texts), _STATE_LENGTHS)
        vectors = coo_array((weights, (owners, rows)), (len(texts), len(self.table))) @ self.table
        return vectors, np.bincount(owners, weights * weights, len(texts)).astype(float)

    def encode(self, question: Sequence[Bag]) -> Encoded:
        vectors = np.array([self.embed(bag) for bag in question])
        return Encoded(vectors[0], vectors[1:])


def familiarity(logits: Floats, known: Floats | float) -> Floats:
    """High when an option scores well, (..., options), and most of the state is known. A softmax would lose both."""
    values: Floats = logits.max(-1).clip(min=0) * known**1.5
    return values
