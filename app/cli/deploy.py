from typing import Annotated

import typer

from .common import JsonOption
from .policies import USUAL_URL, UrlOption, show_policy
from .runs import MaxErrorOption, RunArgument, opened


def deploy(
    run_id: RunArgument,
    name: Annotated[str, typer.Option(help="What clients send as the model.", show_default="FILE-policy")] = "",
    cascade: Annotated[bool, typer.Option("--cascade", help="Deploy the recommended cascade.")] = False,
    max_error: MaxErrorOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Make it the next version of the policy of that name.")
    ] = False,
    url: UrlOption = USUAL_URL,
    as_json: JsonOption = False,
) -> None:
    """Save a run's verdict as a policy that the lab serves, and show the code that calls it."""
    from ..settings import load_settings
    from ..studies.runs.deployment import policy_of, save_policy

    with opened(run_id) as (store, found):
        policy = policy_of(store, found, name, cascade, max_error)
    show_policy(save_policy(load_settings(), policy, replace), url, as_json)
