from dataclasses import replace

import numpy as np
import pytest

from decisionlab import analysis
from decisionlab.analysis import Answers, Items, Sample, Terms
from decisionlab.analysis import gate as gating
from decisionlab.decisions import Decision
from decisionlab.errors import InputError
from support.simulated import YES_NO, balanced_cases, calibrated, model, result_of

CUT_SHORT = [{"kind": "state", "message": "The state was cut short."}]


def verdict(*sample):
    return analysis.verdict(Sample(*sample)).model_dump()


def gate(items, answers, threshold, max_error=0.05, min_coverage=0):
    sample = Sample(items, {"m": answers}, Terms(max_error))
    return gating.gate(sample, gating.at_threshold(sample, "m", threshold), min_coverage).model_dump()


def right(case, **options):
    """Every question gets the answer that is right for q."""
    probs = [0.1, 0.9] if case.references.get("q") == "false" else [0.9, 0.1]
    return result_of(case, [probs] * len(case.decision.questions), **options)


def sure(cases, **options):
    return Answers.of(Items.of(cases), [right(case, **options) for case in cases])


def judged(cases, **options):
    return verdict(Items.of(cases), {"m": sure(cases, **options)}, Terms())


def test_the_verdict_names_the_model_that_handles_most():
    items, rank = Items.of(balanced_cases(400)), np.arange(400)
    answers = {
        "a": model(items, np.where(rank < 200, 0.9, 0.6), rank < 200),
        "b": model(items, np.where(rank < 284, 0.83, 0.6), rank < 284),
    }
    found = verdict(items, answers, Terms(), {"b": "Model B"})
    assert found["headline"] == (
        "Use Model B at 0.83: it handles 71% on its own and is wrong on at most 5% of those, with 95% confidence."
    )
    assert (found["model"], found["threshold"], found["coverage"], found["next_step"]) == ("b", 0.83, 0.71, None)
    assert "data like the sample" in found["caveat"]


@pytest.mark.parametrize(("models", "fewest"), [(1, 59), (2, 72), (6, 94)])
def test_the_risk_is_divided_among_the_models(models, fewest):
    for n in fewest - 1, fewest:
        cases = balanced_cases(n)
        answers = dict.fromkeys("abcdef"[:models], sure(cases))
        assert verdict(Items.of(cases), answers, Terms())["qualifies"] == (n == fewest)


def test_repeated_rows_prove_nothing():
    cases = balanced_cases(30)
    shouted = [replace(case, decision=Decision(f" {case.decision.state.upper()}", YES_NO)) for case in cases]
    found = judged(cases + shouted + cases)
    assert (found["qualifies"], found["repeats"], found["parts"][0]["n"]) == (False, 60, 30)


def test_shared_questions_are_certified_one_by_one_and_the_rest_together():
    cases = []
    for index, case in enumerate(balanced_cases(120)):
        questions = dict.fromkeys(["q", "shared", f"own {index}", f"other {index}"], YES_NO["q"])
        references = dict.fromkeys(questions, case.references["q"]) | {"shared": ["false", "true"][index % 2]}
        cases.append(replace(case, decision=Decision(case.decision.state, questions), references=references))
    found = judged(cases)
    parts = [(part["question"], part["n"], part["model"]) for part in found["parts"]]
    assert parts == [("q", 120, "m"), ("shared", 120, None), (None, 240, "m")]
    assert found["headline"].startswith("A model qualifies for 2 of 3 questions.")
    assert found["next_step"].startswith("“shared”: More labels are unlikely to help")


def test_flagged_and_failed_answers_are_deferred():
    cases = balanced_cases(100)
    assert "cut short" in judged(cases, flags=CUT_SHORT)["next_step"]
    results = list(map(right, cases[:80]))
    results += [{"error": "Out of memory."}, result_of(cases[0], [[0.01, 0.99]], flags=CUT_SHORT)] * 10
    items = Items.of(cases)
    part = verdict(items, {"m": Answers.of(items, results)}, Terms())["parts"][0]
    assert (part["coverage"], part["error"]) == (0.8, 0)


def test_the_labels_asked_for_usually_settle_it():
    rng, settled = np.random.default_rng(0), []

    def judge(n):
        items = Items.of(balanced_cases(n))
        return verdict(items, {"m": model(items, *calibrated(rng, n))}, Terms())["parts"][0]

    for _ in range(30):
        if more := judge(80)["more_labels"]:
            settled.append(judge(80 + more)["model"] is not None)
    assert len(settled) > 20
    assert np.mean(settled) > 0.5


def test_a_model_that_answered_nothing_takes_no_share_of_the_risk():
    cases = balanced_cases(59)
    items = Items.of(cases)
    found = verdict(items, {"m": sure(cases), "down": Answers.of(items, [{"error": "Refused."}] * 59)}, Terms())
    assert found["qualifies"]
    assert found["headline"].startswith("This run is incomplete: down failed on 59 of 59 answers. Resume the run")


def test_with_no_labels_the_next_step_is_to_label():
    found = judged([replace(case, references={}) for case in balanced_cases(5)])
    assert (found["qualifies"], found["parts"]) == (False, [])
    assert "at least 59 cases" in found["next_step"]


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ((0.9, 0.05, 0.6), None),
        ((0.9, 0.04, 0.6), "wrong on 3 of the 60 answers"),
        ((0.9, 0.05, 0.61), "acts on 60 of 100"),
        ((0.95, 0.05, 0), "acts on nothing"),
    ],
)
def test_the_gate_holds_a_frozen_threshold_to_its_limits(limits, reason):
    items, rank = Items.of(balanced_cases(100)), np.arange(100)
    found = gate(items, model(items, np.where(rank < 60, 0.9, 0.6), rank >= 3), *limits)
    assert found["passed"] == (reason is None)
    assert reason is None or reason in found["reasons"][0]


def test_the_gate_fails_on_a_missing_answer_and_refuses_bad_limits():
    cases = balanced_cases(2)
    items = Items.of(cases)
    answers = Answers.of(items, [result_of(cases[0], [[0.9, 0.1]]), {"error": "No."}])
    assert gate(items, answers, 0.5)["reasons"][0] == "It failed to answer 1 of 2 questions."
    with pytest.raises(InputError, match="threshold must be from 0 to 1"):
        gate(items, answers, 80)
