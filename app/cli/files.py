"""The options of the commands that read a file of cases."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

FORMATS = "CSV, TSV, Excel, Parquet, JSON or JSON Lines"
FileArgument = Annotated[str, typer.Argument(metavar="FILE", help=f"{FORMATS}.")]
LimitOption = Annotated[int | None, typer.Option("--limit", min=1, metavar="N", help="Take a seeded sample of N rows.")]
SeedOption = Annotated[
    int, typer.Option("--seed", min=0, max=2**32 - 1, metavar="N", help="Fixes what is drawn at random.")
]


def _option(name: str, kind: object, metavar: str | None, meaning: str, otherwise: str = "") -> inspect.Parameter:
    flag = f"--{name.replace('_', '-')}"
    option = typer.Option(flag, metavar=metavar, help=meaning, show_default=otherwise or False)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


_READING = (
    _option("text_column", str | None, "NAMES", "What models read: a column, or several as a,b.", "a guess"),
    _option("label_column", str | None, "NAMES", "The right answers: a column, several as a,b, or none.", "a guess"),
    _option("date_column", str | None, "NAME", "When each row was written, or none.", "a guess"),
    _option("questions", Path | None, "FILE", "A JSON file of questions.", "made from the labels"),
    _option("out_of_scope", list[str] | None, "LABEL", "A label for rows that no option fits. May be repeated."),
    _option("keep_missing", bool | None, None, "Take marks such as n/a for labels."),
    _option("encoding", str | None, "NAME", "The file's encoding, such as cp1250.", "a guess"),
    _option("sheet", str | None, "NAME", "A workbook's sheet, or a file in a zip archive.", "the fullest"),
    _option("separator", str | None, "SIGN", "Between cells: a character, tab, space or none.", "a guess"),
    _option("header_row", int | None, "N", "The row that names the columns, or 0 for none.", "a guess"),
)


def reads_cases(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command every reading option in place of its parameter `reading`, which gets the `ImportOptions`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        from ..datasets import import_options

        keywords = {option.name: arguments.pop(option.name) for option in _READING}
        command(reading=import_options(**keywords), **arguments)

    parameters = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(command).parameters.values()
        for each in (_READING if parameter.name == "reading" else [parameter])
    ]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
