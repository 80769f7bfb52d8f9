from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, print_json, print_table, say
from .serve import DEFAULT_PORT

if TYPE_CHECKING:
    from ..analysis.certificate import Rule
    from ..serving import Policy
    from ..serving.audits import Audit, AuditQuestion
    from ..serving.evidence import Tally
    from ..serving.local import LocalPolicy
    from ..serving.status import PolicyHealth, Version

USUAL_URL = f"http://localhost:{DEFAULT_PORT}"
NameArgument = Annotated[str, typer.Argument(metavar="POLICY", help="From `policies list`.")]
UrlOption = Annotated[str, typer.Option("--url", metavar="URL", help="The lab's address, for the code that is shown.")]
ReplaceOption = Annotated[bool, typer.Option("--replace", help="Make it the next version of the policy of that name.")]
_AS_BEFORE = "as before, or "
RateOption = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Keep this share of calls for audits.", show_default=f"{_AS_BEFORE}AUDIT_RATE"),
]
DaysOption = Annotated[
    float | None,
    typer.Option(metavar="DAYS", help="Keep their text for so long.", show_default=f"{_AS_BEFORE}AUDIT_DAYS"),
]

app = typer.Typer(help="Deployed policies: watch, audit, roll back, move and delete them.", no_args_is_help=True)


def opened_policy(name: str) -> "LocalPolicy":
    from ..serving.local import policy

    return policy(name)


@app.command("list")
def list_policies(as_json: JsonOption = False) -> None:
    """Every policy, and how it is doing."""
    from ..lab import Lab
    from ..serving import PolicyStore
    from ..serving.local import LocalPolicy
    from ..serving.recorder import Recorder

    lab = Lab()
    recorder = Recorder(policies := PolicyStore(lab.settings))
    healths = [LocalPolicy(name, lab, recorder).health() for name in policies.names()]
    readable = {policy.name: policy for policy in policies.readable()}
    if as_json:
        fields = {name: policy.model_dump(mode="json") for name, policy in readable.items()}
        print_json([fields.get(each.name, {"name": each.name}) | {"health": each} for each in healths])
    elif healths:
        columns = "Policy", "Version", "State", "Models", "Error at most", "Certified on", "Audits waiting"
        print_table(columns, [_line(each, readable.get(each.name)) for each in healths])
        for each in healths:
            _show_problems(each)
    else:
        say("No policies yet. Make one with: decisionlab deploy RUN_ID")


@app.command()
def show(name: NameArgument, url: UrlOption = USUAL_URL, as_json: JsonOption = False) -> None:
    """A policy, and the code that calls it."""
    show_policy(opened_policy(name).current, url, as_json)


@app.command()
def status(name: NameArgument, as_json: JsonOption = False) -> None:
    """Its versions and answers, and what its audits show. Exits with 1 if it does not act."""
    policy = opened_policy(name)
    health = policy.health()
    activity = None if health.condition == "damaged" else policy.activity()
    if as_json:
        print_json({"health": health, "activity": activity})
    else:
        say(f"{health.name} is {health.condition}.", "bold")
        _show_problems(health)
        versions = [_version(each, health.in_use) for each in health.versions]
        print_table(("Version", "Deployed", "Models", "Acted", "Deferred", ""), versions)
        if activity and activity.audits:
            columns = "Audits of", "Which were", "Labelled", "Wrong", "Skipped", "Error", "Bound"
            print_table(columns, map(_tally, activity.audits))
        if activity and not policy.traffic.read_only:
            say(f"{policy.current.keeping.sentence} It holds {activity.kept_texts:,} texts now.")
        if health.audits_waiting:
            say(f"{health.audits_waiting:,} audits are waiting: decisionlab policies audit {health.name}")
    if health.problem:
        raise typer.Exit(1)


@app.command()
def audit(
    name: NameArgument, limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to label.")] = 20
) -> None:
    """Label audits, without seeing the policy's answers."""
    from ..errors import InputError

    policy, done = opened_policy(name), 0
    stopped = bool(policy.current.alarm)
    say("Type a label, - if none fits, ? to list them, or ! to skip, which counts as a mistake. Enter stops.", "dim")
    while done < limit and (waiting := policy.audits(1)) and (said := _ask(waiting[0])):
        try:
            alarm = policy.audit([said]).alarm
        except InputError as error:
            say(str(error), "red")
            continue
        done += 1
        if alarm and not stopped:
            stopped = True
            say(f"{policy.name} now defers everything. {alarm.reason}", "red")
    say(f"\nLabelled {done:,}; {policy.health().audits_waiting:,} are waiting.")


def _ask(audit: "Audit") -> dict[str, object] | None:
    from ..decisions import as_text

    say(f"\n{as_text(audit.state)}", "bold")
    labels: dict[str, str | None] = {}
    for name, question in audit.questions.items():
        say(question.instructions)
        if (word := _typed_label(question)) in ("", "!"):
            return {"id": audit.id, "skip": True} if word else None
        labels[name] = None if word == "-" else word
    return {"id": audit.id, "labels": labels}


