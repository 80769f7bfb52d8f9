"""The Environments view's routes: what there is to play, starting a play, and watching its episodes."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, SerializeAsAny

from ..decisions import Json
from ..envs import Environment, Observation, make, names
from ..envs.policies import built_in
from ..envs.runner import Episode, replay, run_episodes
from ..errors import InputError, NotFound, quoted
from ..store import Run, Store
from ..studies import play as plays
from ..studies.jobs import JobState, Progress
from ..studies.play import PLAY, PlayPlan, PlayResult
from .context import Body, Ctx
from .stored import ReadStore, store_of

MAX_EPISODES = 2000  # a policy; the command line takes more

router = APIRouter(prefix="/api")


class TaskInfo(BaseModel):
    name: str
    summary: str
    max_steps: int


class SwitchInfo(BaseModel):
    name: str
    title: str
    description: str
    default: Json


class EnvironmentInfo(BaseModel):
    name: str
    title: str
    description: str
    tasks: list[TaskInfo]
    options: list[SwitchInfo]
    policies: list[str]  # the built-in ones


class StartedPlay(JobState):
    run_id: str


class StoredPlay(BaseModel):
    plan: PlayPlan
    status: Literal["running", "stopped", "done"]
    total: int  # episodes
    kept: int  # those that resuming would not play again
    sending: str  # what the others will send to other machines, if anything
    result: PlayResult | None


class Frame(BaseModel):
    """What the policy saw and was asked, at the start or after a step."""

    observation: SerializeAsAny[Observation]
    decision: Json  # None at the end


class WatchedEpisode(Episode):
    frames: list[Frame]


@router.get("/environments")
def environments() -> list[EnvironmentInfo]:
    return [_described(make(name)) for name in names()]


@router.post("/plays", status_code=202)
def start(body: Body, ctx: Ctx) -> StartedPlay:
    plan, store = plays.plan_play(body, ctx.lab.keys), store_of(ctx)
    if (count := len(plan.starts)) > MAX_EPISODES:
        raise InputError(f"That is {count:,} episodes a policy; the limit is {MAX_EPISODES:,}.", ("seeds",))

    ctx.jobs.check_room()
    run_id = plays.begin_play(ctx.lab, store, plan).id

    def work(progress: Progress) -> Json:
        plays.resume_play(ctx.lab, store, run_id, progress)
        return {"run_id": run_id}

    return {**ctx.jobs.start(PLAY, work).describe(), "run_id": run_id}


@router.post("/plays/preview")
def preview(body: Body) -> dict[str, list[WatchedEpisode]]:
    """The scripted policies on the first seed of a plan, as `watch` gives them. Nothing is stored."""
    plan = plays.plan_play(body, [])
    env = plan.make_env()
    forks = {name: run_episodes(env, policy, [(plan.tasks[0], 0)]) for name, policy in built_in(env).items()}
    return _watchable(env, forks)


@router.get("/plays/{run_id}")
def show(run_id: str, ctx: Ctx, store: ReadStore) -> StoredPlay:
    """A play's settings, how far it is, and its result once it has one."""
    run, plan = _stored_play(store, run_id)
    total = len(plan.starts) * len(plan.policies)
    if run.status == "done":
        result = plays.stored_result(store, run_id)
        return StoredPlay(plan=plan, status=run.status, total=total, kept=total, sending="", result=result)
    cards = ctx.lab.describe_all()
    is_ready = all(key in cards and cards[key].status == "ready" for key in plan.models)  # counting would load them
    sending = plays.play_calls(ctx.lab, store, run_id).sentence if is_ready else ""
    kept = plays.kept_count(store, run)
    return StoredPlay(plan=plan, status=run.status, total=total, kept=kept, sending=sending, result=None)


@router.get("/plays/{run_id}/{task}/{seed}")
def watch(run_id: str, task: str, seed: int, store: ReadStore) -> dict[str, list[WatchedEpisode]]:
    """How each policy played one seed: an episode for every way that the thresholds took it."""
    _, plan = _stored_play(store, run_id)
    if (task, seed) not in (starts := plan.starts):
        raise NotFound(f"This play has no seed {quoted(seed)} of {quoted(task)}.")
    number = starts.index((task, seed))
    return _watchable(plan.make_env(), {name: store.record(run_id, name, number) or [] for name in plan.policies})


def _stored_play(store: Store, run_id: str) -> tuple[Run, PlayPlan]:
    if (run := store.get(run_id)).kind != PLAY:
        raise NotFound(f"Run {run_id} is not a play.")
    return run, PlayPlan.model_validate(run.about)


def _described(env: Environment) -> EnvironmentInfo:
    rules = env.rules
    return EnvironmentInfo(
        name=env.name,
        title=rules.title,
        description=rules.description,
        tasks=[TaskInfo(name=name, **vars(task)) for name, task in rules.tasks.items()],
        options=[
            SwitchInfo(name=name, title=field.title or name, description=field.description or "", default=field.default)
            for name, field in rules.options_type.model_fields.items()
        ],
        policies=plays.policy_names(env),
    )


def _watchable(env: Environment, forks: dict[str, list[Episode]]) -> dict[str, list[WatchedEpisode]]:
    return {name: [{**one, "frames": _frames(env, one)} for one in episodes] for name, episodes in forks.items()}


def _frames(env: Environment, episode: Episode) -> list[Frame]:
    return [
        Frame(observation=seen, decision=None if seen.done else env.decision().wire())
        for seen in replay(env, episode["task"], episode["seed"], episode["steps"])
    ]
