"""The search for one model's thresholds on one part: the most lenient that keep every claim of the promise."""

import math

import numpy as np
from scipy.special import bdtrc

from .arrays import Flags, Floats
from .certificate import Step
from .certify import Ranking, candidate_thresholds, last_passed, p_value
from .protections import commonest_label
from .sample import Part, Sample

_CLEARLY = 0.05  # the chance that luck alone makes a model look better than a constant answer


def certify_model(sample: Sample, part: Part, key: str) -> Step | None:
    """Protected labels first set a floor under the answers that could hide them; then the error bound is searched."""
    if sample.proof:
        return sample.proof.questions[part.question or ""].steps.get(key)
    items, answers, risk = sample.items, sample.answers[key], sample.risk(part)
    confidence, wrong = sample.confidence(key, part.rows), ~answers.correct[part.rows]
    floors = _floors(sample, part, confidence, wrong)
    confidence[confidence < items.lookup(answers.choice, part.rows, floors, 0)] = np.nan
    ranking = Ranking(*part.test.by_distinct(confidence, wrong))
    if not (found := candidate_thresholds(ranking, sample.terms.max_error, risk, part.test.most_per_text)):
        return None
    thresholds, staked = found
    acted_from = np.searchsorted(-thresholds, -confidence)  # NaN goes past the last
    wrong_from = np.where(wrong, acted_from, len(thresholds))
    # A floor lies just above a mistake, which would flatter the count.
    hidden = len({floor for floor in floors.values() if 0 < floor < math.inf})
    p = part.test.p_values(acted_from, wrong_from, len(thresholds), sample.terms.max_error, hidden)
    if (passed := last_passed(p, staked)) is None:
        return None
    by_label = {label: max(float(thresholds[passed]), floor) for label, floor in floors.items()}
    strictest = max((at for at in by_label.values() if at < math.inf), default=float(thresholds[passed]))
    others = {label: at if at < math.inf else None for label, at in by_label.items() if at != strictest}
    return Step(model=key, threshold=strictest, by_label=others)


def _floors(sample: Sample, part: Part, confidence: Floats, wrong: Flags) -> dict[str, float]:
    """By the key that the model chooses."""
    if not part.protected:
        return {}
    floors = [(each, each.floor(confidence, wrong, sample.risk(part))) for each in part.protected]
    keys = sample.items.words(part.rows)
    return {key: max((floor for each, floor in floors if each.could_hide(key)), default=0) for key in keys}


def promise_p_value(sample: Sample, part: Part, steps: list[Step]) -> float:
    """The p-value of steps that were fixed beforehand, against any claim of the part being false.

    A chain's first steps act alone while a later model is down, so they must keep the bound by themselves too.
    """
    actions = [sample.follow(steps[:count], part.rows) for count in range(1, len(steps) + 1)]
    errors = [part.test.p_value(acted, wrong, sample.terms.max_error) for acted, wrong in actions]
    misses = [each.p_value(wrong) for _, wrong in actions[-1:] for each in part.protected]
    return max([*errors, *misses], default=1.0)


def matches_constant(sample: Sample, part: Part, steps: list[Step]) -> bool:
    """Whether always giving the commonest label would keep the promise too, and is not clearly wrong more often."""
    key, share = commonest_label(sample.items, part.rows)
    if 1 - share > sample.terms.max_error or any(each.could_hide(key) for each in part.protected):
        return False
    acted, wrong = sample.follow(steps, part.rows)
    constant_wrong = sample.items.lookup(sample.items.reference, part.rows, {key: 0}, 1) > 0
    wins, losses = (
        int(np.count_nonzero(acted & a & ~b)) for a, b in ((constant_wrong, wrong), (wrong, constant_wrong))
    )
    answers_better = bdtrc(wins - 1, wins + losses, 0.5) <= _CLEARLY
    defers_better = p_value(np.array(wrong.sum()), np.array(acted.sum()), 1 - share) <= _CLEARLY
    return not (answers_better or defers_better)
