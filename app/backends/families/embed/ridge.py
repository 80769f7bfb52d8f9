"""Kernel ridge regression from points to a score for each option, with the kernel exp(-squared distance)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....stopping import check_stop
from ..trained import Floats, Ints
from .space import squared_distances

_CHUNK = 1024
_SHRINKAGE = 3.0  # of the spread within options towards a sphere
_SHRINKAGE_ROWS = 1500  # with fewer rows than about this, that spread is itself uncertain
_MOST_WEIGHT = 10  # of a merged centre; more would leave too little ridge for fp32


@dataclass(frozen=True)
class Ridge:
    stretch: Floats  # (width, width) for the whole state's columns; narrows the ways in which one option's rows vary
    centres: Floats  # (centres, all columns), stretched
    weights: Floats  # (centres, options)

    @cached_property
    def _squares(self) -> Floats:
        squares: Floats = np.einsum("ij,ij->i", self.centres, self.centres)
        return squares

    def score(self, points: Floats) -> tuple[Floats, Floats]:
        """Scores, (points, options), near 1 for a sure option; and the nearest centre's similarity, up to 1."""
        scores, nearest = [], []
        for at in range(0, len(points), _CHUNK):
            check_stop()
            distances = squared_distances(
                _stretched(points[at : at + _CHUNK], self.stretch), self.centres, self._squares
            )
            nearest.append(1 - distances.min(1) / 2)
            scores.append(_kernel(distances) @ self.weights)
        return np.concatenate(scores), np.concatenate(nearest)


def fit_ridge(points: Floats, targets: Floats, width: int, penalties: Sequence[float], most: int) -> Ridge:
    """The weights for each penalty stand side by side. Past `most` points, like ones merge, so the cost is linear."""
    from scipy.linalg import cho_factor, cho_solve

    labels = np.where(targets.any(1), targets.argmax(1), -1)
    stretch = _fit_stretch(points[:, :width], labels)
    if len(points) > most:
        merged = zip(*_merged(points, targets, labels, stretch, most), strict=True)
        centres, targets, counts = map(np.concatenate, merged)
    else:
        centres, counts = _stretched(points, stretch), np.ones(len(points))
    kernel, weights = _kernel(squared_distances(centres, centres)), []
    for number, penalty in enumerate(penalties, 1):
        check_stop()
        system = kernel if number == len(penalties) else kernel.copy()
        np.fill_diagonal(system, 1 + penalty / counts.clip(max=_MOST_WEIGHT))
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        weights.append(cho_solve(factor, targets, check_finite=False))
    return Ridge(stretch, centres, np.ascontiguousarray(np.hstack(weights)))


def _kernel(distances: Floats) -> Floats:
    """In place. Values too small for fp32's usual form would slow every product with them."""
    np.clip(distances, 0, 15, out=distances)
    return np.exp(np.negative(distances, out=distances), out=distances)


def _stretched(points: Floats, stretch: Floats) -> Floats:
    """The whole state's part keeps its length."""
    whole = points[:, : len(stretch)]
    turned = whole @ stretch
    turned *= np.linalg.norm(whole, axis=1, keepdims=True) / np.linalg.norm(turned, axis=1, keepdims=True)
    return np.hstack([turned, points[:, len(stretch) :]])


def _by_label(labels: Ints) -> list[Ints]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _fit_stretch(vectors: Floats, labels: Ints) -> Floats:
    from scipy.linalg import cholesky, lapack

    width, step = vectors.shape[1], len(vectors) // 20_000 + 1
    vectors, labels = vectors[::step], labels[::step]
    offsets = np.concatenate([vectors[rows] - vectors[rows].mean(0) for rows in _by_label(labels)])
    spread = offsets.T @ offsets
    spread *= width / (spread.trace() + 1e-3) / (_SHRINKAGE * (1 + _SHRINKAGE_ROWS / len(vectors)))
    spread[np.diag_indices(width)] += 1
    return np.ascontiguousarray(lapack.strtri(cholesky(spread, check_finite=False))[0])


def _merged(
    points: Floats, targets: Floats, labels: Ints, stretch: Floats, most: int
) -> Iterator[tuple[Floats, Floats, Ints]]:
    """For each label: centres, their mean targets, and how many points each stands for. Rare labels keep more."""
    from scipy.sparse import csr_array

    groups, rng = _by_label(labels), np.random.default_rng(0)
    sizes = np.array([len(rows) for rows in groups])
    cap = max((cap for cap in range(1, most + 1) if np.minimum(sizes, cap).sum() <= most), default=1)
    for rows in groups:
        check_stop()
        own = _stretched(points[rows], stretch)
        seeds = own[rng.permutation(len(rows))[:cap]]
        nearest = [squared_distances(own[at : at + _CHUNK], seeds).argmin(1) for at in range(0, len(own), _CHUNK)]
        _, centre, counts = np.unique(np.concatenate(nearest), return_inverse=True, return_counts=True)
        means = csr_array(((1 / counts[centre]).astype(np.float32), (centre, np.arange(len(rows)))))
        centres = means @ own
        whole = centres[:, : len(stretch)]
        whole *= np.linalg.norm(own[0, : len(stretch)]) / np.linalg.norm(whole, axis=1, keepdims=True)
        yield centres, means @ targets[rows], counts
