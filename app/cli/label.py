from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from .common import JsonOption, print_json, progress_bar, say
from .files import FORMATS, SeedOption, reads_cases

if TYPE_CHECKING:
    from ..datasets import ImportOptions


@reads_cases
def label(
    file: Annotated[str, typer.Argument(help=f"{FORMATS}, with no labels or some.")],
    reading: "ImportOptions",
    options: Annotated[str, typer.Option(metavar="A,B,C", help="Options, in place of --questions.")] = "",
    labeller: Annotated[str, typer.Option(metavar="KEY", help="A model that gives the labels in your place.")] = "",
    replay: Annotated[str, typer.Option(metavar="COLUMN", help="Hide this column, and answer from it.")] = "",
    budget: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most labels that those may give.")] = None,
    models: Annotated[str, typer.Option(metavar="KEYS", help="Other models to prove, beside the taught one.")] = "",
    max_error: Annotated[float, typer.Option(help="The share of acted-on answers that may be wrong.")] = 0.05,
    protect: Annotated[list[str] | None, typer.Option(metavar="LABEL[=BOUND]", help="As for `run`.")] = None,
    seed: SeedOption = 0,
    encoder: Annotated[str, typer.Option(metavar="REPO", help="A sentence encoder.", show_default="by language")] = "",
    at_random: Annotated[bool, typer.Option("--at-random", help="Teach on random rows, to compare with.")] = False,
    job: Annotated[str, typer.Option(metavar="ID", help="Resume this job.", show_default="the file's latest")] = "",
    new: Annotated[bool, typer.Option("--new", help="Start another job on a file that has one.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the file back with the labels.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Label just enough rows to teach a model and certify it."""
    from ..lab import Lab
    from ..store import open_store
    from ..studies.labelling import LabellingJob, Setup, loop
    from ..studies.runs.compare import terms_of
    from ..studies.runs.report import Report
    from .label_prompt import label_by_hand
    from .reporting import show_comparison

    loop.check_request(file, budget, out, bool(labeller), replay, job)
    if budget and not (labeller or replay):
        raise InputError("--budget is for --labeller or --replay. When you label, you stop when you like.")
    setup = Setup(terms=terms_of(max_error, "top_prob", seed, protect or ()), encoder=encoder, at_random=at_random)
    lab, reading = Lab(), loop.with_options(reading, options)
    with open_store(lab.settings) as store:
        chosen = loop.choose_labeller(lab, labeller, budget, models) if labeller else None
        if replay:
            job, chosen = loop.start_replay(store, file, replay, reading, setup)
        elif not job:
            job = loop.open_file(store, file, reading, setup, resume=not (new or labeller))
        opened = LabellingJob(lab, store, job)
        say(f"Labelling job {job}", "dim", err=True)
        try:
            if chosen:
                with progress_bar() as progress:
                    loop.label_with(opened, chosen, budget, models, progress)
            elif not label_by_hand(opened, models):
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            loop.write_out(opened, out, answers=False)
            say("Stopped." if replay else f"Stopped, with every label kept. To carry on, add: --job {job}", err=True)
            raise typer.Exit(130 if chosen else 0) from None
        with progress_bar() as progress:
            found = loop.labelling_report(opened, out, progress)
    print_json(found) if as_json else show_comparison(Report(**found))
