"""Which rows teach most: unsure ones that stand for many others, and likely examples of options that have few."""

from collections import Counter

import numpy as np

from ...backends.families.trained import Floats, Ints

_SHORTLIST = 4  # times the rows wanted
_MOST_COMPARED = 3000
_FEW = 2  # examples of an option
_TRIES = 3  # for an option that the file may not hold at all


def pick_informative(probs: Floats, vectors: Floats, taught: Ints, count: int) -> list[int]:
    """Of the rows with the smallest margins, each time the one nearest to the most doubt that no label is near yet."""
    best_two = np.partition(probs, -2, axis=1)[:, -2:]
    doubt = (1 - best_two[:, 1] + best_two[:, 0]).astype(np.float32)
    doubt[taught] = 0
    order = np.argsort(-doubt, kind="stable")
    shortlist, compared = order[: min(_SHORTLIST * count, len(order) - len(taught))], order[:_MOST_COMPARED]
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    likeness = units[shortlist] @ units[compared].T
    covered = (units[taught] @ units[compared].T).max(0, initial=0)
    picked: list[int] = []
    for _ in range(min(count, len(shortlist))):
        gains = np.square((likeness - covered).clip(min=0)) @ doubt[compared]
        gains[picked] = -1
        picked.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[picked[-1]])
    return list(shortlist[picked].tolist())


def pick_rare(probs: Floats, taught: Ints, examples: Ints, tries: Counter[int], count: int) -> list[int]:
    """The likeliest row of each option that has few `examples`. `tries` counts such picks by option."""
    picked: list[int] = []
    allowed = _TRIES + len(taught) // 100
    rare = [option for option in np.flatnonzero(examples < _FEW).tolist() if tries[option] < allowed]
    for option in sorted(rare, key=lambda option: (examples[option], tries[option]))[:count]:
        likely = probs[:, option].copy()
        likely[[*taught, *picked]] = -1
        picked.append(int(likely.argmax()))
        tries[option] += 1
    return picked
