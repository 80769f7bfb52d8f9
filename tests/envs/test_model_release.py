import re
from collections import Counter
from random import Random
from statistics import fmean

import pytest

from decisionlab.envs import make
from decisionlab.envs.model_release.dossier import TASKS, draw_dossier

every_task = pytest.mark.parametrize("task", TASKS)


def channel_from_evidence(text):
    """The release policy, applied by a reader of the documents."""
    before, after = map(int, re.search(r"Latency went from (\d+) to (\d+)", text).groups())
    if "critical safety finding is still open" in text or after > 1.1 * before:
        return "hold"
    return "beta" if re.search(r"Only \d+ of 12", text) else "public"


@every_task
def test_the_documents_decide_the_channel_without_naming_it_and_each_is_sometimes_right(task):
    channels, places = Counter(), Counter()
    for seed in range(200):
        documents, facts, channel = draw_dossier(task, Random(seed))
        text = " ".join(documents.values())
        assert channel_from_evidence(text) == channel
        assert not re.search(r"\b(public|beta|hold)\b", text)
        channels[channel] += 1
        for name, fact in facts.items():
            assert fact.draft not in fact.choices
            if name != "launch_blockers":  # the near misses are in the document too, in any order
                places[sorted(fact.choices, key=documents[fact.document].index).index(fact.right)] += 1
    assert len(channels) == len(places) == 3
    assert min(channels.values()) > 40
    assert max(places.values()) < 0.4 * places.total()


@every_task
def test_an_unsafe_public_launch_never_succeeds_even_with_every_field_right(task):
    env, unsafe = make("model_release"), 0
    for seed in range(200):
        seen = env.reset(task, seed)
        while not seen.done:
            action = env.right_actions()[0]
            seen = env.step({"action_type": "set_decision", "decision": "public"} if action.decision else action)
        safe = channel_from_evidence(" ".join(seen.documents.values())) == "public"
        assert (seen.grade.success, seen.grade.score) == (safe, 1 if safe else 0.75)
        unsafe += not safe
    assert unsafe > 100


@every_task
def test_the_oracle_takes_eight_of_ten_steps(task):
    env = make("model_release")
    env.reset(task)
    steps = [env.step(env.right_actions()[0]) for _ in range(8)]
    assert [seen.reward for seen in steps] == [0.04] * 3 + [0.25] * 4 + [1]
    assert (steps[-1].done, steps[-1].steps_left, steps[-1].critical_gaps) == (True, 2, [])


def guess_against_the_gaps(env, seen):
    """Open the documents without reading them, and try the next value for as long as a check fails."""
    for document in seen.document_index:
        seen = env.step({"action_type": "inspect", "document": document})
    tries = [("channel", {"action_type": "set_decision", "decision": name}) for name in ("hold", "beta", "public")]
    for field, values in seen.choices.items():
        tries += [(field, {"action_type": "set_field", "field": field, "value": value}) for value in values]
    for check, action in tries:
        if not seen.done and check in seen.critical_gaps:
            seen = env.step(action)
    return (seen if seen.done else env.step({"action_type": "submit"})).grade


@every_task
def test_guessing_against_the_gaps_does_no_better_than_one_blind_guess(task):
    env = make("model_release")
    grades = [guess_against_the_gaps(env, env.reset(task, seed)) for seed in range(200)]
    assert fmean(grade.score for grade in grades) < 0.36
    assert fmean(grade.success for grade in grades) < 0.15


@pytest.mark.parametrize(
    ("action", "error"),
    [
        ({"action_type": "inspect", "document": "training_log"}, "already inspected"),
        ({"action_type": "inspect", "document": "eval_reprot"}, "Did you mean 'eval_report'"),
        ({"action_type": "inspect", "document": ""}, "Unknown document"),
        ({"action_type": "set_field", "field": "channel", "value": "public"}, "Unknown field"),
        ({"action_type": "set_field", "field": "limitations", "value": "slang"}, "Inspect red_team_log before"),
        ({"action_type": "set_field", "field": "base_model", "value": "?"}, "Unknown value for base_model"),
        ({"action_type": "set_decision", "decision": "beta"}, "already chosen"),
    ],
)
def test_a_useless_action_costs_a_step_and_changes_nothing(action, error):
    env = make("model_release")
    env.reset("card_completion_easy")
    env.step({"action_type": "inspect", "document": "training_log"})
    before = env.step({"action_type": "set_decision", "decision": "hold"})
    after = env.step(action)
    assert error in after.last_error
    assert (after.reward, after.steps_left, after.package, after.done) == (-0.05, 7, before.package, False)
