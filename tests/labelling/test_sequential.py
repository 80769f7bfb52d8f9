"""The proof's statistics, on simulated rows."""

import numpy as np
import pytest

from decisionlab.analysis.certificate import Protection
from decisionlab.analysis.items import UNLABELLED
from decisionlab.analysis.sequential import SKIPPED, Design, SequentialTest, ladder, round_risk

RARE = Protection(labels=["b"], keys=["b"], max_missed=0.05)


def proof(confidence, choice=None, views=None, risk=round_risk(0.95, 0), protections=()):  # noqa: B008
    rungs = ladder("m", confidence, 0.05, ["b"] if protections else [], 160)
    fields = {"keys": ["a", "b"], "max_error": 0.05, "likely_labels": 160}
    test = SequentialTest(Design(**fields, risk=risk, protections=list(protections), ladders=[rungs]))
    choice = np.zeros(len(confidence), int) if choice is None else choice
    test.see({"m": choice}, {"m": confidence}, np.ones((len(confidence), 2), bool) if views is None else views)
    return test


def confidences(count, seed=0):
    return 1 - 0.2 * np.random.default_rng(seed).random(count) ** 4


def test_the_risks_of_all_rounds_add_up_to_the_job_s():
    assert 0.0499 < sum(round_risk(0.95, number) for number in range(10_000)) <= 0.05


def test_a_user_who_retries_and_stops_at_the_best_moment_is_rarely_misled():
    """Every threshold is wrong on exactly the bound, so any certificate counts as a false one."""

    def misled(seed):
        random = np.random.default_rng(seed)
        for number in range(2):
            test = proof(confidences(320, seed).round(2), risk=round_risk(0.95, number))
            test.count((random.random(320) < 0.05).astype(int), 320)
            if test.passed:
                return True
        return False

    assert 0 < sum(map(misled, range(400))) <= 20


def test_counting_one_row_at_a_time_gives_the_same_and_never_takes_a_certificate_back():
    confidence = confidences(500)
    references = (np.random.default_rng(1).random(500) > confidence).astype(int)
    whole, stepwise, coverages = proof(confidence), proof(confidence), []
    whole.count(references, 500)
    for end in range(501):
        stepwise.count(references, end)
        coverages.append(stepwise.coverage)
    assert (stepwise.passed, stepwise.asked) == (whole.passed, whole.asked)
    assert coverages == sorted(coverages)
    assert (coverages[58], coverages[-1] >= 0.5) == (0, True)


def test_a_model_that_is_unsure_and_never_wrong_passes_a_short_proof():
    test = proof(np.random.default_rng(0).uniform(0.6, 0.95, 500))
    test.count(np.zeros(500, int), 140)
    assert test.coverage > 0.9


def test_rows_that_only_hopeless_thresholds_would_act_on_need_no_label():
    unsure = np.arange(600) % 3 == 0
    test = proof(np.where(unsure, 0.5, confidences(600)))
    test.count(np.where(np.arange(600) < 64, unsure.astype(int), UNLABELLED), 600)
    needed = test.needed(64, 600)
    assert (needed[unsure[64:]].any(), needed[~unsure[64:]].mean() > 0.95) == (False, True)


@pytest.mark.parametrize("protections", [(), (RARE,)])
def test_skipping_the_mistakes_is_no_better_than_labelling_them(protections):
    truth = np.arange(900) % 2
    choice = np.where(np.arange(900) % 12 == 1, 0, truth)
    test = proof(np.full(900, 0.99), choice, protections=protections)
    test.count(np.where(choice == truth, truth, SKIPPED), 900)
    assert not test.passed


def test_copies_are_no_evidence_and_still_count_as_traffic():
    first = np.arange(900) % 3 == 0
    for distinct, wrong in ((np.arange(900) < 30, np.zeros(900)), (first, ~first & (np.arange(900) % 5 == 0))):
        test = proof(np.full(900, 0.99), views=np.column_stack([np.ones(900, bool), distinct]))
        test.count(wrong.astype(int), 900)
        assert not test.passed


def test_a_protected_label_that_is_missed_blocks_what_the_bound_alone_would_pass():
    truth = (np.arange(3000) % 20 == 0).astype(int)
    missing = truth * (np.arange(3000) % 80 != 0)
    outcomes = []
    for choice, protections in ((missing, ()), (missing, (RARE,)), (truth, (RARE,))):
        test = proof(np.full(3000, 0.99), choice, protections=protections)
        test.count(truth, 3000)
        outcomes.append(test.coverage)
    assert outcomes == [1, 0, 1]
