from typing import TYPE_CHECKING

from .common import JsonOption, print_json, print_table, say
from .runs import MaxErrorOption, RunArgument, opened

if TYPE_CHECKING:
    from ..analysis.cascade import Chain


def cascade(run_id: RunArgument, max_error: MaxErrorOption = None, as_json: JsonOption = False) -> None:
    """Search a run for a chain of models that beats the best one alone. No model is loaded."""
    from ..studies.runs.deployment import cascades_of

    with opened(run_id) as (store, found):
        searched = cascades_of(store, found, max_error)
    if as_json:
        print_json(searched)
        return
    for part in searched.parts:
        about = f"{part.question or 'The other questions'}: " if len(searched.parts) > 1 else ""
        say(about + part.sentence, "bold")
        say(f"Chosen on {part.chosen_on:,} cases, and certified on {part.certified_on:,} others.")
        if rows := [_row(chain) for chain in part.points if chain.frontier or chain.certified]:
            print_table(("Chain", "Handles", "Wrong", "Time a case", "Certified"), rows)
    if not searched.parts:
        say("This run has no labels, so no chain can be certified.")
    if any(part.recommended for part in searched.parts):
        bound = "" if max_error is None else f" --max-error {max_error}"
        say(f"To serve it: decisionlab deploy {found} --cascade{bound}")


def _row(chain: "Chain") -> tuple[str | None, ...]:
    steps = " > ".join(f"{step.model} at {step.threshold}" for step in chain.steps)
    wrong = None if chain.error is None else f"{chain.error:.1%}"
    return steps, f"{chain.coverage:.1%}", wrong, f"{chain.ms:,.1f} ms", "yes" if chain.certified else "no"
