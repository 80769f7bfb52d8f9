"""From embeddings to the points that a head compares: the whole state, then each field that bears on the labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..trained import Floats
from .fields import MOST_FIELDS, Embedding

_FIELD_WIDTH = 96  # at most; a field with a few values needs no more than their count
_SAMPLE = 2000  # rows that a field's axes come from
_WEIGHING_SAMPLE = 400
_FEWEST_TO_WEIGH = 12
_USUAL_WEIGHT = 0.15
_LEAST_WEIGHT = 0.004  # a field with less is left out
_CHUNK = 4096


class Field(NamedTuple):
    mean: Floats  # (encoder's width,)
    axes: Floats  # (encoder's width, width), orthonormal
    scale: float

    def points(self, vectors: Floats) -> Floats:
        """The last column is what the axes miss, which sets a new or absent value apart from the known ones."""
        centred = vectors - self.mean
        along = centred @ self.axes
        missed = np.linalg.norm(centred - along @ self.axes.T, axis=1)
        return np.column_stack([along, missed]) * np.float32(self.scale)


class Space(NamedTuple):
    whole: float  # the scale of the whole state's vector
    fields: Mapping[str, Field]

    def points(self, embeddings: Sequence[Embedding]) -> Floats:
        if not self.fields:
            return self.blocks(embeddings)[0]
        chunks = (embeddings[at : at + _CHUNK] for at in range(0, len(embeddings), _CHUNK))
        return np.concatenate([np.hstack(self.blocks(chunk)) for chunk in chunks])

    def blocks(self, embeddings: Sequence[Embedding]) -> list[Floats]:
        whole = np.array([one.vector for one in embeddings]) * np.float32(self.whole)
        return [whole, *(one.points(_column(embeddings, path, len(one.mean))) for path, one in self.fields.items())]


def fit_space(embeddings: Sequence[Embedding], targets: Floats) -> Space:
    chosen = np.random.default_rng(0).permutation(len(embeddings))[:_SAMPLE]
    sample = [embeddings[row] for row in chosen]
    paths = [path for path, _ in Counter(path for one in sample for path in one.fields).most_common(MOST_FIELDS)]
    fields = {path: field for path in paths if (field := _fit_field(sample, path))}
    if len(paths) < 2 and all(path[0] != "#" for path in paths):
        return Space(1, {})
    weights = np.array([1, *[_USUAL_WEIGHT / max(1, len(fields)) ** 0.5] * len(fields)])
    if fields and len(sample) >= _FEWEST_TO_WEIGH:
        blocks = Space(1, fields).blocks(sample[:_WEIGHING_SAMPLE])
        weights = _weigh(blocks, targets[chosen[:_WEIGHING_SAMPLE]], weights)
    kept = ((*item, weight) for item, weight in zip(fields.items(), weights[1:], strict=True) if weight > _LEAST_WEIGHT)
    scaled = {path: field._replace(scale=float(field.scale * weight**0.5)) for path, field, weight in kept}
    return Space(float(weights[0] ** 0.5), scaled)


def squared_distances(a: Floats, b: Floats) -> Floats:
    distances: Floats = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return distances


def _column(embeddings: Sequence[Embedding], path: str, width: int) -> Floats:
    absent = np.zeros(width, np.float32)
    return np.array([one.fields.get(path, absent) for one in embeddings])


def _fit_field(sample: Sequence[Embedding], path: str) -> Field | None:
    """Scaled so that two rows' squared distance is 1 on average. None for a field that never varies."""
    vectors = _column(sample, path, next(len(one.fields[path]) for one in sample if path in one.fields))
    mean = vectors.mean(0)
    spreads, axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean) / len(vectors))
    kept = np.flatnonzero(spreads > max(spreads[-1] * 1e-4, 1e-8))[-_FIELD_WIDTH:]
    return Field(mean, axes[:, kept], float(2 * spreads[kept].sum()) ** -0.5) if len(kept) else None


def _weigh(blocks: Sequence[Floats], targets: Floats, usual: Floats) -> Floats:
    """The weight of each block's squared distance that makes the labels likeliest under a Gaussian process."""
    from scipy.optimize import minimize

    distances = np.array([squared_distances(block, block).clip(min=0) for block in blocks], np.float64)
    labels = (targets - targets.mean(0)).astype(np.float64)
    if not labels.any():
        return usual
    count, start = len(labels), np.log([*usual, 0.1])
    outputs = min(4, max(1, int(targets.any(0).sum()) - 1))  # many sparse columns are not that much evidence

    def loss(logs: Floats) -> tuple[float, Floats]:
        """Of the weights' logarithms, and last the noise's. The signal's size is at its best value throughout."""
        weights, noise = np.exp(logs[:-1]), np.exp(logs[-1])
        kernel = np.exp(-np.tensordot(weights, distances, 1))
        noisy = kernel + noise * np.eye(count)
        inverse = np.linalg.inv(noisy)
        solved = inverse @ labels
        misfit = (solved * labels).sum()
        by_kernel = inverse - count / misfit * solved @ solved.T
        slopes = np.append(-weights * np.tensordot(distances, by_kernel * kernel, 2), noise * by_kernel.trace())
        value = np.linalg.slogdet(noisy)[1] + count * np.log(misfit)
        return outputs * value + 0.1 * np.square(logs - start).sum(), outputs * slopes + 0.2 * (logs - start)

    # The whole state always counts a little, so that a strange one is noticed.
    bounds = [(-3, 0.5), *[(-8, 1.5)] * (len(blocks) - 1), (-3, 2)]
    weights: Floats = np.exp(minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 25}).x[:-1])
    return weights
