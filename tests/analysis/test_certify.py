"""The promise is judged against the true risk, which a simulation knows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from decisionlab.analysis import certify_threshold
from decisionlab.analysis.certify import p_value
from decisionlab.errors import InputError

SAMPLES = 400
MOST_BROKEN = stats.binom.ppf(0.99, SAMPLES, 0.05)  # 5%, allowing for sampling error
QUANTILES = (np.arange(20_000) + 0.5) / 20_000
EASY, HARD = (0.5 + 0.5 * stats.beta.ppf(QUANTILES, *shape) for shape in [(2, 0.5), (5, 1)])
# Each world is a population: every member's confidence, and its chance of being wrong.
WORLDS = {
    "calibrated": (EASY, 1 - EASY),
    "harder": (HARD, 1 - HARD),
    "overconfident": (EASY, 0.02 + 1.5 * (1 - EASY)),
    "tied": (EASY.round(1), 1 - EASY),
    "just over the bound everywhere": (EASY, np.full_like(EASY, 0.0501)),
    "worst when surest": (EASY, np.where(EASY > 0.98, 0.12, 0.01)),
}


def simulate(world, n, choose=certify_threshold):
    """How many samples broke the promise, and the mean coverage as a share of the best possible."""
    confidence, wrong = WORLDS[world]
    rng, broken, coverage = np.random.default_rng(0), 0, 0.0
    for _ in range(SAMPLES):
        drawn = rng.integers(len(confidence), size=n)
        if (threshold := choose(confidence[drawn], rng.random(n) >= wrong[drawn])) is not None:
            acting = confidence >= threshold
            broken += wrong[acting].mean() > 0.05
            coverage += acting.mean() / SAMPLES
    best = np.mean(np.cumsum(wrong[::-1]) / np.arange(1, len(wrong) + 1) <= 0.05)
    share = coverage / best if best else np.nan
    print(f"{world}, {n} labels, {choose.__name__}: broken {broken / SAMPLES:.1%}, coverage {share:.0%} of the best")
    return broken, share


@pytest.mark.parametrize("n", [200, 1000])
@pytest.mark.parametrize("world", WORLDS)
def test_the_promise_holds(world, n):
    assert simulate(world, n)[0] <= MOST_BROKEN


def plain_fixed_sequence(confidence, correct):
    order, counts = np.argsort(-confidence), np.arange(59, len(confidence) + 1)
    passed = np.logical_and.accumulate(p_value(np.cumsum(~correct[order])[counts - 1], counts, 0.05) <= 0.05)
    return confidence[order][counts[passed][-1] - 1] if passed[0] else None


def test_it_acts_on_most_of_what_is_possible():
    assert simulate("calibrated", 1000)[1] >= 0.75
    assert simulate("harder", 1000)[1] > simulate("harder", 1000, plain_fixed_sequence)[1] + 0.1


def test_the_simulation_catches_a_cut_picked_in_sample():
    def best_cut(confidence, correct):
        order = np.argsort(-confidence)
        errors = np.cumsum(~correct[order]) / np.arange(1, len(order) + 1)
        return confidence[order][errors <= 0.05].min()

    assert simulate("calibrated", 1000, best_cut)[0] > 0.4 * SAMPLES


def test_it_takes_59_faultless_answers():
    assert certify_threshold([0.9] * 59, [True] * 59) == 0.9
    assert certify_threshold([0.9] * 58 + [None], [True] * 59) is None
    assert certify_threshold([], []) is None


def test_tied_answers_are_acted_on_together():
    assert certify_threshold([0.9] * 200, [True] * 150 + [False] * 50) is None
    assert certify_threshold([0.99] * 150 + [0.6] * 50, [True] * 150 + [False] * 50) == 0.99


def test_one_early_mistake_does_not_end_the_search():
    assert certify_threshold(np.linspace(1, 0.5, 500), np.arange(500) != 3) == 0.5


@given(st.integers(0, 1000), st.sampled_from([1e-9, 0.01, 1]), st.sampled_from([0.05, 0.2]))
def test_the_threshold_as_written_passes_an_exact_test_in_any_order(seed, spread, max_error):
    rng = np.random.default_rng(seed)
    ranks = rng.random(400)
    confidence, correct = 1 - spread * ranks, rng.random(400) > max_error * ranks**3
    threshold = certify_threshold(confidence, correct, max_error)
    assert threshold == certify_threshold(confidence[::-1], correct[::-1], max_error)
    acted = correct[confidence >= float(repr(threshold))]
    assert stats.binom.cdf(np.sum(~acted), len(acted), max_error) <= 0.05


def test_p_values_agree_with_scipy():
    errors, acted = np.array([0, 3, 40, 10]), np.array([59, 200, 1000, 10])
    assert p_value(errors, acted, 0.05) == pytest.approx(stats.binom.cdf(errors, acted, 0.05))


@pytest.mark.parametrize(
    "arguments",
    [([0.5], []), (["a"], [True]), ([0.5], [0.3]), ([np.inf], [1]), ([0.5], [1], 5), ([0.5], [1], 0.05, 95)],
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError):
        certify_threshold(*arguments)
