from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, print_json, progress_bar, say
from .files import FileArgument, reads_cases
from .policies import NameArgument
from .run import RayOption, announce

if TYPE_CHECKING:
    from ..datasets import ImportOptions


@reads_cases
def apply(
    name: NameArgument,
    file: FileArgument,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help=".csv, .tsv, .xlsx, .parquet or .jsonl.")],
    reading: "ImportOptions",
    watch: Annotated[bool, typer.Option(help="Count and audit these answers as served calls are.")] = True,
    ray: RayOption = "",
    as_json: JsonOption = False,
) -> None:
    """Your table back, with a policy's answer, confidence, action and reason for every row."""
    from ..lab import Lab
    from ..studies.policies.applying import apply_to_file

    try:
        with progress_bar() as progress:
            applied = apply_to_file(Lab(), name, file, out, reading, watch, ray, progress, announce)
    except KeyboardInterrupt:
        say("Stopped. Run the same command to carry on.", err=True)
        raise typer.Exit(130) from None
    if as_json:
        print_json(applied)
    else:
        for note in applied.notes:
            say(note, "dim")
        say(f"Saved {out}. {applied.sentence}", "bold")
    if applied.warning:
        say(f"{applied.policy} defers everything. {applied.warning}", "red", err=True)
    if applied.failed or applied.warning:
        raise typer.Exit(1)
