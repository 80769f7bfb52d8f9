from typing import Annotated

import typer

from .common import JsonOption
from .policies import USUAL_URL, DaysOption, RateOption, ReplaceOption, UrlOption, show_policy
from .runs import MaxErrorOption, RunArgument, opened


def deploy(
    run_id: RunArgument,
    name: Annotated[str, typer.Option(help="What clients call it by.", show_default="FILE-policy")] = "",
    cascade: Annotated[bool, typer.Option("--cascade", help="Deploy the recommended cascade.")] = False,
    max_error: MaxErrorOption = None,
    replace: ReplaceOption = False,
    audit_rate: RateOption = None,
    audit_days: DaysOption = None,
    url: UrlOption = USUAL_URL,
    as_json: JsonOption = False,
) -> None:
    """Save a run's verdict as a policy that the lab serves, and show the code that calls it."""
    from ..settings import load_settings
    from ..studies.runs.deployment import policy_of, save_policy

    with opened(run_id) as (store, found):
        policy = policy_of(store, found, name, cascade, max_error)
    show_policy(save_policy(load_settings(), policy, replace, audit_rate, audit_days), url, as_json)
