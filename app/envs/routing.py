"""The routing demos: single decisions from seeded episodes, at states where only one action is right.

`python -m decisionlab.envs.routing` prints them, as datasets/demos/6-environments.json holds them.
"""

import json
from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from ..decisions import Decision, Json
from .environment import QUESTION, Environment
from .registry import make

SOURCES = "ceo_brief", "debugml", "model_release"
DEMOS_EACH = 6
SEEDS = 12


class _Moment(NamedTuple):
    task: str
    seed: int
    step: int
    decision: Decision
    right: str

    @property
    def traits(self) -> tuple[object, ...]:
        """What the demos should vary in, so that no constant guess does well; the weightiest first."""
        return self.right, self.right.split()[0], self.decision.questions[QUESTION].keys.index(self.right), self.task


def routing_demos() -> dict[str, Json]:
    return {
        "id": "environments",
        "family": "environments",
        "label": "Environments",
        "description": "Single steps from the agent environments, where the rules make just one action right.",
        "demos": [_demo(env, moment) for env in map(make, SOURCES) for moment in _varied(list(_clear_moments(env)))],
    }


def _clear_moments(env: Environment) -> Iterator[_Moment]:
    for task in reversed(list(env.rules.tasks)):
        for seed in range(SEEDS):
            env.reset(task, seed)
            route = Random(seed)
            while not env.observation.done:
                right = env.right_actions()
                if len(right) == 1:
                    yield _Moment(task, seed, env.state.step_count + 1, env.decision(), right[0].label)
                env.step(route.choice(right))


def _varied(moments: list[_Moment]) -> list[_Moment]:
    chosen: list[_Moment] = []
    used = Counter[object]()
    for _ in range(DEMOS_EACH):
        fresh = [one for one in moments if all(one.decision.state != old.decision.state for old in chosen)]
        chosen.append(min(fresh, key=lambda moment: [used[trait] for trait in enumerate(moment.traits)]))
        used.update(enumerate(chosen[-1].traits))
    return chosen


def _demo(env: Environment, moment: _Moment) -> dict[str, Json]:
    return {
        "id": f"{env.name}-{moment.task}-{moment.seed}-{moment.step}".replace("_", "-"),
        "title": f"{env.rules.title}: {moment.task.replace('_', ' ')}, seed {moment.seed}, step {moment.step}",
        **moment.decision.wire(),
        "references": {QUESTION: moment.right},
        "high_stakes": [],
    }


if __name__ == "__main__":
    print(json.dumps(routing_demos(), indent=2))
