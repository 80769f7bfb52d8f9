import json

import numpy as np
import pytest
from scipy import stats

from decisionlab.analysis import Items, Sample, Terms, search_cascades
from support.simulated import balanced_cases, calibrated, model

SAMPLES = 100
SPEEDS = {"quick": 2, "middling": 40, "slow": 300}


def world(rng, n):
    """Three overconfident models that find the same cases hard: their confidences, and true chances of error."""
    hardness = rng.normal(size=n)
    logits = {
        key: skill - 1.5 * hardness + rng.normal(size=n) for key, skill in zip(SPEEDS, (1.8, 2.2, 2.6), strict=True)
    }
    return {key: (1 - 0.5 / (1 + np.exp(1.5 * logit)), 0.5 / (1 + np.exp(logit))) for key, logit in logits.items()}


def true_error(steps, population):
    wrong = np.full(len(population["quick"][0]), np.nan)
    for step in reversed(steps):
        confidence, chance = population[step["model"]]
        wrong = np.where(confidence >= step["threshold"], chance, wrong)
    return np.nanmean(wrong)


def search(items, answers):
    [part] = search_cascades(Sample(items, answers, Terms()))
    return json.loads(json.dumps(part.model_dump(), allow_nan=False))


def test_a_cascade_keeps_its_promise():
    rng, items = np.random.default_rng(0), Items.of(balanced_cases(2000))
    population, chains, deployed = world(rng, 100_000), [], []
    for _ in range(SAMPLES):
        drawn = world(rng, 2000).items()
        part = search(
            items, {key: model(items, c, rng.random(2000) >= wrong, SPEEDS[key]) for key, (c, wrong) in drawn}
        )
        chains += [true_error(part["cascade"]["steps"], population)] if part["cascade"] else []
        chosen = part["cascade"] if part["recommended"] else part["single"]
        deployed += [true_error(chosen["steps"], population)] if chosen else []
    assert len(chains) > 0.8 * SAMPLES
    assert np.mean(chains) > 0.03  # near the bound, where a promise can be broken
    for errors in chains, deployed:
        assert np.sum(np.array(errors) > 0.05) <= stats.binom.ppf(0.99, SAMPLES, 0.05)


def test_a_first_step_that_breaks_the_bound_alone_is_not_hidden_by_the_second():
    """The first acts alone whenever the second is down."""
    items, rank = Items.of(balanced_cases(6000)), np.arange(6000)
    early = rank < 3000
    quick = model(items, np.where(early, 0.9, np.nan), rank % 100 >= 7, 2)
    slow = model(items, np.where(early, np.nan, 0.9), np.ones(6000, bool), 300)
    chain = search(items, {"quick": quick, "slow": slow})["cascade"]
    assert not chain or chain["steps"][0]["model"] == "slow"


def test_a_quick_model_goes_first_when_it_saves_time():
    rng, items = np.random.default_rng(0), Items.of(balanced_cases(4000))
    answers = {"slow": model(items, *calibrated(rng, 4000, 9), 300), "quick": model(items, *calibrated(rng, 4000), 2)}
    part = search(items, answers)
    steps = part["cascade"]["steps"]
    assert part["recommended"]
    assert [step["model"] for step in steps] == ["quick", "slow"]
    assert part["cascade"]["ms"] == pytest.approx(2 + 300 * (1 - steps[0]["share"]))
    assert part["sentence"].startswith(f"Use quick at {steps[0]['threshold']}")
    assert (part["chosen_on"], part["certified_on"]) == (2000, 2000)
    assert sum(point["certified"] for point in part["points"]) == 2


def test_no_chain_is_recommended_over_a_model_that_is_quick_and_good():
    rng, items = np.random.default_rng(0), Items.of(balanced_cases(2000))
    answers = {"slow": model(items, *calibrated(rng, 2000), 300), "good": model(items, *calibrated(rng, 2000, 20), 2)}
    part = search(items, answers)
    assert (part["recommended"], part["sentence"]) == (False, "No chain beats good alone.")


@pytest.mark.parametrize("n", [1, 3, 40])
def test_too_few_cases_give_no_chain(n):
    items = Items.of(balanced_cases(n))
    part = search(items, {"a": model(items, [0.9] * n, [True] * n), "b": model(items, [np.nan] * n, [True] * n)})
    assert (part["recommended"], part["cascade"], part["points"]) == (False, None, [])
