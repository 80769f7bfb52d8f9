"""Names for the arrays that statistics pass around, and the way out of them into JSON."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def number(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None


def mean(values: NDArray[Any]) -> float | None:
    """Of the values that are known; None if there are none."""
    known = values[~np.isnan(values)]
    return number(known.mean(dtype=float)) if len(known) else None


def median(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return number(np.median(known)) if len(known) else None
