from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, print_json, print_table, say
from .serve import DEFAULT_PORT

if TYPE_CHECKING:
    from ..analysis.certificate import Rule
    from ..serving import Policy, PolicyStore

USUAL_URL = f"http://localhost:{DEFAULT_PORT}"
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="From `policies list`.")]
UrlOption = Annotated[str, typer.Option("--url", metavar="URL", help="The lab's address, for the code that is shown.")]

app = typer.Typer(help="Deployed policies: list, show and delete them.", no_args_is_help=True)


@app.command("list")
def list_policies(as_json: JsonOption = False) -> None:
    """The policies that the lab serves."""
    policies = _policies().readable()
    if as_json:
        print_json(policies)
    elif policies:
        print_table(("Policy", "Version", "Models", "Error at most", "Certified on", "Run"), map(_line, policies))
        for policy in policies:
            if policy.withdrawn:
                say(f"{policy.name} defers everything. {policy.withdrawn}", "red")
    else:
        say("No policies yet. Make one with: decisionlab deploy RUN_ID")


@app.command()
def show(name: NameArgument, url: UrlOption = USUAL_URL, as_json: JsonOption = False) -> None:
    """A policy, and the code that calls it."""
    show_policy(_policies().get(name), url, as_json)


@app.command()
def delete(name: NameArgument) -> None:
    """Stop serving a policy. Its run stays, so it can be deployed again."""
    _policies().delete(name)
    say(f"Deleted {name}.")


def show_policy(policy: "Policy", url: str, as_json: bool) -> None:
    from ..studies.runs.deployment import describe

    described = describe(policy, url)
    if as_json:
        print_json(described)
        return
    say(f"{policy.name} is deployed, as version {policy.version}. {policy.description}", "bold")
    print_table(("Question", "Who decides", "Handles"), map(_row, policy.rules))
    say("While `decisionlab serve` runs, call it like this:\n")
    say(described.code["python"])


def _line(policy: "Policy") -> tuple[object, ...]:
    bound = "withdrawn" if policy.withdrawn else f"{policy.bound.max_error * 100:g}%"
    return policy.name, policy.version, ", ".join(policy.models), bound, policy.data, policy.run_id


def _row(rule: "Rule") -> tuple[str, str, str]:
    from ..analysis.wording import thresholds_of

    asked = f"a mix of {len(rule.questions):,}" if rule.scope == "pooled" else rule.questions[0].name
    labels = {key: each.parsed.label(key) for each in rule.questions for key in each.parsed.keys}
    steps = [*(f"{step.model} at {thresholds_of(step, labels)}" for step in rule.steps), "a person"]
    return asked, ", then ".join(steps), f"{rule.coverage:.1%}"


def _policies() -> "PolicyStore":
    from ..serving import PolicyStore
    from ..settings import load_settings

    return PolicyStore(load_settings())
