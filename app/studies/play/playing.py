"""Play a plan a few episodes at a time, storing them as they end, so that a broken play can be taken up again."""

from collections.abc import Iterable

from ...backends.remote.usage import waiting_out_limits
from ...decisions import Json, Measure
from ...envs import Environment
from ...envs.policies import Policy, built_in, from_model
from ...envs.runner import Episode, episodes_as_they_end
from ...errors import ModelError
from ...lab import Lab
from ...store import Run, Store, StoredModel, open_store
from ..jobs import Progress, silent
from ..model_set import CallPlan, HostCalls, ModelSet, local_models
from .plan import MLP, PLAY, PlayPlan, plan_play
from .results import PlayResult
from .summary import outcomes, summarise

TOGETHER = 16  # episodes that advance together
Names = str | Iterable[str] | None


def play(
    env: str,
    policies: Names = None,
    *,
    task: Names = None,
    seeds: int = 20,
    threshold: float | None = None,
    measure: Measure = "top_prob",
    sweep: bool = False,
    lab: Lab | None = None,
    progress: Progress = silent,
    **options: Json,
) -> dict[str, Json]:
    """Play built-in policies and models on the same seeds. This is what `decisionlab play --json` prints."""
    lab = lab or Lab()
    request = {"env": env, "tasks": _listed(task), "policies": _listed(policies), "options": options, "seeds": seeds}
    plan = plan_play(request | {"threshold": threshold, "measure": measure, "sweep": sweep}, lab.keys)
    with open_store(lab.settings) as store:
        return resume_play(lab, store, begin_play(lab, store, plan).id, progress).model_dump()


def _listed(names: Names) -> Json:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else names


def begin_play(lab: Lab, store: Store, plan: PlayPlan) -> Run:
    """A new run, or the same one where it was broken off."""
    about, cards = plan.model_dump(), local_models(lab, plan.models).stored()
    for earlier in store.list():
        if (earlier.kind, earlier.status, earlier.about, earlier.models) == (PLAY, "stopped", about, cards):
            return earlier
    title = f"{plan.env}: {plan.tasks[0] if len(plan.tasks) == 1 else f'{len(plan.tasks)} tasks'}"
    return store.begin(PLAY, title, about, cards)


def play_calls(lab: Lab, store: Store, run_id: str) -> CallPlan:
    """The most that the episodes still to play can send: a call for each step of each fork."""
    plan = PlayPlan.model_validate(store.get(run_id).about)
    tasks, starts, hosts = plan.make_env().rules.tasks, plan.starts, []
    for key, model in local_models(lab, plan.models).models.items():
        if model.remote and (todo := _unplayed(plan, store, run_id, key)):
            steps = sum(tasks[starts[number][0]].max_steps for number in todo)
            hosts.append(HostCalls(model.host, key, steps * len(plan.thresholds)))
    return CallPlan(tuple(hosts), at_most=True)


def resume_play(lab: Lab, store: Store, run_id: str, progress: Progress = silent) -> PlayResult:
    """Play every episode that is not stored yet, or that failed."""
    with store.working_on(run_id):
        plan = PlayPlan.model_validate(store.get(run_id).about)
        model_set = local_models(lab, plan.models)
        _forget_changed_models(store, store.get(run_id), model_set.stored())
        if sending := play_calls(lab, store, run_id).sentence:
            progress(sending)
        for name in plan.policies:
            _play_policy(name, plan, model_set, store, run_id, progress)
        played = {name: outcomes(name, stored_episodes(store, run_id, name)) for name in plan.policies}
        summary = summarise(plan, played, {key: model.name for key, model in model_set.models.items()})
        store.finish(run_id, summary.headline, summary.model_dump())
    return PlayResult(run_id=run_id, kind=PLAY, **dict(summary))


def stored_result(store: Store, run_id: str) -> PlayResult:
    """Of a play that is done."""
    return PlayResult(run_id=run_id, kind=PLAY, **store.result(run_id))


def stored_episodes(store: Store, run_id: str, policy: str) -> list[Episode]:
    return [episode for forks in store.kept(run_id, policy).values() for episode in forks]


def kept_count(store: Store, run: Run) -> int:
    """How many episodes resuming would not play again."""
    plan = PlayPlan.model_validate(run.about)
    return sum(len(plan.starts) - len(_unplayed(plan, store, run.id, name)) for name in plan.policies)


def _forget_changed_models(store: Store, run: Run, cards: dict[str, StoredModel]) -> None:
    """Episodes are only reused from the very same model: one that has changed starts again."""
    changed = [key for key, card in cards.items() if card.identity != run.models[key].identity]
    if changed and run.status == "done":
        raise ModelError(f"{changed[0]} has changed since this play finished.", "Start a new play.")
    with store.together():
        for key in changed:
            store.forget(run.id, key)
        store.set_models(run.id, cards)


def _unplayed(plan: PlayPlan, store: Store, run_id: str, name: str) -> list[int]:
    sound = {number for number, forks in store.kept(run_id, name).items() if not any(one["failure"] for one in forks)}
    return [number for number in range(len(plan.starts)) if number not in sound]


def _play_policy(name: str, plan: PlayPlan, model_set: ModelSet, store: Store, run_id: str, progress: Progress) -> None:
    starts, env, todo = plan.starts, plan.make_env(), _unplayed(plan, store, run_id, name)
    policy, done = _policy(name, env, model_set), (plan.policies.index(name) + 1) * len(starts) - len(todo)
    total = len(plan.policies) * len(starts)
    longest = max(env.rules.tasks[task].max_steps for task in plan.tasks)

    def report(steps_taken: int) -> None:
        progress(f"Playing {name}", done + len(batch) * steps_taken / longest, total)

    def report_wait(waiting: str) -> None:
        progress(f"Playing {name}. {waiting}", done, total)

    for first in range(0, len(todo), TOGETHER):
        batch = todo[first : first + TOGETHER]
        chosen = [starts[number] for number in batch]
        with waiting_out_limits(report_wait):
            for place, forks in episodes_as_they_end(env, policy, chosen, plan.thresholds, plan.measure, report):
                store.keep(run_id, name, {batch[place]: forks})
        done += len(batch)


def _policy(name: str, env: Environment, model_set: ModelSet) -> Policy:
    if name in model_set.models:
        return from_model(model_set.ask, name)
    if name == MLP:
        from .mlp import mlp_policy

        return mlp_policy
    return built_in(env)[name]
