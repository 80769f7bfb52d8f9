"""What the commands share. Like every command module, this imports nothing heavy until it is called."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..studies.jobs import Progress

ModelsOption = Annotated[
    str, typer.Option("--models", help="Model keys, separated by commas.", show_default="all local ones")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\N{REPLACEMENT CHARACTER}")


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return text.translate(_CONTROLS)


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(value, indent=2, default=to_jsonable_python))


def say(text: str, style: str = "", *, err: bool = False) -> None:
    """Print text as it is: never as markup."""
    from rich.console import Console
    from rich.text import Text

    Console(stderr=err).print(Text(printable(text), style), soft_wrap=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        return Text("–" if value is None else printable(str(value)))

    table = Table(title=cell(title) if title else None, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(cell(column), overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A study's progress, on standard error and only in a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)

        def report(step: str, done: float = 0, total: float = 0) -> None:
            bar.update(task, description=printable(step), completed=done, total=total or None)

        yield report
