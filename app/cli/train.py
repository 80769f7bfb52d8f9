from pathlib import Path
from typing import Annotated

import typer

from .common import JsonOption, print_json, progress_bar, say
from .files import FileArgument, LabelColumnOption, QuestionsOption, SeedOption, TextColumnOption


def train(
    file: FileArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The model's new folder.", show_default="models/FILE")
    ] = None,
    text_column: TextColumnOption = "",
    label_column: LabelColumnOption = "",
    questions: QuestionsOption = None,
    tier: Annotated[str, typer.Option(help="The network's size: tiny, small or base.")] = "base",
    teacher: Annotated[
        str, typer.Option(metavar="KEY", help="Learn from this model's answers where labels are missing.")
    ] = "",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train a small, fast model on your data."""
    from ..studies.training import study

    with progress_bar() as progress:
        trained = study.train(
            file,
            out,
            text_column=text_column,
            label_column=label_column,
            questions=questions,
            tier=tier,
            teacher=teacher,
            seed=seed,
            progress=progress,
        )
    if as_json:
        return print_json(trained)
    say(f"Trained Arthur {trained['tier']}, {trained['parameters']:,} parameters, into {trained['folder']}", "bold")
    for note in trained["data_notes"] + trained["notes"]:
        say(note)
    if key := trained["key"]:
        say(f"\nNext, for its verdict: decisionlab run with the same file and options, and --models {key}")
    else:
        say("\nTo use it, move the folder into the models folder, or point MODELS_DIR at its parent.")
    return None
