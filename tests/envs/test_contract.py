"""What every environment promises, and that the checker notices when one does not."""

import json
from collections import Counter
from importlib.resources import files
from itertools import count
from statistics import fmean

import pytest

from decisionlab.datasets import load_demos
from decisionlab.envs import Effect, Environment, Grade, check_env, make, names
from decisionlab.envs.debugml import DebugML
from decisionlab.envs.debugml.rules import ACTIONS
from decisionlab.envs.policies import built_in
from decisionlab.envs.routing import routing_demos
from decisionlab.envs.runner import run_episodes
from decisionlab.errors import InputError, LabError

every_env = pytest.mark.parametrize("name", names())


@every_env
def test_the_checker_passes(name):
    check_env(make(name), seeds=3)


@every_env
def test_over_200_seeds_the_oracle_always_succeeds_and_leads_random_play(name):
    env = make(name)
    policies = built_in(env)
    for task in env.rules.tasks:
        starts = [(task, seed) for seed in range(200)]
        oracle, random = (run_episodes(env, policies[policy], starts) for policy in ("oracle", "random"))
        assert all(episode["success"] for episode in oracle), task
        assert fmean(one["score"] for one in oracle) - fmean(one["score"] for one in random) >= 0.2, task


@every_env
def test_stepping_before_a_reset_or_after_the_end_is_an_error(name):
    env = make(name)
    with pytest.raises(InputError, match="no episode yet"):
        env.step({})
    env.reset()
    while not env.step(action := env.right_actions()[0]).done:
        pass
    with pytest.raises(InputError, match="episode is over"):
        env.step(action)


@every_env
def test_a_malformed_action_takes_no_step(name):
    env = make(name)
    before = env.reset()
    with pytest.raises(InputError, match="action_type"):
        env.step({"action_type": "dance"})
    assert (env.observation, env.state.step_count) == (before, 0)


@every_env
def test_the_right_option_has_no_favourite_place(name):
    env, places = make(name), Counter()
    for seed in range(120):
        env.reset(seed=seed)
        places[env.decision().questions["action"].keys.index(env.right_actions()[0].label)] += 1
    assert len(places) == len(env.legal_actions())
    assert max(places.values()) < 40


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make("debug_ml"), "Did you mean 'debugml'"),
        (lambda: make("ceo_brief", rag=True), "Did you mean 'use_rag'"),
        (lambda: make("ceo_brief", use_rag="perhaps"), "use_rag"),
        (lambda: make("debugml").reset("fix_basic"), "Did you mean 'fix_basics'"),
        (lambda: make("debugml").reset(seed=-1), "seed must be a whole number"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


class Unseeded(DebugML):
    draws = count()

    def __init__(self, task, rng, options):
        rng.seed(next(self.draws))
        super().__init__(task, rng, options)


class PaysToDawdle(DebugML):
    def apply(self, action, steps_left):
        effect = super().apply(action, steps_left)
        return Effect(effect.reward + 0.05 * (self.observe().accuracy >= 0.9), effect.done)


class PassesAnyone(DebugML):
    def grade(self):
        return Grade(score=0.9, success=True, parts={})


class LazyOracle(DebugML):
    def right_actions(self):
        return [ACTIONS["stop"]]


class Wordy(DebugML):
    describe = staticmethod(lambda seen: "words " * 500)


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        (Unseeded, "differently the second time"),
        (PaysToDawdle, "repeating the same actions earns"),
        (PassesAnyone, "leads random play by 0.00"),
        (LazyOracle, "oracle fails on seed 0"),
        (Wordy, "too many for Laya's window"),
    ],
)
def test_the_checker_finds_faults(rules, fault):
    with pytest.raises(LabError, match=fault):
        check_env(Environment("faulty", rules), seeds=5)


def test_the_committed_routing_demos_are_what_the_episodes_give():
    committed = (files("decisionlab.datasets") / "demos" / "6-environments.json").read_text(encoding="utf-8")
    assert json.dumps(json.loads(committed)) == json.dumps(routing_demos())  # as text, so that option order counts


def test_no_constant_guess_does_well_on_the_routing_demos():
    cases = [demo.case for demo in load_demos("environments")]
    answers = [case.references["action"] for case in cases]
    places = [case.decision.questions["action"].keys.index(case.references["action"]) for case in cases]
    assert len(cases) == 18
    assert max(Counter(answers).values()) <= 3
    assert max(Counter(places).values()) <= 5
