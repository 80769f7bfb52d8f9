from operator import itemgetter
from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, print_json, print_table, printable, progress_bar, say

if TYPE_CHECKING:
    from ..studies.play import PlayResult


def play(
    env: Annotated[str, typer.Argument(help="An environment, such as ceo_brief, debugml or model_release.")],
    task: Annotated[str, typer.Option(help="Tasks, separated by commas.", show_default="all")] = "",
    policy: Annotated[
        str, typer.Option(help="Built-in policies and model keys, separated by commas.", show_default="the scripted")
    ] = "",
    seeds: Annotated[int, typer.Option(help="Episodes of each task. Every policy plays the same ones.")] = 20,
    threshold: Annotated[float | None, typer.Option(help="Hand a step to a person below this confidence.")] = None,
    measure: Annotated[str, typer.Option(help="top_prob, entropy_conf or laya_conf.")] = "top_prob",
    sweep: Annotated[bool, typer.Option("--sweep", help="Also play every threshold from 0.05 to 1.")] = False,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For ceo_brief: use_rag=true, eval_mode=false.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Leave out the log of every step.")] = False,
    json: JsonOption = False,
) -> None:
    """Let policies and models play whole episodes of an environment."""
    from ..envs.runner import log_lines
    from ..lab import Lab
    from ..store import open_store
    from ..studies.play import begin_play, plan_play, play_calls, resume_play, stored_episodes
    from .loading import load_with_progress

    lab = Lab()
    options = {name.strip(): value.strip() or True for name, _, value in (text.partition("=") for text in option or ())}
    request = {"env": env, "tasks": task, "policies": policy, "options": options, "seeds": seeds}
    plan = plan_play(request | {"threshold": threshold, "measure": measure, "sweep": sweep}, lab.keys)
    if plan.models:
        load_with_progress(lab, plan.models)
    with open_store(lab.settings) as store:
        run_id = begin_play(lab, store, plan).id
        if sending := play_calls(lab, store, run_id).sentence:
            say(sending, err=True)
        with progress_bar() as progress:
            result = resume_play(lab, store, run_id, progress)
        for name in () if json or quiet else plan.policies:
            for episode in stored_episodes(store, run_id, name):
                if plan.threshold in episode["thresholds"]:
                    print(*map(printable, log_lines(episode, plan.env, name)), sep="\n")
    (print_json if json else show_play)(result)


def show_play(result: "PlayResult") -> None:
    from ..studies.play import table_rows

    columns = result.table.columns
    print()
    if len(result.by_task) > 1:
        by_task = [[task, *row] for task, policies in result.by_task.items() for row in table_rows(policies)]
        print_table(["Task", *columns], by_task, "By task")
    if result.sweep:
        swept = [(point.threshold, *row) for point in result.sweep for row in table_rows(point.policies)]
        print_table(["Threshold", *columns], sorted(swept, key=itemgetter(1)), "By threshold")
    settings = result.options | {"threshold": result.threshold}
    given = "".join(f", {name}={str(value).lower()}" for name, value in settings.items() if value is not None)
    say(f"{result.env}{given}: means an episode, with 95% intervals")
    print_table(columns, result.table.rows)
    for name, figures in result.policies.items():
        if figures.failed:
            say(f"{name} failed {figures.failed} of {figures.episodes} episodes: {figures.error}", "red")
        if figures.cut_short:
            say(f"{name} could not read {figures.cut_short} steps in full.", "yellow")
    say(result.headline, "bold")
    say(f"Stored as run {result.run_id}.", "dim")