def _typed_label(question: "AuditQuestion") -> str:
    """A new word needs confirming: this prompt has no undo, and a typo would count as the policy's mistake."""
    from ..datasets.names import fold

    known = {"", "!", "-", *map(fold, question.labels)}
    while True:
        word = typer.prompt("", "", prompt_suffix="> ", show_default=False).strip()
        if word != "?" and (word in known or fold(word) in known or not question.open_ended):
            return str(word)
        say(", ".join(question.labels))
        if word != "?" and typer.confirm("That is none of these. Count it as a new label?"):
            return str(word)


@app.command()
def keep(name: NameArgument, audit_rate: RateOption = None, audit_days: DaysOption = None) -> None:
    """Set how many of its calls are kept for audits, and for how long. 0 keeps none, and deletes those kept."""
    policy = opened_policy(name)
    unchanged = audit_rate is None and audit_days is None
    say((policy.current.keeping if unchanged else policy.keep(audit_rate, audit_days)).sentence)


@app.command()
def rollback(
    name: NameArgument,
    to: Annotated[int | None, typer.Option(min=1, metavar="VERSION", show_default="the one before")] = None,
) -> None:
    """Serve an earlier version, or any other. An alarm stays on."""
    policy = opened_policy(name)
    say(f"{policy.name} now serves version {policy.roll_back(to).version}.")
    _show_problems(policy.health())


@app.command()
def resume(name: NameArgument) -> None:
    """Let a policy act again after its alarm, as it is."""
    policy = opened_policy(name).resume()
    say(f"Version {policy.version} of {policy.name} acts again, and its alarm starts afresh.")


@app.command()
def export(
    name: NameArgument,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", show_default="POLICY.policy.zip")] = None,
) -> None:
    """Save the version in use, with its trained models, as one file for another lab."""
    from ..serving.bundle import SUFFIX

    policy = opened_policy(name)
    policy.export(path := out or Path(policy.name + SUFFIX))
    say(f"Saved {path}")


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `policies export`.")],
    name: Annotated[str, typer.Option(help="What to call it here.", show_default="its own name")] = "",
    replace: ReplaceOption = False,
    audit_rate: RateOption = None,
    audit_days: DaysOption = None,
    url: UrlOption = USUAL_URL,
    as_json: JsonOption = False,
) -> None:
    """Deploy a policy that another lab exported."""
    from ..serving.local import import_policy

    imported = import_policy(file, name, replace=replace, audit_rate=audit_rate, audit_days=audit_days)
    show_policy(imported.current, url, as_json)


@app.command()
def delete(name: NameArgument) -> None:
    """Stop serving a policy, and delete its versions, counts and kept texts. Its run stays."""
    opened_policy(name).delete()
    say(f"Deleted {name}.")


def show_policy(policy: "Policy", url: str, as_json: bool) -> None:
    from ..settings import load_settings
    from ..studies.runs.deployment import describe

    described = describe(policy, url, load_settings())
    if as_json:
        print_json(described)
        return
    say(f"{policy.name} is deployed, as version {policy.version}. {policy.description}", "bold")
    print_table(("Question", "Who decides", "Handles"), map(_row, policy.rules))
    say(f"{policy.keeping.sentence} To change that: decisionlab policies keep {policy.name} --help\n")
    if (health := opened_policy(policy.name).health()).condition == "unusable":
        _show_problems(health)
    say(described.code["python"])
    say("Or, while `decisionlab serve` runs:\n")
    say(described.code["curl"])


def _show_problems(health: "PolicyHealth") -> None:
    if health.problem:
        ways_on = f" Next: decisionlab renew {health.name}, or policies resume {health.name}" * (
            health.condition == "stopped"
        )
        say(f"{health.name} does not act. {health.problem}{ways_on}", "red")
    for warning in health.warnings:
        say(f"{health.name}: {warning}", "yellow")


def _line(health: "PolicyHealth", policy: "Policy | None") -> tuple[object, ...]:
    about = (", ".join(policy.models), f"{policy.bound.max_error * 100:g}%", policy.data) if policy else [None] * 3
    return health.name, health.in_use, health.condition, *about, health.audits_waiting


def _version(version: "Version", in_use: int | None) -> tuple[object, ...]:
    deployed = f"{version.created.astimezone():%Y-%m-%d %H:%M}" if version.created else "damaged"
    marks = ", ".join(["in use"] * (version.version == in_use) + ["stopped"] * version.stopped)
    return version.version, deployed, ", ".join(version.models), f"{version.acted:,}", f"{version.deferred:,}", marks


def _tally(tally: "Tally") -> tuple[object, ...]:
    from ..decisions.formatting import percent

    error = " to ".join(percent(end, 1) for end in tally.interval)
    return tally.of, tally.source, tally.audits, tally.wrong, tally.unknown, error, f"{tally.limit * 100:g}%"


def _row(rule: "Rule") -> tuple[str, str, str]:
    from ..analysis.wording import thresholds_of
    from ..decisions.formatting import percent

    asked = f"a mix of {len(rule.questions):,}" if rule.scope == "pooled" else rule.questions[0].name
    labels = {key: each.parsed.label(key) for each in rule.questions for key in each.parsed.keys}
    steps = [*(f"{step.model} at {thresholds_of(step, labels)}" for step in rule.steps), "a person"]
    return asked, ", then ".join(steps), percent(rule.coverage, 1)
