"""The family `embed`: a frozen sentence encoder, and a small head for each question.

    encoder = load_encoder(choose_encoder(states), settings)   # shared by all who load it; safe from several threads
    embeddings = encoder.embed(states[:256])                   # an `Embedding` a state, in pieces of any size
    head = fit_head(encoder, question, embeddings, targets_of(question, keys)).head
    head.predict(embeddings)                                   # the served model's probabilities and flags
    model = trained_model(encoder, {"topic": head}, trained_on=frozenset(map(state_hash, states[:256])))

`fit_head` takes any number of examples, none included, and also returns out-of-fold probabilities. A key of None marks
a row that is out of scope. `Embedding.vector` is the whole state, for clustering and search. To make `model` a folder
that the lab finds, see `studies.training.folders`.
"""

from .checkpoint import trained_model
from .choice import choose_encoder
from .encoder import Encoder, load_encoder
from .fields import Embedding
from .fitting import Fit, fit_head, targets_of
from .head import Head, Predictions

__all__ = [
    "Embedding",
    "Encoder",
    "Fit",
    "Head",
    "Predictions",
    "choose_encoder",
    "fit_head",
    "load_encoder",
    "targets_of",
    "trained_model",
]
