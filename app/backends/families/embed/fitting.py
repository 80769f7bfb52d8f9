"""Fitting a head. Each option's name is one more example, and cross-validation sets the rest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ....decisions import Question
from ...training import FOLDS, assign_folds
from ..trained import Floats, Ints, fit_floor, fit_temperature, is_right, softmax
from .encoder import Encoder
from .fields import Embedding
from .head import Head, familiarity, logits_of
from .names import moved_towards, name_texts, says_something
from .ridge import fit_plain_ridge, fit_ridge
from .space import Space, fit_space
from .threads import one_thread

MOST_CENTRES = 10_000
_MOST_CENTRES_IN_A_FOLD = 4000
_PRIOR_ROWS = 20  # examples of each option, at which likeness to the names counts half
_PENALTIES = (0.12, 0.6, 2.0)  # the larger suit noisy labels
_USUAL_TEMPERATURE = 0.11
_NAMES_TEMPERATURE = 0.07  # scores from names alone lie closer together
_TRUST = 3


class Fit(NamedTuple):
    head: Head
    out_of_fold: Floats  # (examples, options): probabilities from heads that had not learnt the example


def targets_of(question: Question, keys: Sequence[str | None]) -> Floats:
    """(examples, options), from each example's right option, or None where none fits."""
    places = {key: place for place, key in enumerate((*question.keys, None))}
    return np.eye(len(places), len(question.keys), dtype=np.float32)[[places[key] for key in keys]]


@one_thread()
def fit_head(
    encoder: Encoder,
    question: Question,
    examples: Sequence[Embedding] = (),
    targets: Floats | None = None,
    *,
    folds: Ints | None = None,
    unlabelled: Sequence[Embedding] = (),
    report: Callable[[float], None] = lambda share: None,
) -> Fit:
    """Give `folds`, from `assign_folds`, where examples repeat. `unlabelled` states help while labels are very few."""
    targets = targets_of(question, []) if targets is None else targets.astype(np.float32, copy=False)
    texts = name_texts(question)
    named = np.array(list(map(says_something, texts)))
    cannot_judge = _cannot_judge(question, named, targets.sum(0) > 0)
    is_named_choice = question.type == "choice" and named.all()
    names, name_targets = encoder.embed_texts(texts), np.eye(len(texts), dtype=np.float32)
    if unlabelled and is_named_choice:
        names = moved_towards(names, np.array([one.vector for one in unlabelled]))
    if not examples:
        ridge = fit_plain_ridge(names, name_targets, _PENALTIES[0])
        temperature = _USUAL_TEMPERATURE if unlabelled else _NAMES_TEMPERATURE
        return Fit(Head(question, Space(1, {}), ridge, temperature, None, cannot_judge), targets)

    space = fit_space(examples, targets)
    points = _with_names(space.points(examples), names[named] * np.float32(space.whole))
    all_targets = np.vstack([targets, name_targets[named]])
    prior = _prior(names, len(examples) / len(names)) * np.float32(is_named_choice / space.whole)

    folds = assign_folds(range(len(examples)), targets.argmax(1)) if folds is None else folds
    scores = np.zeros((len(examples), len(_PENALTIES), len(texts)), np.float32)
    nearest = np.zeros(len(examples), np.float32)
    for fold in np.unique(folds):
        report(fold / (FOLDS + 2))
        tested = np.flatnonzero(folds == fold)
        if len(taught := np.delete(np.arange(len(points)), tested)):
            ridge = fit_ridge(points[taught], all_targets[taught], prior, _PENALTIES, _MOST_CENTRES_IN_A_FOLD)
            found, nearest[tested] = ridge.score(points[tested])
            scores[tested] = found.reshape(len(tested), len(_PENALTIES), -1)

    report(FOLDS / (FOLDS + 2))
    in_scope = targets.any(1)
    best, temperature = _best_penalty(scores[in_scope], targets[in_scope])
    familiar = familiarity(scores[:, best], nearest)
    floor = fit_floor(familiar[is_right(scores[:, best], targets)], familiar[~in_scope])
    ridge = fit_ridge(points, all_targets, prior, [_PENALTIES[best]], MOST_CENTRES)
    out_of_fold = softmax(logits_of(scores[:, best]) / temperature)
    return Fit(Head(question, space, ridge, temperature, floor, cannot_judge), out_of_fold)


def _with_names(points: Floats, names: Floats) -> Floats:
    """A name has no fields, and so stands at their mean."""
    return np.vstack([points, np.pad(names, ((0, 0), (0, points.shape[1] - names.shape[1])))])


def _prior(names: Floats, rows_an_option: float) -> Floats:
    """Scores by likeness to the names. It keeps an option with no examples from losing to those that have some."""
    prior: Floats = (names - names.mean(0)).T * np.float32(_PRIOR_ROWS / (_PRIOR_ROWS + rows_an_option))
    return prior


def _best_penalty(scores: Floats, targets: Floats) -> tuple[int, float]:
    """Its index and its temperature. A larger one must lower the answers' squared error by more than chance would."""
    tried = []
    for index in range(len(_PENALTIES)):
        logits = logits_of(scores[:, index])
        temperature = fit_temperature([(logits, targets)], _USUAL_TEMPERATURE, _TRUST)
        tried.append((np.square(softmax(logits / temperature) - targets).sum(1), temperature))
    best = 0
    for index, (errors, _) in enumerate(tried):
        gains = tried[best][0] - errors
        best = index if gains.sum() > 1.5 * np.linalg.norm(gains) else best
    return best, tried[best][1]


def _cannot_judge(question: Question, named: np.ndarray, shown: np.ndarray) -> str:
    """Likeness tells what a text is about, and not whether a claim holds or to what degree."""
    if shown.sum() >= 2:
        return ""
    if question.type != "choice":
        kind = "yes-or-no question" if question.type == "noul" else "score"
        return f"It judges a {kind} only once it has been trained on examples of two answers."
    if not (named | shown).all():
        return "The options' names do not say what they mean. Describe them, or train it on examples."
    return ""
