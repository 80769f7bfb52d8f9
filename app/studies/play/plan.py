"""What a play is asked to do, checked before any model loads."""

from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ...decisions import Json, Measure
from ...decisions.shapes import parse_as
from ...envs import Environment, make
from ...envs.ceo_brief.rules import CeoBrief
from ...envs.policies import built_in
from ...envs.runner import Threshold
from ...errors import InputError, unknown
from ...settings import split_commas

PLAY = "play"
MLP = "mlp"
MAX_SEEDS = 10_000
SWEEP: tuple[Threshold, ...] = (None, *(step / 20 for step in range(1, 21)))


class PlayPlan(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    env: str
    tasks: list[str] = []  # none: all
    options: dict[str, Json] = {}
    policies: list[str] = []  # none: the scripted ones
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] = 20
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    measure: Measure = "top_prob"
    sweep: bool = False

    def make_env(self) -> Environment:
        return make(self.env, **self.options)

    @property
    def starts(self) -> list[tuple[str, int]]:
        """The task and seed of each episode. A stored episode's number is its place here."""
        return [(task, seed) for task in self.tasks for seed in range(self.seeds)]

    @property
    def thresholds(self) -> list[Threshold]:
        return sorted(
            {self.threshold, *(SWEEP if self.sweep else ())}, key=lambda value: -1 if value is None else value
        )

    @property
    def models(self) -> list[str]:
        own = policy_names(self.make_env())
        return [name for name in self.policies if name not in own]


def policy_names(env: Environment) -> list[str]:
    """The policies that need no model of the lab."""
    return [*built_in(env), *([MLP] if env.rules is CeoBrief else [])]


def plan_play(request: Mapping[str, Json], models: Collection[str]) -> PlayPlan:
    """The request with its defaults written out. Tasks and policies may be separated by commas."""
    lists = {name: split_commas(request[name]) or [] for name in ("tasks", "policies") if name in request}
    plan = parse_as(PlayPlan, {**request, **lists})
    env = plan.make_env()
    plan.options = env.options.model_dump()
    plan.tasks = list(dict.fromkeys(map(env.task_named, plan.tasks or env.rules.tasks)))
    for name in plan.policies:
        _check_policy(name, env, models)
    plan.policies = list(dict.fromkeys(plan.policies or built_in(env)))
    return plan


def _check_policy(name: str, env: Environment, models: Collection[str]) -> None:
    own = policy_names(env)
    if name in own and name in models:
        raise InputError(f"{name} is both a built-in policy and a model's key. Rename the model.", ("policies",))
    if name not in own and name not in models:
        raise InputError(unknown(f"policy for {env.name}", name, [*own, *models]), ("policies",))
