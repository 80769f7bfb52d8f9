"""Intervals. Where items come in clusters, such as the questions of one case, they widen to match."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from .arrays import Flags, Floats, Ints

Bounds = tuple[float, float]


class Mean(NamedTuple):
    mean: float
    interval: list[float] | None  # None for a single value


def t_quantile(n: int, level: float) -> float:
    return float(stdtrit(n - 1, (1 + level) / 2)) if n > 1 else math.inf


def around(centre: float, margin: float, bounds: Bounds) -> list[float]:
    return [round(float(max(bounds[0], centre - margin)), 6), round(float(min(bounds[1], centre + margin)), 6)]


def share_interval(successes: float, n: float, level: float = 0.95) -> list[float]:
    """Wilson's interval."""
    if not n:
        return [0.0, 1.0]
    z = float(ndtri((1 + level) / 2))
    margin = z * math.sqrt(max(0, successes * (n - successes)) / n + z**2 / 4)
    return around((successes + z**2 / 2) / (n + z**2), margin / (n + z**2), (0, 1))


def mean_interval(values: Sequence[float], level: float = 0.95, bounds: Bounds | None = None) -> Mean:
    """Student's interval. Equal values within `bounds` allow for the share of others that could have been missed."""
    n, centre = len(values), float(np.mean(values))
    if n < 2:
        return Mean(round(centre, 6), None)
    margin = t_quantile(n, level) * float(np.std(values, ddof=1)) / math.sqrt(n)
    interval = around(centre, margin, bounds or (-math.inf, math.inf))
    if bounds and min(values) == max(values):
        missed = share_interval(0, n, level)[1]
        interval = [round(centre + missed * (bound - centre), 6) for bound in bounds]
    return Mean(round(centre, 6), interval)


def paired_difference(
    a: Sequence[float], b: Sequence[float], level: float = 0.95, bounds: Bounds | None = None
) -> Mean:
    """The mean of a - b."""
    span = bounds and (bounds[0] - bounds[1], bounds[1] - bounds[0])
    return mean_interval([x - y for x, y in zip(a, b, strict=True)], level, span)


def excludes_zero(interval: Sequence[float] | None) -> bool:
    return interval is not None and not interval[0] <= 0 <= interval[1]


def _cluster_sums(values: Floats, cluster: Ints) -> tuple[Floats, Ints]:
    """By cluster: the sum of the deviations from the mean, and the size."""
    sizes = np.bincount(cluster)
    return np.bincount(cluster, values - values.mean())[sizes > 0].astype(float), sizes[sizes > 0]


def clustered_share(hits: Flags, cluster: Ints, level: float) -> list[float] | None:
    """Wilson's interval, on the number of independent items that would be as informative as these."""
    if not (n := len(hits)):
        return None
    share = float(hits.mean())
    sums, sizes = _cluster_sums(hits.astype(float), cluster)
    if share in (0, 1) or len(sizes) == 1:  # nothing shows how alike a cluster's items are, so assume the worst
        effective = n**2 / float(np.square(sizes).sum())
    else:
        effective = n / max(1, float(np.square(sums).sum()) / (n * share * (1 - share)))
    return share_interval(share * effective, effective, level)


def clustered_difference(a: Flags, b: Flags, cluster: Ints, level: float) -> list[float]:
    """For the share of a less the share of b. One imagined win for each side keeps a few wins from deciding."""
    gaps = np.append(a.astype(float) - b, (1, -1))
    last = cluster.max(initial=0)
    sums, sizes = _cluster_sums(gaps, np.append(cluster, (last + 1, last + 2)))
    margin = t_quantile(len(sizes) - 2, level) * math.sqrt(np.square(sums).sum()) / len(gaps)
    return around(gaps.mean(), margin, (-1, 1))
