"""The `decisionlab` command: one small module for each of its commands."""

import gc
import sys
from typing import Annotated

import typer

from ..errors import InputError, LabError
from ..process import tune_process
from ..version import VERSION
from . import apply, cascade, decide, deploy, label, models, play, policies, renew, run, runs, serve, survey, train
from .common import say
from .serve import DEFAULT_PORT, PortOption

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    serve.serve,
    decide.decide,
    run.run,
    label.label,
    train.train,
    cascade.cascade,
    deploy.deploy,
    apply.apply,
    renew.renew,
    play.play,
):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(runs.app, name="runs")
app.add_typer(policies.app, name="policies")
app.add_typer(survey.app, name="survey")


@app.callback(invoke_without_command=True)
def _default(
    context: typer.Context,
    port: PortOption = DEFAULT_PORT,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Which decision model, at what threshold, and how often will it be wrong? With no command, serves the lab."""
    if version:
        print(VERSION)
        raise typer.Exit
    if context.invoked_subcommand is None:
        serve.serve(port)


def main() -> None:
    tune_process()
    for stream in (sys.stdout, sys.stderr):  # a Windows pipe cannot encode every label
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="decisionlab")
    except LabError as error:
        say(f"{error} {getattr(error, 'remedy', '')}".strip(), "red", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:  # a full disk, a folder that cannot be written
        say(f"{error.strerror or error}: {error.filename}" if error.filename else str(error), "red", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # or Python's last collections would take torch apart object by object
