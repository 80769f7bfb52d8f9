import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import calibration, metrics

from decisionlab import analysis
from decisionlab.analysis import Answers, Items, Sample, Terms, pack, select
from decisionlab.analysis.intervals import clustered_difference, clustered_share
from decisionlab.analysis.metrics import area_under_risk
from decisionlab.analysis.reports import breakdown, model_figures
from decisionlab.analysis.verdicts import model_actions
from decisionlab.decisions import RUN_LIMITS, Case, Decision, parse_questions
from support.simulated import balanced_cases, model, result_of


def report(*fields):
    sample = Sample(*fields)
    found = breakdown(sample, {key: model_actions(sample, [], key) for key in sample.answers}).model_dump()
    return found | {"models": {key: model_figures(sample, key).model_dump() for key in sample.answers}}


N = 300
RNG = np.random.default_rng(0)
PROBS = RNG.dirichlet([0.5] * 3, N).round(6)
TRUTH = np.array([RNG.choice(3, p=p / p.sum()) for p in PROBS])
CHOSEN, TOP = PROBS.argmax(axis=1), PROBS.max(axis=1)
LEVELS = parse_questions({"q": {"type": "score", "criteria": ["low", "mid", "high"]}}, RUN_LIMITS)
CASES = [Case(str(n), Decision(str(n), LEVELS), {"q": str(TRUTH[n])}, (["even", "odd"][n % 2],)) for n in range(N)]
RESULTS = [result_of(case, [probs]) for case, probs in zip(CASES, PROBS, strict=True)]
ITEMS = Items.from_bytes(Items.of(CASES).to_bytes())
ANSWERS = Answers.unpack(ITEMS, [(n, pack(RESULTS[n]), PROBS[n].astype("<f4").tobytes()) for n in range(N)])
REPORT = report(ITEMS, {"m": ANSWERS}, Terms())


def close(value):
    return pytest.approx(value, abs=1e-5)


def test_the_metrics_agree_with_scikit_learn():
    found, right = REPORT["models"]["m"], CHOSEN == TRUTH
    accuracy, confidence = calibration.calibration_curve(right, TOP, n_bins=10)
    sizes = np.histogram(TOP, 10, (0, 1))[0]
    risks = [metrics.zero_one_loss(TRUTH[cut <= TOP], CHOSEN[cut <= TOP]) for cut in TOP]
    assert found["accuracy"] == close(metrics.accuracy_score(TRUTH, CHOSEN))
    assert found["brier"] == close(metrics.brier_score_loss(TRUTH, PROBS / PROBS.sum(axis=1, keepdims=True)))
    assert found["mae"] == close(metrics.mean_absolute_error(TRUTH, PROBS @ [0, 1, 2]))
    assert found["ece"] == close(np.average(abs(accuracy - confidence), weights=sizes[sizes > 0]))
    assert found["aurc"] == close(np.mean(risks))
    assert [point["accuracy"] for point in found["reliability"]] == close(accuracy)
    assert found["interval"] == close(list(stats.binomtest(int(right.sum()), N).proportion_ci(method="wilson")))
    assert REPORT["baseline"] == close(np.bincount(TRUTH).max() / N)
    assert REPORT["tags"][1]["models"]["m"]["accuracy"] == close(right[1::2].mean())
    matrix = metrics.confusion_matrix(TRUTH, CHOSEN)
    assert REPORT["confusion"][0]["models"]["m"] == [[i, j, n] for (i, j), n in np.ndenumerate(matrix) if n]


def test_tied_answers_share_their_errors():
    assert area_under_risk(np.full(4, 0.9), np.array([True, True, True, False])) == 0.25


def test_every_figure_leads_to_its_cases_with_confident_mistakes_first():
    def behind(**filters):
        return select(ITEMS, ANSWERS, Terms(), **filters)

    for point in REPORT["models"]["m"]["reliability"]:
        assert len(behind(low=point["low"], high=point["high"])) == point["n"]
    for point in REPORT["models"]["m"]["risk"]:
        assert len(behind(threshold=point["threshold"])) / N == close(point["coverage"])
    for right, given, count in REPORT["confusion"][0]["models"]["m"]:
        assert len(behind(question="q", reference=str(right), choice=str(given))) == count
    assert behind(tag="odd").tolist() == sorted(range(1, N, 2), key=lambda n: (CHOSEN[n] == TRUTH[n], -TOP[n]))


