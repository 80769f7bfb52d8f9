"""Kernel ridge regression from points to a score for each option, with the kernel exp(-squared distance)."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....stopping import check_stop
from ..trained import Floats, Ints
from .space import squared_distances

_CHUNK = 1024
_SAMPLE = 20_000  # rows that a spread is measured on
_SHRINKAGE = 3.0  # of the spread within options towards a sphere
_PULL, _PULL_ROWS = 0.4, 8  # a centre moves towards its option's mean: half of this far when the option has 8 rows
_MOST_WEIGHT = 10  # of a merged centre; more would leave too little ridge for fp32


@dataclass(frozen=True)
class Ridge:
    stretch: Floats  # (width, width) for the whole state's columns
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


def emphasis_of(vectors: Floats) -> Floats:
    """(width, width): it widens the directions in which these texts differ most, which are those of their domain."""
    spreads, axes = np.linalg.eigh(np.cov(vectors[:: len(vectors) // _SAMPLE + 1].T))
    emphasis: Floats = (axes * (spreads.clip(min=0) / (spreads.mean() + 1e-12) + 0.1) ** 0.25).astype(np.float32)
    return emphasis


def fit_ridge(points: Floats, targets: Floats, emphasis: Floats | int, penalties: Sequence[float], most: int) -> Ridge:
    """The weights for each penalty stand side by side. Past `most` points, like ones merge, so the cost is linear.

    With the whole state's width in place of an `emphasis`, the points are taken as they are.
    """
    from scipy.linalg import cho_factor, cho_solve

    if isinstance(emphasis, int):
        stretch, centres, counts = np.eye(emphasis, dtype=np.float32), points, np.ones(len(points))
    else:
        labels = np.where(targets.any(1), targets.argmax(1), -1)
        stretch = _fit_stretch(points, labels, emphasis)
        centres, targets, counts = map(
            np.concatenate, zip(*_centres(points, targets, labels, stretch, most), strict=True)
        )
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
    return _with_whole(points, points[:, : len(stretch)] @ stretch, float(np.linalg.norm(points[0, : len(stretch)])))


def _with_whole(points: Floats, whole: Floats, length: float) -> Floats:
    """`points` with these first columns, at that length."""
    return np.hstack([whole * (length / np.linalg.norm(whole, axis=1, keepdims=True)), points[:, whole.shape[1] :]])


def _by_label(labels: Ints) -> list[Ints]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _fit_stretch(points: Floats, labels: Ints, emphasis: Floats) -> Floats:
    """The emphasis, then a narrowing of the ways in which one option's rows vary."""
    from scipy.linalg import cholesky, lapack

    width, step = len(emphasis), len(points) // _SAMPLE + 1
    vectors, labels = points[::step, :width] @ emphasis, labels[::step]
    offsets = np.concatenate([vectors[rows] - vectors[rows].mean(0) for rows in _by_label(labels)])
    spread = offsets.T @ offsets
    spread *= width / (spread.trace() + 1e-3) / _SHRINKAGE
    spread[np.diag_indices(width)] += 1
    stretch: Floats = emphasis @ lapack.strtri(cholesky(spread, check_finite=False))[0]
    return stretch


def _centres(
    points: Floats, targets: Floats, labels: Ints, stretch: Floats, most: int
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each label: centres, their mean targets, and how many points each stands for. Common labels merge first."""
    groups, width = _by_label(labels), len(stretch)
    sizes, length = np.array([len(rows) for rows in groups]), float(np.linalg.norm(points[0, :width]))
    cap = max(1, bisect(range(1, most + 1), most, key=lambda cap: np.minimum(sizes, cap).sum()))
    for rows in groups:
        check_stop()
        own = _stretched(points[rows], stretch), targets[rows], np.ones(len(rows))
        centres, means, counts = own if len(rows) <= cap else _merged(*own[:2], cap)
        middle = centres[:, :width].mean(0)
        pull = _PULL * _PULL_ROWS / (_PULL_ROWS + len(rows)) * length / float(np.linalg.norm(middle))
        yield _with_whole(centres, centres[:, :width] + pull * middle, length), means, counts


def _merged(points: Floats, targets: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """Each point joins the nearest of `count` drawn at random."""
    from scipy.sparse import csr_array

    seeds = points[np.random.default_rng(0).permutation(len(points))[:count]]
    nearest = [squared_distances(points[at : at + _CHUNK], seeds).argmin(1) for at in range(0, len(points), _CHUNK)]
    _, centre, counts = np.unique(np.concatenate(nearest), return_inverse=True, return_counts=True)
    means = csr_array(((1 / counts[centre]).astype(np.float32), (centre, np.arange(len(points)))))
    return means @ points, means @ targets, counts.astype(float)
