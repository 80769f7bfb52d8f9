"""Fitting Arthur's table: Adagrad on just the rows that a batch touches, with dropout on features and units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from ..trained import Floats, softmax
from .features import Bag
from .network import Network, Tier, Vocabulary

BATCH = 64
RATE = 0.13
FEATURE_DROPOUT = 0.6
UNIT_DROPOUT = 0.2
START_SPREAD = 0.02
START_SQUARES = 0.05  # damps a rare feature's first steps


class Example(NamedTuple):
    state: int  # indexes into the `TrainingBags`
    question: int
    target: Floats  # a probability an option


@dataclass(frozen=True)
class TrainingBags:
    states: Sequence[Bag]
    questions: Sequence[Sequence[Bag]]  # for each, the instructions and then the options


def count_steps(examples: int) -> int:
    """Ten passes; up to 30 over a tiny set, and down to 3 over a huge one. More would only memorise wrong labels."""
    return round(min(30, max(3, 12_000 / examples, min(10, 100_000 / examples)))) * math.ceil(examples / BATCH)


def fit(bags: TrainingBags, examples: Sequence[Example], tier: Tier, seed: int, stepped: Callable[[], None]) -> Network:
    rng = np.random.default_rng(seed)
    vocabulary = _vocabulary(bags, examples, tier.rows)
    descent = _Descent(bags, vocabulary, tier.width, rng)
    steps, per_pass = count_steps(len(examples)), math.ceil(len(examples) / BATCH)
    for start in range(0, steps, per_pass):
        for step, batch in enumerate(np.array_split(rng.permutation(len(examples)), per_pass), start):
            descent.step([examples[index] for index in batch], RATE * min(1, 2 * (1 - step / steps)))
            stepped()
    return Network(vocabulary, descent.table)


def _vocabulary(bags: TrainingBags, examples: Sequence[Example], rows: int) -> Vocabulary:
    """The features of the questions, and as many of the states' commonest as there is room for."""
    states = [bags.states[index] for index in {example.state for example in examples}]
    features, seen = np.unique(np.concatenate([bag.features for bag in states]), return_counts=True)
    asked = [bag.features for index in {example.question for example in examples} for bag in bags.questions[index]]
    own = _commonest(*np.unique(np.concatenate(asked), return_counts=True), rows // 2)
    others = ~np.isin(features, own)
    kept = np.union1d(own, _commonest(features[others], seen[others], rows - len(own)))
    counts = np.zeros(len(kept))
    counts[np.isin(kept, features)] = seen[np.isin(features, kept)]
    rarity = 1 - np.log1p(counts) / (1 + math.log1p(len(states)))
    return Vocabulary(kept, rarity.astype(np.float32))


def _commonest(features: NDArray[np.uint32], counts: NDArray[np.intp], limit: int) -> NDArray[np.uint32]:
    return features[np.argsort(-counts, kind="stable")[:limit]]


def _matrix(bags: Sequence[Bag], vocabulary: Vocabulary) -> csr_array:
    rows, weights = zip(*map(vocabulary.weigh, bags), strict=True)
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.concatenate(weights), np.concatenate(rows), ends), (len(bags), len(vocabulary.features)))


class _Descent:
    def __init__(self, bags: TrainingBags, vocabulary: Vocabulary, width: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._states = _matrix(bags.states, vocabulary)
        self._questions = [_matrix(some, vocabulary) for some in bags.questions]
        self._squares = np.full(len(vocabulary.features), START_SQUARES, np.float32)
        self.table = rng.standard_normal((len(vocabulary.features), width), np.float32) * START_SPREAD

    def step(self, batch: Sequence[Example], rate: float) -> None:
        """The texts of a batch are its states, then the instructions and options of each question in it."""
        states = self._states[[example.state for example in batch]]
        states.data *= self._dropout(states.data.shape, FEATURE_DROPOUT)
        states.eliminate_zeros()
        asked = np.array([example.question for example in batch])
        texts = vstack([states, *(self._questions[index] for index in np.unique(asked))], format="csr")
        vectors = texts @ self.table
        slopes = np.zeros_like(vectors)
        start = len(batch)
        for index in np.unique(asked):
            members = np.flatnonzero(asked == index).tolist()
            end = start + self._questions[index].shape[0]
            targets = np.array([batch[member].target for member in members])
            slopes[members], slopes[start + 1 : end] = self._slopes(
                vectors[members] + vectors[start], vectors[start + 1 : end], targets
            )
            slopes[start] = slopes[members].sum(axis=0)
            start = end
        self._update(texts, slopes, rate)

    def _slopes(self, inputs: Floats, options: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The gradient of the cross-entropy by the hidden layer's inputs, and by the options' vectors."""
        gates = (inputs > 0) * self._dropout(inputs.shape, UNIT_DROPOUT)
        hidden = inputs * gates
        errors = softmax(hidden @ options.T) - targets
        return (errors @ options) * gates, errors.T @ hidden

    def _update(self, texts: csr_array, slopes: Floats, rate: float) -> None:
        rows, places = np.unique(texts.indices, return_inverse=True)
        gradient = csr_array((texts.data, places, texts.indptr), (len(slopes), len(rows))).T @ slopes
        self._squares[rows] += np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1]
        gradient *= (rate / np.sqrt(self._squares[rows]))[:, None]
        self.table[rows] -= gradient

    def _dropout(self, shape: tuple[int, ...], share: float) -> Floats:
        return (self._rng.random(shape, np.float32) >= share) / np.float32(1 - share)
