"""The `decisionlab` command: one small module for each of its commands."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from .. import __version__
from ..errors import InputError, LabError
from .common import say
from .serve import DEFAULT_PORT, PortOption

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for _name in ("serve", "models", "decide", "run", "runs", "train", "cascade", "deploy", "policies", "play", "survey"):
    if find_spec(f"{__name__}.{_name}"):
        _module = import_module(f"{__name__}.{_name}")
        if hasattr(_module, "app"):
            app.add_typer(_module.app, name=_name)
        else:
            app.command(_name)(getattr(_module, _name))


@app.callback(invoke_without_command=True)
def _default(
    context: typer.Context,
    port: PortOption = DEFAULT_PORT,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Which decision model, at what threshold, and how often will it be wrong? With no command, serves the lab."""
    from .serve import serve

    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        serve(port)


def main() -> None:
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