def test_a_failure_is_wrong_and_an_answer_to_come_is_nothing():
    cases = balanced_cases(5)
    cases[3] = replace(cases[3], references={})
    cut = result_of(cases[0], [[0.9, 0.1]], flags=[{"kind": "state", "message": "Cut."}])
    results = {3: result_of(cases[0], [[0.2, 0.8]]), 0: cut, 1: {"error": "No."}}
    items = Items.of(cases)
    some = Answers.unpack(items, [(n, pack(results[n]), None) for n in sorted(results)])
    found = report(
        items, {"some": some, "none": Answers.unpack(items, []), "yes": Answers.of(items, [cut] * 5)}, Terms()
    )
    counts = {"answered": 2, "failed": 1, "truncated": 1, "pending": 2, "labelled": 2, "accuracy": 0.5}
    assert counts.items() <= found["models"]["some"].items()
    assert (found["models"]["none"]["accuracy"], found["agreement"]) == (None, 0.5)
    assert [(pair["a"], pair["b"]) for pair in found["pairs"]] == [("some", "yes")]
    json.dumps(found, allow_nan=False)


def test_options_in_another_order_are_the_same_options():
    orders = [parse_questions({"q": {"type": "choice", "criteria": list(keys)}}, RUN_LIMITS) for keys in ("ab", "ba")]
    cases = [Case(str(n), Decision(str(n), order), {"q": "a"}) for n, order in enumerate(orders * 3)]
    items = Items.from_bytes(Items.of(cases).to_bytes())
    found = report(items, {"m": Answers.of(items, [result_of(case, [[1, 0]]) for case in cases])}, Terms())
    assert items.questions == [("q", order["q"]) for order in orders]
    assert (found["baseline"], found["confusion"][0]["models"]["m"]) == (1, [[0, 0, 3], [0, 1, 3]])


def test_a_question_with_a_handful_of_labels_is_guessed_at_random():
    assert [report(Items.of(balanced_cases(n)), {}, Terms())["baseline"] for n in (1, 4, 5)] == [0.5, 0.5, 0.6]


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (5, 0), (7, 0), (12, 6), (2, 14)])
def test_a_gap_is_called_as_the_exact_sign_test_calls_it(wins, losses):
    items, rank = Items.of(balanced_cases(54)), np.arange(54)
    answers = {"a": model(items, np.ones(54), rank >= losses), "b": model(items, np.ones(54), rank < 54 - wins)}
    [pair] = report(items, answers, Terms())["pairs"]
    clear = wins + losses and stats.binomtest(wins, wins + losses).pvalue < 0.05
    assert pair["winner"] == (("a" if wins > losses else "b") if clear else None)
    assert pair["difference"] == close((wins - losses) / 54)


def test_intervals_cover_the_truth_when_a_case_s_answers_go_together():
    rng, cluster, covered = np.random.default_rng(1), np.repeat(np.arange(40), 10), []
    for _ in range(400):
        a, b = (rng.random(400) < rng.beta(1.6, 0.4, 40)[cluster] for _ in "ab")
        share, gap = clustered_share(a, cluster, 0.95), clustered_difference(a, b, cluster, 0.95)
        naive = analysis.share_interval(a.sum(), 400)
        covered.append([share[0] <= 0.8 <= share[1], gap[0] <= 0 <= gap[1], naive[0] <= 0.8 <= naive[1]])
    share, gap, naive = np.mean(covered, axis=0)
    assert min(share, gap) > 0.92
    assert naive < 0.8


def test_means_agree_with_scipy_and_equal_values_leave_room():
    a, b = TOP[:20].tolist(), TOP[20:40].tolist()
    assert analysis.mean_interval(a).interval == close(list(stats.ttest_1samp(a, 0).confidence_interval()))
    assert analysis.paired_difference(a, b).interval == close(list(stats.ttest_rel(a, b).confidence_interval()))
    assert analysis.mean_interval([1.0] * 10, bounds=(0, 1)).interval == close(analysis.share_interval(10, 10))
    assert analysis.mean_interval([3.0]) == (3, None)
