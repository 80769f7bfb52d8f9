import numpy as np
import pytest

from decisionlab.analysis import Items, Sample, Terms, certify_threshold, verdict
from decisionlab.analysis.error_tests import ErrorTest
from decisionlab.decisions import Case, Decision
from support.simulated import YES_NO, balanced_cases, calibrated, model


def cases_of(sizes):
    return [
        Case(str(n), Decision(str(n), dict.fromkeys(map(str, range(size)), YES_NO["q"])))
        for n, size in enumerate(sizes)
    ]


@pytest.mark.parametrize("seed", range(10))
def test_plain_data_gets_the_threshold_of_certify_threshold(seed):
    rng = np.random.default_rng(seed)
    items = Items.of(balanced_cases(n := int(rng.integers(60, 1500))))
    confidence, correct = calibrated(rng, n)
    found = verdict(Sample(items, {"m": model(items, confidence, correct)}, Terms()))
    assert found.threshold == certify_threshold(confidence, correct)


@pytest.mark.parametrize("together", [True, False])
def test_the_bets_are_valid_however_a_case_s_answers_go_together(together):
    rng = np.random.default_rng(0)
    items = Items.of(cases_of(rng.integers(5, 11, 400)))
    test, acted = ErrorTest(items, np.arange(len(items))), np.ones(len(items), bool)

    def passes(error):
        wrong = (rng.random(400)[items.case] if together else rng.random(len(items))) < error
        return test.p_value(acted, wrong, 0.05) <= 0.05

    assert np.mean([passes(0.05) for _ in range(300)]) <= 0.05
    # One answer a case would pass about half of the samples at 3%.
    assert np.mean([passes(0.01 if together else 0.03) for _ in range(50)]) > 0.9


def test_nested_steps_give_the_p_values_of_each_step_alone():
    rng = np.random.default_rng(1)
    cases = cases_of(rng.integers(1, 5, 200))
    items = Items.of(cases + cases[:40])
    test, acted_from = ErrorTest(items, np.arange(len(items))), rng.integers(0, 7, len(items))
    wrong = rng.random(len(items)) < 0.02
    alone = [test.p_value(acted_from <= step, wrong & (acted_from <= step), 0.05) for step in range(6)]
    assert test.p_values(acted_from, np.where(wrong, acted_from, 6), 6, 0.05) == pytest.approx(alone)


def test_a_protection_and_the_bound_hold_together_when_both_are_tight():
    """Missed rows of the rare label make up most of the error, which is where choosing the floor could flatter it."""
    rng, n, broken, promised = np.random.default_rng(2), 1500, 0, 0

    def draw(count):
        p_yes = rng.beta(0.25, 0.6, count)
        return p_yes, rng.random(count) < p_yes

    everyone = draw(200_000)[0]
    sure, says_yes = np.maximum(everyone, 1 - everyone), everyone > 0.5
    plain = balanced_cases(n)
    for _ in range(150):
        p_yes, truth = draw(n)
        items = Items.of([Case(c.id, c.decision, {"q": str(yes).lower()}) for c, yes in zip(plain, truth, strict=True)])
        answers = model(items, np.maximum(p_yes, 1 - p_yes), (p_yes > 0.5) == truth)
        for step in verdict(Sample(items, {"m": answers}, Terms(protect=("yes",)))).parts[0].steps():
            acts = sure >= np.where(says_yes, step.threshold_for("true"), step.threshold_for("false"))
            missed = everyone[acts & ~says_yes].sum() / everyone.sum()
            promised, broken = promised + 1, broken + ((1 - sure[acts]).mean() > 0.05 or missed > 0.05)
    assert promised > 120
    assert broken <= 0.05 * 150
