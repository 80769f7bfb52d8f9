"""The options of the commands that read a file of cases."""

from pathlib import Path
from typing import Annotated

import typer

FileArgument = Annotated[str, typer.Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet, JSON or JSON Lines.")]
TextColumnOption = Annotated[
    str, typer.Option("--text-column", metavar="NAME", help="The column that models read.", show_default="a guess")
]
LabelColumnOption = Annotated[
    str,
    typer.Option(
        "--label-column", metavar="NAME", help="The column of right answers, or none.", show_default="a guess"
    ),
]
QuestionsOption = Annotated[
    Path | None,
    typer.Option("--questions", metavar="FILE", help="A JSON file of questions.", show_default="made from the labels"),
]
LimitOption = Annotated[int | None, typer.Option("--limit", min=1, metavar="N", help="Take a seeded sample of N rows.")]
SeedOption = Annotated[
    int, typer.Option("--seed", min=0, max=2**32 - 1, metavar="N", help="Fixes what is drawn at random.")
]
