import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, ModelsOption, print_json, print_table, say

if TYPE_CHECKING:
    from ..decisions import Answer, Question


def decide(
    state: Annotated[str, typer.Argument(help="Text, a JSON object or list, or - to read standard input.")],
    questions: Annotated[Path, typer.Option(metavar="FILE", help="A JSON file of questions, by name.")],
    models: ModelsOption = "",
    threshold: Annotated[float, typer.Option(min=0, max=1, help="Act at this top probability or more.")] = 0.8,
    as_json: JsonOption = False,
) -> None:
    """Ask the models about one state."""
    from ..datasets import read_file, read_questions, read_text
    from ..decisions import Decision, state_from_text
    from ..lab import Lab
    from .loading import load_with_progress

    lab = Lab()
    keys = lab.select(models)
    text = read_text(sys.stdin.buffer.read(), "Standard input") if state == "-" else state
    decision = Decision(state_from_text(text), read_questions(read_file(questions), questions.name, lab.limits))
    load_with_progress(lab, models)
    reply = lab.compare(keys, decision)
    answered = {key: result for key, result in reply["results"].items() if "answers" in result}
    if as_json:
        print_json(reply)
    else:
        for name, question in decision.questions.items() if answered else ():
            rows = [
                (key, *_cells(question, result["answers"][name], threshold), f"{result['ms']:.0f} ms")
                for key, result in answered.items()
            ]
            print_table(("Model", "Answer", "Confidence", "Verdict", "Time"), rows, title=name)
        for key in keys:
            if key not in answered:
                say(f"{key}: {reply['results'][key]['error']}", "dim", err=True)
    if not answered:
        raise typer.Exit(1)


def _cells(question: "Question", answer: "Answer", threshold: float) -> tuple[str, str | None, str]:
    from ..decisions import acts
    from ..decisions.formatting import number

    reasons = " ".join(flag["message"] for flag in answer["flags"])
    verdict = "act" if acts(answer, threshold) else f"defer. {reasons}" if reasons else "defer"
    top_prob = answer["top_prob"]
    return question.label(answer["choice"]), None if top_prob is None else number(top_prob, 3), verdict
