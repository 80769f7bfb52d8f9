"""Learning from unlabelled rows too: a head's answers are averaged among neighbours, and a second head learns those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from ...backends.families.embed import Embedding, Encoder, Head, fit_head
from ...backends.families.trained import Floats, Ints
from ...stopping import check_stop

_MOST_ROWS = 7000
_NEIGHBOURS, _HOPS = 8, 4
_ROWS_AN_OPTION = 4 * _NEIGHBOURS  # with fewer, a row's neighbours are mostly of other options
_CHUNK = 1024


def suits(head: Head, labelled: int, unlabelled: int) -> bool:
    """Neighbours share a topic. They need not share a score, a yes, or what a record's fields decide."""
    is_topic = head.question.type == "choice" and not head.space.fields and not head.cannot_judge
    return is_topic and unlabelled >= max(2 * labelled, _ROWS_AN_OPTION * len(head.question.options))


def spread(
    encoder: Encoder, head: Head, examples: Sequence[Embedding], targets: Floats, unlabelled: Sequence[Embedding]
) -> tuple[Head, Ints]:
    """The second head, and which of the unlabelled rows it learnt."""
    first = head.predict(unlabelled)
    used = np.flatnonzero([not flags for flags in first.flags])[: max(0, _MOST_ROWS - len(examples))]
    rows = [*examples, *(unlabelled[at] for at in used)]
    averaging = _graph(np.array([row.vector for row in rows]))
    shares = np.vstack([targets, first.probs[used]]).astype(np.float32)
    for _ in range(_HOPS):
        shares = averaging @ shares
        shares[: len(examples)] = targets
    shares[shares.sum(1) < 0.5] = 0  # mostly among rows that no option fits
    second = fit_head(encoder, head.question, rows, shares, folds=np.arange(len(rows)) % 2).head
    # Only the first head was calibrated on real labels.
    return replace(second, temperature=head.temperature), used


def _graph(vectors: Floats) -> csr_array:
    """Weights that add up to 1 for each row: on its nearest others, and on those that it is nearest to."""
    centred = vectors - vectors.mean(0)
    units = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
    nearest, weights, count = [], [], min(_NEIGHBOURS, len(units) - 1)
    for at in range(0, len(units), _CHUNK):
        check_stop()
        likeness = units[at : at + _CHUNK] @ units.T
        np.fill_diagonal(likeness[:, at:], -1)
        nearest.append(np.argpartition(-likeness, count - 1)[:, :count])
        weights.append(np.take_along_axis(likeness, nearest[-1], 1).clip(min=1e-3) ** 3)
    links = np.repeat(np.arange(len(units)), count), np.concatenate(nearest).ravel()
    one_way = csr_array((np.concatenate(weights).ravel(), links), shape=(len(units), len(units)))
    both = one_way + one_way.T
    return csr_array(both / both.sum(1)[:, None])
