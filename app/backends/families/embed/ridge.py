"""Kernel ridge regression from points to a score for each option, with the kernel exp(-squared distance).

A point's first W columns are the whole state's vector, which has the same length in every point. Only they are
stretched; the other columns are its fields.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, lapack

from ....stopping import check_stop
from ..trained import Floats, Ints
from .space import squared_distances

_CHUNK = 1024
_SAMPLE = 10_000  # rows that a spread is measured on
_SHARPNESS = 1.2  # how much longer a stretched vector is
_SHRINKAGE = 3.0  # of the spread within options towards a sphere
_PULL, _PULL_ROWS = 0.4, 8  # a centre moves towards its option's mean: half of this far when the option has 8 rows
_MOST_WEIGHT = 10  # of a merged centre; more would leave too little ridge for fp32


class _Measures(NamedTuple):
    length: float  # of a stretched vector
    unstretch: Floats  # (W, W): a vector times this, times a centre, is its product with that centre unstretched
    plain_lengths: Floats  # of the centres unstretched


@dataclass(frozen=True)
class Ridge:
    stretch: Floats  # (W, W)
    centres: Floats  # (centres, columns), stretched
    weights: Floats  # (centres, options)
    prior: Floats  # (W, options): a linear part of the scores, which the kernel's part corrects

    def score(self, points: Floats) -> tuple[Floats, Floats]:
        """Scores, (points, options), near 1 for a sure option; and the nearest centre's similarity, up to 1."""
        if len(points) > _CHUNK:
            chunks = (self.score(points[at : at + _CHUNK]) for at in range(0, len(points), _CHUNK))
            scores, nearest = map(np.concatenate, zip(*chunks, strict=True))
            return scores, nearest
        check_stop()
        width, measures = len(self.stretch), self._measures
        whole, centres = points[:, :width], self.centres[:, :width]
        square, turned = whole[0] @ whole[0], whole @ self.stretch
        turned *= 2 * measures.length / np.sqrt((turned * turned).sum(1, keepdims=True))
        distances = 2 * measures.length**2 - turned @ centres.T
        # Similarity is taken without the stretch, which hides much of what sets a stranger apart.
        similarity = whole @ measures.unstretch @ centres.T * (square**0.5 / measures.plain_lengths)
        if points.shape[1] > width:
            by_fields = squared_distances(points[:, width:], self.centres[:, width:])
            distances += by_fields
            similarity -= by_fields / 2
        return _kernel(distances) @ self.weights + whole @ self.prior, similarity.max(1) + (1 - square)

    @cached_property
    def _measures(self) -> _Measures:
        inverse = np.linalg.inv(self.stretch)
        centres = self.centres[:, : len(inverse)]
        return _Measures(_length(centres), inverse.T, np.linalg.norm(centres @ inverse, axis=1))


def fit_ridge(points: Floats, targets: Floats, prior: Floats, penalties: Sequence[float], most: int) -> Ridge:
    """The options for each penalty stand side by side. Past `most` points, like ones merge, so the cost is linear."""
    labels = np.where(targets.any(1), targets.argmax(1), -1)
    stretch = _fit_stretch(points[:, : len(prior)], labels)
    parts = _centres(points, targets - points[:, : len(prior)] @ prior, labels, stretch, most)
    centres, rest, counts = map(np.concatenate, zip(*parts, strict=True))
    weights = _solve(centres, rest, [penalty / counts.clip(max=_MOST_WEIGHT) for penalty in penalties])
    return Ridge(stretch, centres, weights, np.tile(prior, len(penalties)))


def fit_plain_ridge(points: Floats, targets: Floats, penalty: float) -> Ridge:
    """On a few points as they are. Names alone show nothing of the texts to come that a stretch could use."""
    width, weights = points.shape[1], _solve(points, targets, [np.full(len(points), penalty)])
    return Ridge(np.eye(width, dtype=np.float32), points, weights, np.zeros((width, targets.shape[1]), np.float32))


