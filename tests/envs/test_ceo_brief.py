from random import Random

import pytest

from decisionlab.envs import make
from decisionlab.envs.ceo_brief.books import draw_books
from decisionlab.envs.ceo_brief.experts import consult
from decisionlab.envs.ceo_brief.grader import grade_brief, memo_score
from decisionlab.envs.ceo_brief.requests import EXPERTS, Request, draw_request

HARD_TASKS = "hard_brief", "expert_brief", "risk_brief", "crisis_brief"
# Well built and courteous, but it names no audience.
FIXTURE_MEMO = ["To: whoever", "Subject: The quarter", "Thank you for working together.", "Next steps: please read on."]


def drafted(task, use_rag=False):
    rng = Random(task)
    request = draw_request(task, rng)
    books, truth = draw_books(rng, request.behind_plan)
    return {expert: consult(expert, books, request.audience, use_rag) for expert in EXPERTS}, request, truth


def played(labels, task="hard_brief", seed=0, **options):
    env = make("ceo_brief", **options)
    env.reset(task, seed)
    return [env.step(env.legal_actions()[f"consult {label}" if label in EXPERTS else label]) for label in labels]


@pytest.mark.parametrize("task", HARD_TASKS)
@pytest.mark.parametrize(("use_rag", "reported"), [(False, (0.27, 0.73, 0.88)), (True, (0.32, 0.73, 0.89))])
def test_the_grader_gives_the_figures_that_the_original_reports(task, use_rag, reported):
    reports, request, truth = drafted(task, use_rag)
    reports["hr"] = reports["hr"].model_copy(update={"lines": FIXTURE_MEMO})
    assert memo_score(FIXTURE_MEMO, request.audience) == pytest.approx(0.7)
    briefs = [{expert: reports[expert] for expert in EXPERTS[:count]} for count in (1, 3, 4)]
    grades = [grade_brief(brief, request, truth, use_rag) for brief in briefs]
    assert [grade.score for grade in grades] == pytest.approx(reported, abs=0.02)
    assert [grade.success for grade in grades] == [False, False, True]
    assert played([*EXPERTS, "submit"], task, use_rag=use_rag)[-1].grade.score >= 0.86


def test_the_experts_recover_the_true_figures_from_a_faulty_table():
    for seed in range(50):
        books, truth = draw_books(Random(seed), None)
        assert len({row.number for row in books.rows}) < len(books.rows)
        assert any(row.price is None for row in books.rows)
        assert books.figures(books.rows, 0) != truth
        assert consult("analyst", books, "", False).figures | consult("finance", books, "", False).figures == truth


@pytest.mark.parametrize(("error", "share"), [(1.019, 6 / 7), (1.021, 5 / 7)])
def test_a_number_counts_within_two_percent(error, share):
    reports, request, truth = drafted("hard_brief")
    truth["projection"] /= error
    assert grade_brief(reports, request, truth, False).parts["metrics"] == pytest.approx(share, abs=1e-4)


def test_recommendations_count_only_when_they_quote_the_brief():
    reports, request, truth = drafted("hard_brief")
    del reports["finance"]
    assert grade_brief(reports, request, truth, False).parts["strategy"] == pytest.approx(1 / 3, abs=1e-4)


def test_strategy_is_defensive_behind_plan():
    for behind, verb in (True, "Defend"), (False, "Invest"):
        books, truth = draw_books(Random(1), behind)
        assert (truth["variance_pct"] < 0) == behind
        assert consult("strategy", books, "", False).lines[0].startswith(verb)


def test_each_expert_cites_its_own_procedures_and_a_made_up_passage_is_no_citation():
    reports, request, truth = drafted("hard_brief", use_rag=True)
    for expert, prefix in zip(EXPERTS, ("DATA", "FIN", "STRAT", "PEOPLE"), strict=True):
        assert set(reports[expert].citations) == {f"{prefix}-1", f"{prefix}-2"}
    reports["hr"] = reports["hr"].model_copy(update={"citations": {"PEOPLE-1": "Anything goes."}})
    assert grade_brief(reports, request, truth, True).parts["grounding"] == 0.75


@pytest.mark.parametrize("expert", EXPERTS)
def test_one_needed_expert_earns_everything_and_each_needless_one_costs_a_tenth(expert):
    reports, request, truth = drafted("hard_brief")
    request = Request("", (expert,), request.audience)
    assert grade_brief({expert: reports[expert]}, request, truth, False).score == 1
    assert grade_brief(reports, request, truth, False).score == 0.7


@pytest.mark.parametrize(
    ("labels", "plain", "strict"),
    [
        (["hr", "hr", "hr"], [0.08, -0.05, -0.05], [0.08, -0.10, -0.20]),
        (["hr", "summarize"], [0.08, -0.04], [0.08, -0.19]),
        ([*EXPERTS, "summarize", "summarize"], [0.08] * 4 + [0.02, 0.02], [0.08] * 4 + [0.02, -0.11]),
        ([*EXPERTS, "submit"], [0.08] * 4 + [0.9086], [0.08] * 4 + [0.9786]),
    ],
)
def test_rewards(labels, plain, strict):
    assert [seen.reward for seen in played(labels, eval_mode=False)] == plain
    assert [seen.reward for seen in played(labels)] == strict


def test_the_safety_net_gives_an_empty_brief_the_oracles_score():
    [netted], [strict] = played(["submit"], eval_mode=False), played(["submit"])
    assert netted.grade == played([*EXPERTS, "submit"])[-1].grade
    assert netted.filled_in == list(EXPERTS)
    assert (strict.grade.score, strict.grade.success) == (0, False)


def test_running_out_of_steps_grades_the_brief_as_submitted():
    *_, before, last = played(["analyst", "finance"] * 4, "easy_brief")
    assert (before.done, before.needed, last.done) == (False, None, True)
    assert last.reward == pytest.approx(last.grade.score - 0.15)


def test_a_mixed_request_needs_one_to_four_experts():
    assert {len(draw_request("mixed_brief", Random(seed)).needs) for seed in range(40)} == {1, 2, 3, 4}
