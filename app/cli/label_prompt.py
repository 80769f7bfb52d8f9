"""Labelling by hand in a terminal. It talks on standard error, which leaves the output for the report."""

import sys
from contextlib import closing

from ..decisions import as_text
from ..decisions.formatting import percent
from ..errors import InputError, LabError, quoted
from ..studies.labelling.forms import OptionForm, QuestionForm
from ..studies.labelling.job import LabellingJob
from ..studies.labelling.log import Item
from ..studies.labelling.state import PERSON
from ..studies.labelling.view import JobView, Prompt
from ..studies.labelling.worker import Worker
from .common import say

_HELP = (
    "Type an option's number or part of its name; Enter takes a suggestion.\n"
    "/none  /skip  /undo  /options  /add NAME  /rename OLD = NEW (to merge, too)  /prove  /teach  /finish  /quit"
)
_MOST_LISTED = 12


def label_by_hand(job: LabellingJob, models: str) -> bool:
    """Whether the person asked to finish."""
    with closing(Worker(job)) as worker:
        say(_HELP, "dim", err=True)
        while True:
            view = _ready(worker)
            _show(view)
            print("> ", end="", file=sys.stderr, flush=True)
            if (line := sys.stdin.readline()).strip() == "/quit" or not line:
                return False
            try:
                if line.strip() == "/finish":
                    return bool(job.seal())
                worker.error = ""
                _obey(job, view, line.strip(), models)
            except LabError as error:
                say(str(error), "red", err=True)


def _ready(worker: Worker) -> JobView:
    said = ""
    while not (view := worker.view()).next and view.working and view.phase == "prove":
        if (step := view.working.partition(":")[0]) != said:
            say(f"{(said := step)}…", "dim", err=True)
        worker.wait(0.2)
    return view


def _show(view: JobView) -> None:
    say(f"\n{view.error or _progress(view)}", "red" if view.error else "dim", err=True)
    if not view.next:
        hints = {"options": "Type the options, with commas between them.", "teach": "No row is left: /prove."}
        return say(hints.get(view.phase, "No more labels are needed: /finish, or /teach."), err=True)
    question = _question(view, view.next)
    say(as_text(view.next.state), "bold", err=True)
    if question.instructions or len(view.questions) > 1:
        say(question.instructions or question.name, err=True)
    if len(question.options) <= _MOST_LISTED:
        say(_listed(question), err=True)
    for option in question.options:
        if [option.key] == view.next.suggested[:1]:
            say(f"Enter: {option.label}", "cyan", err=True)


def _progress(view: JobView) -> str:
    if view.proof:
        figures = (
            f"{one.question}: {percent(one.coverage)} certified. {one.next_step}" for one in view.proof.questions
        )
        return f"Proving, {view.proof.labels:,} labels. {' '.join(figures)}"
    quality = f" The model is right on about {percent(view.curve[-1].accuracy)}." if view.curve else ""
    return f"Teaching, {view.labels_used:,} labels.{quality}{' More no longer pays: /prove.' * view.enough}"


def _listed(question: QuestionForm) -> str:
    return "   ".join(f"{number} {option.label}" for number, option in enumerate(question.options, 1))


def _question(view: JobView, prompt: Prompt | None) -> QuestionForm:
    return next(one for one in view.questions if not prompt or one.name == prompt.question)


def _obey(job: LabellingJob, view: JobView, line: str, models: str) -> None:
    if not view.questions:
        options = [OptionForm(label=name) for name in line.split(",") if name.strip()]
        return job.set_questions([QuestionForm(name="label", options=options)])
    question, item = _question(view, view.next), view.next and Item(view.next.row, view.next.question)
    match line.partition(" "):
        case "/prove", _, _:
            job.prove(models)
        case "/teach", _, _:
            job.teach()
        case "/options", _, _:
            say(_listed(question), err=True)
        case "/undo", _, _:
            if not view.last:
                raise InputError("There is nothing that can be undone.")
            job.undo(Item(view.last.row, view.last.question), PERSON)
        case "/add", _, name:
            question.options.append(OptionForm(label=name))
            job.set_questions(view.questions)
        case "/rename", _, names if "=" in names:
            old, _, new = names.partition("=")
            _find(question, old.strip()).label = new
            job.set_questions(view.questions)
        case "/skip", _, _ if item:
            job.skip(item, PERSON)
        case "/none", _, _ if item:
            job.label(item, None, PERSON)
        case _ if item and line and not line.startswith("/"):
            job.label(item, _find(question, line).key, PERSON)
        case "", _, _ if item and view.next and view.next.suggested:
            job.label(item, view.next.suggested[0], PERSON)
        case _:
            raise InputError(_HELP)


def _find(question: QuestionForm, typed: str) -> OptionForm:
    """By its whole name, else its number, else words that only its name holds."""
    options, words = question.options, typed.casefold().split()
    found = (
        [one for one in options if one.label.casefold() == typed.casefold()]
        or [one for number, one in enumerate(options, 1) if str(number) == typed]
        or [one for one in options if all(word in one.label.casefold() for word in words)]
    )
    if len(found) != 1:
        near = ", ".join(one.label for one in found[:_MOST_LISTED])
        raise InputError(f"Which of these? {near}" if found else f"No option has {quoted(typed)}. /options lists them.")
    return found[0]