def _solve(centres: Floats, targets: Floats, penalties: Sequence[Floats]) -> Floats:
    kernel, weights = _kernel(squared_distances(centres, centres)), []
    for number, penalty in enumerate(penalties, 1):
        check_stop()
        system = kernel if number == len(penalties) else kernel.copy()
        np.fill_diagonal(system, 1 + penalty)
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        weights.append(cho_solve(factor, targets, check_finite=False))
    return np.ascontiguousarray(np.hstack(weights))


def _kernel(distances: Floats) -> Floats:
    """In place. Values too small for fp32's usual form would slow every product with them."""
    np.minimum(distances, 15, out=distances)
    return np.exp(np.negative(distances, out=distances), out=distances)


def _length(vectors: Floats) -> float:
    return float(np.linalg.norm(vectors[0]))


def _with_whole(points: Floats, whole: Floats, length: float) -> Floats:
    """`points` with these first columns, at that length."""
    return np.hstack([whole * (length / np.linalg.norm(whole, axis=1, keepdims=True)), points[:, whole.shape[1] :]])


def _by_label(labels: Ints) -> list[Ints]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _fit_stretch(vectors: Floats, labels: Ints) -> Floats:
    """Widens the directions in which these texts differ most, then narrows those in which one option's rows vary."""
    step = len(vectors) // _SAMPLE + 1
    centred, labels = vectors[::step] - vectors[::step].mean(0), labels[::step]
    identity = np.eye(vectors.shape[1], dtype=np.float32)
    sizes, axes = _principal_axes(centred)
    widening = identity + (axes * ((1 + 10 * len(identity) * sizes / (sizes.sum() + 1e-9)) ** 0.25 - 1)) @ axes.T
    offsets = np.concatenate([centred[rows] - centred[rows].mean(0) for rows in _by_label(labels)]) @ widening
    spread = offsets.T @ offsets
    spread *= len(identity) / (spread.trace() + 1e-3) / _SHRINKAGE
    stretch: Floats = widening @ lapack.strtri(cholesky(identity + spread, check_finite=False))[0]
    return stretch


def _principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The sum of squares along each axis, and the axes as columns. Few rows have few axes, which is quicker."""
    if len(centred) >= centred.shape[1]:
        sizes, axes = np.linalg.eigh(centred.T @ centred)
        return sizes.clip(min=0), axes
    sizes, mixes = np.linalg.eigh(centred @ centred.T)
    kept = sizes > max(1e-5 * sizes[-1], 1e-6)
    return sizes[kept], centred.T @ mixes[:, kept] / np.sqrt(sizes[kept])


def _centres(
    points: Floats, targets: Floats, labels: Ints, stretch: Floats, most: int
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each label: centres, their mean targets, and how many points each stands for. Common labels merge first."""
    groups, width = _by_label(labels), len(stretch)
    sizes, length = np.array([len(rows) for rows in groups]), _SHARPNESS * _length(points[:, :width])
    cap = max(1, bisect(range(1, most + 1), most, key=lambda cap: np.minimum(sizes, cap).sum()))
    for rows in groups:
        check_stop()
        own = _with_whole(points[rows], points[rows, :width] @ stretch, length), targets[rows], np.ones(len(rows))
        centres, means, counts = own if len(rows) <= cap else _merged(*own[:2], cap)
        middle = centres[:, :width].mean(0, keepdims=True)
        pull = _PULL * _PULL_ROWS / (_PULL_ROWS + len(rows)) * length / _length(middle)
        yield _with_whole(centres, centres[:, :width] + pull * middle, length), means, counts


def _merged(points: Floats, targets: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """Each point joins the nearest of `count` drawn at random."""
    from scipy.sparse import csr_array

    seeds = points[np.random.default_rng(0).permutation(len(points))[:count]]
    nearest = [squared_distances(points[at : at + _CHUNK], seeds).argmin(1) for at in range(0, len(points), _CHUNK)]
    _, centre, counts = np.unique(np.concatenate(nearest), return_inverse=True, return_counts=True)
    means = csr_array(((1 / counts[centre]).astype(np.float32), (centre, np.arange(len(points)))))
    return means @ points, means @ targets, counts.astype(float)
