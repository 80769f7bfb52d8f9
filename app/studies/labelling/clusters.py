"""Groups of like messages, with their typical words and examples, to help in naming the options."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy.cluster.vq import kmeans2

from ...backends.families.embed import Embedding
from ...decisions import Json, as_text
from ..runs.stored import shortened

MOST_ROWS = 1500
_WIDTH, _ROWS_A_CLUSTER = 40, 8
_WORDS, _EXAMPLES = 5, 3
_WORD = re.compile(r"[^\W\d_][\w'’-]{2,30}")


class Cluster(BaseModel):
    share: float
    words: list[str]
    examples: list[str]


def find_clusters(states: Sequence[Json], embeddings: Sequence[Embedding], count: int) -> list[Cluster]:
    """Largest first."""
    vectors = np.array([one.vector for one in embeddings])
    centred = vectors - vectors.mean(0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_WIDTH:]
    points /= np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9)
    with warnings.catch_warnings(action="ignore"):  # about clusters that end up empty
        centres, member = kmeans2(points, max(1, min(count, len(points) // _ROWS_A_CLUSTER)), 20, minit="++", rng=0)
    texts = list(map(_text, states))
    words = [sorted(set(_WORD.findall(text[:2000].lower()))) for text in texts]
    everywhere = Counter(word for some in words for word in some)
    found = []
    for cluster in np.unique(member):
        rows = np.flatnonzero(member == cluster)
        inside = Counter(word for row in rows for word in words[row])
        weights = {word: n * math.log(n / len(rows) / (everywhere[word] / len(texts))) for word, n in inside.items()}
        central = rows[np.argsort(-points[rows] @ centres[cluster])]
        typical = sorted(weights, key=weights.__getitem__, reverse=True)[:_WORDS]
        examples = [shortened(texts[row]) for row in central[:: max(1, len(rows) // 8)][:_EXAMPLES]]
        found.append(Cluster(share=len(rows) / len(texts), words=typical, examples=examples))
    return sorted(found, key=lambda cluster: -cluster.share)


def _text(state: Json) -> str:
    return " · ".join(filter(None, map(as_text, state.values()))) if isinstance(state, dict) else as_text(state)
