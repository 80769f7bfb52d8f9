"""What a run says of a model in int8."""

import numpy as np
import pytest
from scipy.special import expit

from decisionlab.analysis import Items, Sample, Terms, search_cascades
from decisionlab.analysis.reports import Pair
from decisionlab.analysis.variants import variants
from support.simulated import balanced_cases, model


@pytest.mark.parametrize(
    "pair",
    [
        {"a": "nli", "b": "nli:int8", "difference": 0.004, "interval": [-0.002, 0.011]},
        {"a": "nli:int8", "b": "nli", "difference": -0.004, "interval": [-0.011, 0.002]},
    ],
)
def test_it_is_compared_with_its_parent_in_either_order(pair):
    [variant] = variants({"nli": 20, "other": 1, "nli:int8": 34}, [Pair(**pair, n=500, winner=None, agreement=0.982)])
    assert variant.sentence == (
        "Against its parent, nli:int8 gives the same answer 98.2% of the time and is 1.7 times as fast. "
        "Its accuracy differs by -0.4 points (-1.1 to 0.2)."
    )


def test_without_its_parent_it_says_what_to_run():
    [variant] = variants({"nli:int8": 34}, [])
    assert variant.sentence.endswith("run it together with nli.")


def chain_found(seed):
    rng, items = np.random.default_rng(seed), Items.of(balanced_cases(6000))
    odds = abs(rng.normal(2.2, 2, 6000))  # the log-odds of the parent's answer, which int8 sees with some noise
    right = rng.random(6000) < expit(odds)
    seen = {"nli": (odds, 30), "nli:int8": (odds + rng.normal(0, 0.15, 6000), 10)}
    answers = {key: model(items, expit(abs(own)), right == (own > 0), ms) for key, (own, ms) in seen.items()}
    [part] = search_cascades(Sample(items, answers, Terms()))
    return part.cascade and [step.model for step in part.cascade.steps]


def test_a_cascade_mostly_puts_it_first_with_its_parent_for_close_calls():
    assert [chain_found(seed) for seed in range(9)].count(["nli:int8", "nli"]) >= 5
