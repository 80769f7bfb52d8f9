"""The Environments view's routes: what there is to play, starting a play, and watching its episodes."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from ..decisions import Json
from ..envs import Environment, make, names
from ..envs.policies import built_in
from ..envs.runner import Episode, replay, run_episodes
from ..errors import InputError, NotFound, quoted
from ..store import Run, Store
from ..studies.jobs import Progress
from ..studies.play import PLAY, Plan, begin_play, kept_count, plan_play, play_calls, policy_names, resume_play
from .context import Body, Ctx
from .stored import ReadStore, store_of

MAX_EPISODES = 2000  # a policy; the command line takes more

router = APIRouter(prefix="/api")


@router.get("/environments")
def environments() -> Json:
    return [_described(make(name)) for name in names()]


@router.post("/plays", status_code=202)
def start(body: Body, ctx: Ctx) -> Json:
    plan, store = plan_play(body, ctx.lab.keys), store_of(ctx)
    if (count := len(plan.starts)) > MAX_EPISODES:
        raise InputError(f"That is {count:,} episodes a policy; the limit is {MAX_EPISODES:,}.", ("seeds",))

    ctx.jobs.check_room()
    run_id = begin_play(ctx.lab, store, plan).id

    def work(progress: Progress) -> Json:
        resume_play(ctx.lab, store, run_id, progress)
        return {"run_id": run_id}

    return {**ctx.jobs.start(PLAY, work).describe(), "run_id": run_id}


@router.post("/plays/preview")
def preview(body: Body) -> Json:
    """The scripted policies on the first seed of a plan, as `watch` gives them. Nothing is stored."""
    plan = plan_play(body, [])
    env = plan.make_env()
    forks = {name: run_episodes(env, policy, [(plan.tasks[0], 0)]) for name, policy in built_in(env).items()}
    return _watchable(env, forks)


@router.get("/plays/{run_id}")
def show(run_id: str, ctx: Ctx, store: ReadStore) -> Json:
    """A play's settings, how far it is, and its result once it has one."""
    run, plan = _stored_play(store, run_id)
    total = len(plan.starts) * len(plan.policies)
    shown = {"plan": run.about, "status": run.status, "total": total}
    if run.status == "done":
        return JSONResponse(shown | {"kept": total, "sending": "", "result": store.result(run_id) | {"run_id": run_id}})
    cards = ctx.lab.status()["models"]
    is_ready = all(key in cards and cards[key]["status"] == "ready" for key in plan.models)  # counting would load them
    sending = play_calls(ctx.lab, store, run_id).sentence if is_ready else ""
    return shown | {"kept": kept_count(store, run), "sending": sending, "result": None}


@router.get("/plays/{run_id}/{task}/{seed}")
def watch(run_id: str, task: str, seed: int, store: ReadStore) -> Json:
    """How each policy played one seed: an episode for every way that the thresholds took it."""
    _, plan = _stored_play(store, run_id)
    if (task, seed) not in (starts := plan.starts):
        raise NotFound(f"This play has no seed {quoted(seed)} of {quoted(task)}.")
    number = starts.index((task, seed))
    return _watchable(plan.make_env(), {name: store.record(run_id, name, number) or [] for name in plan.policies})


def _stored_play(store: Store, run_id: str) -> tuple[Run, Plan]:
    if (run := store.get(run_id)).kind != PLAY:
        raise NotFound(f"Run {run_id} is not a play.")
    return run, Plan.model_validate(run.about)


def _described(env: Environment) -> Json:
    rules = env.rules
    switches = rules.options_type.model_fields.items()
    return {
        "name": env.name,
        "title": rules.title,
        "description": rules.description,
        "tasks": [{"name": name, **vars(task)} for name, task in rules.tasks.items()],
        "options": [
            {"name": name, "title": field.title, "description": field.description, "default": field.default}
            for name, field in switches
        ],
        "policies": policy_names(env),
    }


def _watchable(env: Environment, forks: dict[str, list[Episode]]) -> Json:
    return {name: [{**one, "frames": _frames(env, one)} for one in episodes] for name, episodes in forks.items()}


def _frames(env: Environment, episode: Episode) -> Json:
    """What the policy saw and was asked, at the start and after every step."""
    return [
        {"observation": seen.model_dump(), "decision": None if seen.done else env.decision().wire()}
        for seen in replay(env, episode["task"], episode["seed"], episode["steps"])
    ]
