import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisionlab.envs import make

CHANGES = "add_scaling", "fix_split", "add_feature", "remove_feature"


def played(task, changes, seed=0):
    env = make("debugml")
    return [env.reset(task, seed), *(env.step({"action_type": change}) for change in changes)]


@given(st.integers(0, 10**6), st.lists(st.sampled_from(CHANGES), max_size=14))
def test_accuracy_is_a_function_of_the_configuration_and_no_play_outscores_the_oracle(seed, changes):
    accuracy = {}
    observations = played("full_pipeline_optimization", [*changes, "stop"], seed)
    for seen in observations:
        assert accuracy.setdefault((seen.scaling, seen.feature_count, seen.test_split), seen.accuracy) == seen.accuracy
        assert (seen.precision, seen.recall) == pytest.approx((seen.accuracy - 0.05, seen.accuracy - 0.03))
    env = make("debugml")
    env.reset("full_pipeline_optimization", seed)
    while not (oracle := env.step(env.right_actions()[0])).done:
        pass
    assert 0 <= observations[-1].grade.score <= oracle.grade.score == 1


def test_gains_are_in_their_ranges():
    scaling = {"linear": (0.08, 0.12), "svm": (0.05, 0.10), "tree": (0, 0.03)}
    for seed in range(40):
        start, scaled, split = played("fix_basics", CHANGES[:2], seed)
        six, five, four, three, two, one = played("optimize_features", ["remove_feature"] * 5, seed)
        ranges = [
            scaling[start.model_type],
            (0.05, 0.1),
            (0.03, 0.07),
            (0, 0.02),
            (0, 0.02),
            (0.03, 0.08),
            (0.05, 0.05),
        ]
        pairs = (start, scaled), (scaled, split), (six, five), (four, five), (three, four), (two, three), (one, two)
        for (before, after), (low, high) in zip(pairs, ranges, strict=True):
            assert low - 2e-4 <= after.accuracy - before.accuracy <= high + 2e-4


def test_the_bonus_is_paid_once_and_going_round_costs():
    episodes = (played("optimize_features", ["remove_feature", "add_feature"] * 2, seed) for seed in range(40))
    start, first, back, again, _ = next(seen for seen in episodes if seen[0].accuracy < 0.9 <= seen[1].accuracy)
    gain = first.accuracy - start.accuracy
    assert [first.reward, back.reward, again.reward] == pytest.approx([gain + 0.05, -gain - 0.02, gain - 0.02])


def test_a_sound_pipeline_is_best_left_alone():
    _, stopped = played("stability_optimization", ["stop"])
    _, useless, meddled = played("stability_optimization", ["fix_split", "stop"])
    assert (stopped.grade.score, stopped.grade.success) == (1, True)
    assert (useless.reward, useless.last_error) == (-0.01, "That changed nothing.")
    assert (meddled.grade.score, meddled.grade.success) == (0.485, False)


def test_a_wasted_step_costs_a_hundredth_of_the_score():
    assert played("fix_basics", ["add_scaling", "add_scaling", "fix_split", "stop"])[-1].grade.score == 0.99
