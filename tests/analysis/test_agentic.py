import json
from pathlib import Path

import numpy as np
import pytest

from decisionlab.analysis import Answers, Items, agentic_score, scoreboard
from decisionlab.datasets import demo_dataset
from decisionlab.decisions import MEASURES, RUN_LIMITS, Case, Decision, parse_questions
from support.simulated import result_of

TABLE = json.loads((Path(__file__).parents[1] / "data" / "agentic_score.json").read_text(encoding="utf-8"))
DEMOS = demo_dataset().cases


def case_and_result(fields):
    answers = fields["result"].get("answers", {})
    wire = {name: {"type": "choice", "criteria": ["a", "b"]} for name in answers or fields["references"]}
    case = Case("", Decision("", parse_questions(wire, RUN_LIMITS)), fields["references"], (), fields["high_stakes"])
    whole = {name: answer | {"probs": {"a": 0.5, "b": 0.5}} for name, answer in answers.items()}
    return case, fields["result"] | {"answers": whole}


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row["name"])
def test_the_table_that_the_page_is_held_to_as_well(row):
    cases, results = zip(*map(case_and_result, row["cases"]), strict=True)
    items = Items.of(cases)
    found = agentic_score(items, Answers.of(items, results), row["threshold"], row["measure"])
    if row["expected"] is None:
        assert found is None
    else:
        assert found.score == pytest.approx(row["expected"]["score"])
        assert {name: part.rate for name, part in found.parts.items()} == pytest.approx(row["expected"]["rates"])


def guesses(rng, accuracy, cases=DEMOS):
    def probs(question, reference):
        right = question.keys.index(reference or question.keys[0])
        weights = np.ones(len(question.keys))
        weights[right if rng.random() < accuracy else right - 1] = rng.uniform(2, 30)
        return weights

    return [result_of(c, [probs(q, c.references.get(name)) for name, q in c.decision.questions.items()]) for c in cases]


def test_the_scoreboard_separates_only_what_is_far_apart():
    rng, items = np.random.default_rng(0), Items.of(DEMOS)
    results = {"good": guesses(rng, 0.9), "twin": guesses(rng, 0.9), "bad": guesses(rng, 0.2)}
    board = scoreboard(DEMOS, results | {"broken": [{"error": "No."}] * len(DEMOS)})
    assert board == scoreboard(DEMOS, results)
    assert board["accuracy_ties"] == board["measures"]["top_prob"]["ties"][80] == [["good", "twin"]]
    answers = Answers.of(items, results["good"])
    for measure in MEASURES:
        for index in 0, 57, 100:
            low, high = board["measures"][measure]["intervals"]["good"][index]
            assert low < agentic_score(items, answers, board["thresholds"][index], measure).score < high


def test_equal_models_are_seldom_told_apart():
    rng, cases = np.random.default_rng(0), DEMOS[:24]
    boards = [scoreboard(cases, {key: guesses(rng, 0.7, cases) for key in "abcd"}) for _ in range(15)]
    assert np.mean([len(board["measures"]["top_prob"]["ties"][80]) for board in boards]) / 6 > 0.9


@pytest.mark.parametrize(("cases", "intervals"), [(DEMOS[:1], {"m": [[0, 100]] * 101}), (DEMOS[24:], {})])
def test_one_case_or_none_with_references_shows_nothing(cases, intervals):
    board = scoreboard(cases, {"m": guesses(np.random.default_rng(0), 0.7, cases)})
    assert board["measures"]["top_prob"]["intervals"] == intervals
