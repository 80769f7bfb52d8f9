from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, print_json, print_table, progress_bar, say
from .files import FileArgument, SeedOption, reads_cases

if TYPE_CHECKING:
    from ..datasets import ImportOptions
    from ..studies.training.outcome import Trained

DISPUTES_SHOWN = 10


@reads_cases
def train(
    file: FileArgument,
    reading: "ImportOptions",
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The model's new folder.", show_default="models/FILE")
    ] = None,
    learner: Annotated[
        str, typer.Option(metavar="NAME", help="embed or arthur.", show_default="the best in cross-validation")
    ] = "",
    encoder: Annotated[
        str, typer.Option(metavar="REPO", help="Train embed on this sentence-transformers repo or folder.")
    ] = "",
    tier: Annotated[str, typer.Option(metavar="SIZE", help="Train Arthur in this size: tiny, small or base.")] = "",
    teacher: Annotated[
        str, typer.Option(metavar="KEY", help="Learn from this model's answers where labels are missing.")
    ] = "",
    hold_back: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Rows kept for the verdict.", show_default="what a certificate needs"),
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train a small, fast model on your data."""
    from ..lab import Lab
    from ..studies.training.plan import Plan
    from ..studies.training.study import train_file

    plan = Plan(learner, tier, encoder, teacher, hold_back, seed)
    with progress_bar() as progress:
        trained = train_file(Lab(), file, reading, out, plan, progress)
    if as_json:
        print_json(asdict(trained))
    else:
        _print(trained)


def _print(trained: "Trained") -> None:
    from ..decisions.formatting import percent

    say(f"Trained {trained.title} into {trained.folder}", "bold")
    for note in trained.data_notes + trained.notes:
        say(note)
    if shown := trained.disputes[:DISPUTES_SHOWN]:
        rows = [(one.case, one.text[:70], one.label, one.suggested, percent(one.confidence)) for one in shown]
        print_table(["Case", "Text", "Its label", "The model says", "Sure"], rows)
    if len(trained.disputes) > len(shown):
        say(f"--json lists {len(trained.disputes):,}.")
    if trained.key is None:
        say("\nTo use it, move the folder into the models folder, or point MODELS_DIR at its parent.")
    else:
        rows_to_judge = "the same file and options" if trained.held_back else "a file of other labelled rows"
        say(f"\nNext, for its verdict: decisionlab run with {rows_to_judge}, and --models {trained.key}")
