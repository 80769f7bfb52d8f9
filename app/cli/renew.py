from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, print_json, print_table, progress_bar, say
from .files import reads_cases
from .policies import NameArgument

if TYPE_CHECKING:
    from ..datasets import ImportOptions
    from ..studies.policies.renewing import OldAgainstNew


@reads_cases
def renew(
    name: NameArgument,
    reading: "ImportOptions",
    new_label: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Add an option. May be repeated.")
    ] = None,
    teach: Annotated[Path | None, typer.Option(metavar="FILE", help="More labelled rows to teach with.")] = None,
    labeller: Annotated[str, typer.Option(metavar="KEY", help="A model that gives the labels in your place.")] = "",
    budget: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most labels that it may give.")] = None,
    encoder: Annotated[str, typer.Option(metavar="REPO", help="A sentence encoder.", show_default="as before")] = "",
    new: Annotated[bool, typer.Option("--new", help="Start afresh, with the calls kept since it began.")] = False,
    deploy: Annotated[bool, typer.Option(help="Make it the next version once it is proved.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Teach a new model on the calls that a policy has kept, prove it on fresh ones, and deploy it."""
    from ..datasets import read_dataset
    from ..store import open_store
    from ..studies.labelling import LabellingJob, finish, label_with, loop
    from ..studies.policies import renewing
    from .label_prompt import label_by_hand
    from .policies import opened_policy

    lab = (policy := opened_policy(name)).lab
    chosen = loop.choose_labeller(lab, labeller, budget, None) if labeller else None
    with open_store(lab.settings) as store:
        renewal = renewing.renewal_of(policy, store)
        if not (job_id := renewal.job_id) or new or new_label or teach or encoder:
            more = read_dataset(teach, renewing.teaching_options(policy, reading)).cases if teach else []
            job_id = renewing.start_renewal(policy, store, new_label or (), more, encoder)
            say(renewal.sentence, "dim", err=True)
        job = LabellingJob(lab, store, job_id)
        try:
            if chosen:
                with progress_bar() as progress:
                    label_with(job, chosen, budget, None, progress)
            elif not label_by_hand(job, ""):
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            say(f"Stopped, with every label kept. To carry on: decisionlab renew {policy.name}", err=True)
            raise typer.Exit(130) from None
        with progress_bar() as progress:
            found = renewing.conclude(lab, store, policy.current, finish(job), deploy, progress)
    print_json(found) if as_json else _show(policy.name, found)


def _show(name: str, found: "OldAgainstNew") -> None:
    from ..decisions.formatting import percent

    say(found.sentence, "bold")
    rows = [
        (side.name, percent(side.coverage), side.checked, side.wrong, side.error and percent(side.error, 1))
        for side in (found.old, found.new)
    ]
    print_table((f"On {found.rows:,} fresh calls", "Handles", "Checked", "Wrong", "Error"), rows)
    if found.deployed:
        say(f"{name} now serves it, as version {found.deployed}. To go back: decisionlab policies rollback {name}")
    else:
        say(f"To serve it: decisionlab deploy {found.run_id} --name {name} --replace")
