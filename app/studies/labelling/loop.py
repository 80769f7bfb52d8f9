"""The loop without the page: a function, a model or a hidden column gives the labels."""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from ...analysis.sequential import usual_labels
from ...datasets import EXAMPLE, File, ImportOptions, ReadingKeywords, import_options, read_file, table_format
from ...decisions import Case, Decision, Json, Question, as_text
from ...errors import InputError, ModelError, unknown
from ...files import atomic_write
from ...lab import Lab, Models
from ...store import Store, open_store
from ..jobs import Progress, silent
from ..model_set import CallPlan, HostCalls, ModelSet, local_models
from ..runs.compare import terms_of
from ..runs.report import report
from .job import LabellingJob
from .log import Item
from .results import finish, write_labelled
from .state import MODEL_SOURCE, NONE_OF_THESE, SKIP, ReadFile, Setup, jobs, read_for_labelling, start_on_file
from .tasks import work

Function = Callable[[Json, str, Question], object]
"""Takes a state, and a question's name and itself. Returns a label, None for "none of these", or `SKIP`."""

_MOST_PROOFS = 3


@dataclass(frozen=True)
class Labeller:
    source: str
    answer: Callable[[LabellingJob, Item], object]  # as a `Function` does


def function_labeller(function: Function) -> Labeller:
    return Labeller(
        "function", lambda job, item: function(job.state_of(item), item.question, job.state.parsed[item.question])
    )


def model_labeller(model_set: ModelSet, key: str) -> Labeller:
    """An answer that the model flags, as one cut short, is a skip. A failure stops the job, which can be resumed."""

    def answer(job: LabellingJob, item: Item) -> object:
        question = job.state.parsed[item.question]
        [result] = model_set.ask(key, [Decision(job.state_of(item), {item.question: question})])
        if "error" in result:
            raise ModelError(
                f"{key} could not label a row. {result['error']}", f"Job {job.id} keeps the labels so far."
            )
        given = result["answers"][item.question]
        is_usable = all(flag["kind"] == "no_confidence" for flag in given["flags"])
        return question.label(given["choice"]) if is_usable else SKIP

    return Labeller(MODEL_SOURCE + key, answer)


def replay_labeller(hidden: list[Case]) -> Labeller:
    def answer(job: LabellingJob, item: Item) -> object:
        case = hidden[item.row]
        return None if item.question in case.out_of_scope else case.label(item.question) or SKIP

    return Labeller("replay", answer)


def key_of(question: Question, answer: object) -> str:
    """The key of an option that is given in the user's own word, or as a number or a boolean."""
    keys = {question.label(key): key for key in question.keys}
    if question.type == "noul":
        keys = {"true": "true", "false": "false"} | keys
    word = answer if isinstance(answer, str) else as_text(answer) if isinstance(answer, bool) else str(answer)
    folded = {label.casefold(): key for label, key in keys.items()}
    if (key := keys.get(word) or folded.get(word.strip().casefold())) is None:
        raise InputError(unknown("label", word, keys))
    return key


def _ask(job: LabellingJob, labeller: Labeller, progress: Progress) -> bool:
    """Whether there was a row to ask about."""
    work(job, progress)
    if not (item := job.next_item()):
        return False
    answer, question = labeller.answer(job, item), job.state.parsed[item.question]
    if answer is SKIP:
        job.skip(item, labeller.source)
    else:
        is_none = answer is None or (answer == NONE_OF_THESE and answer not in question.keys)
        job.label(item, None if is_none else key_of(question, answer), labeller.source)
    return True


def proof_budget(budget: int, job: LabellingJob) -> int:
    """What to keep for the proof. A larger budget is for a harder task, where teaching pays for longer."""
    usual = len(job.state.parsed) * usual_labels(job.state.terms.max_error)
    return round(min(0.8 * budget, 0.75 * usual * math.pow(budget / usual, 0.77)))


def label_with(
    job: LabellingJob, labeller: Labeller, budget: int | None = None, models: Models = None, progress: Progress = silent
) -> None:
    """Teach and prove, within `budget` labels for the whole job. A proof that fails leads to more teaching."""
    if not job.state.questions:
        raise InputError("The file has no labels to make options from. Give the questions (--questions, --options).")

    def left() -> float:
        return (budget or float("inf")) - len(job.log.history)

    def ask(doing: str) -> bool:
        progress(f"{doing}: {len(job.log.history):,} labels", len(job.log.history), budget or 0)
        return _ask(job, labeller, progress if not job.fitted else silent)

    for attempt in range(_MOST_PROOFS):
        work(job, progress)
        kept = proof_budget(int(left()), job) if budget and left() > 0 else 0
        fewest = len(job.log.history) * 3 // 2 if attempt else 0
        while not job.state.open_round and left() > kept and not (_is_taught(job) and len(job.log.history) >= fewest):
            if not ask("Teaching"):
                break
        job.prove(models, budget=max(1, int(left())) if budget else None)
        work(job, progress)
        while left() > 0 and (budget or _is_worth_proving(job)) and ask("Proving"):
            pass
        found, _ = job.seal()
        rows_left = len(found.rows) - found.used(job.log)
        if (
            found.coverage
            or min(left(), rows_left) < usual_labels(job.state.terms.max_error)
            or attempt == _MOST_PROOFS - 1
        ):
            return
        job.teach()


def _is_taught(job: LabellingJob) -> bool:
    work(job)
    return bool(job.fitted and job.fitted.quality.enough)


def _is_worth_proving(job: LabellingJob) -> bool:
    """Until something is certified, and then while the next step is cheap."""
    worth = usual_labels(job.state.terms.max_error)
    tests = job.round.tests.values() if job.round else ()
    return any(not test.passed or ((step := test.next_step()) and step.labels <= worth) for test in tests)


def read_labelling_file(file: File, options: ImportOptions) -> ReadFile:
    path = EXAMPLE if file == "example" else Path(file)
    return read_for_labelling(read_file(path), path.name.encode(errors="replace").decode(), options)


def start_replay(store: Store, file: File, column: str, options: ImportOptions, setup: Setup) -> tuple[str, Labeller]:
    """A job that does not see the column, and the labeller that answers from it."""
    read = read_labelling_file(file, replace(options, label_column=column))
    blind = [replace(case, references={}, out_of_scope={}) for case in read.dataset.cases]
    job_id = start_on_file(store, read._replace(dataset=replace(read.dataset, cases=blind, hash="")), setup)
    return job_id, replay_labeller(read.dataset.cases)


def choose_labeller(lab: Lab, labeller: Function | str, budget: int | None, models: Models) -> Labeller:
    if not isinstance(labeller, str):
        return function_labeller(labeller)
    if budget is None:
        raise InputError("Say how many labels the model may give (--budget).", ("budget",))
    if models and labeller in lab.select(models):
        raise InputError(f"{labeller} cannot be proved against its own labels.", ("models",))
    model_set = local_models(lab, lab.require([labeller]))
    if (model := model_set.models[labeller]).remote:
        logging.getLogger("decisionlab").warning(CallPlan((HostCalls(model.host, labeller, budget),), True).sentence)
    return model_labeller(model_set, labeller)


def open_file(store: Store, file: File, options: ImportOptions, setup: Setup, resume: bool = False) -> str:
    """To `resume` is to take the latest job that began on the same rows, labels and terms, if there is one."""
    read = read_labelling_file(file, options)
    for earlier in jobs(store) if resume else ():
        if earlier.hash == read.dataset.hash and Setup(**store.about(earlier.id)).terms == setup.terms:
            return earlier.id
    return start_on_file(store, read, setup)


def write_out(job: LabellingJob, out: File | None, progress: Progress = silent, answers: bool = True) -> None:
    if out:
        with atomic_write(Path(out)) as written:
            write_labelled(job, written, table_format(Path(out)), progress, answers)


def labelling_report(job: LabellingJob, out: File | None = None, progress: Progress = silent) -> dict[str, Json]:
    run_id = finish(job)
    write_out(job, out, progress)
    return report(job.store, run_id) | {"labels_used": len(job.log.history)}


def check_request(file: File, budget: int | None, out: File | None, has_labeller: bool, replay: str, job: str) -> None:
    if replay and (has_labeller or job):
        raise InputError("A replay answers for itself in a new job, so it takes no labeller and no job.")
    if budget is not None and not (isinstance(budget, int) and budget > 0):
        raise InputError("The budget must be a whole number of labels, 1 or more.", ("budget",))
    if out:
        table_format(Path(out))
        if Path(out).resolve() == Path(file).resolve():
            raise InputError("The labelled file would overwrite the original. Give it another name.", ("out",))
        if not Path(out).resolve().parent.is_dir():
            raise InputError(f"There is no folder {Path(out).parent} to write to.", ("out",))


def with_options(reading: ImportOptions, options: str | Iterable[str]) -> ImportOptions:
    """One choice among these, in place of a file of questions."""
    names = [name.strip() for name in options.split(",")] if isinstance(options, str) else list(options)
    if not options:
        return reading
    if reading.questions:
        raise InputError("Give the options or the questions, not both.", ("options",))
    return replace(
        reading, questions=import_options(questions={"label": {"type": "choice", "criteria": names}}).questions
    )


def label(
    file: File,
    labeller: Function | str | None = None,
    *,
    options: str | Iterable[str] = (),
    replay: str = "",
    budget: int | None = None,
    models: Models = None,
    max_error: float = 0.05,
    protect: str | Iterable[str] = (),
    seed: int = 0,
    encoder: str = "",
    at_random: bool = False,
    job: str = "",
    out: File | None = None,
    lab: Lab | None = None,
    progress: Progress = silent,
    **reading: Unpack[ReadingKeywords],
) -> dict[str, Json]:
    """Teach a model on a file and prove it. Returns the run's report, with `labels_used`.

    `labeller` is a model's key, or a function of a state, a question's name and the question. `job` resumes one.
    """
    setup = Setup(terms=terms_of(max_error, "top_prob", seed, protect), encoder=encoder, at_random=at_random)
    how, lab = with_options(import_options(**reading), options), lab or Lab()
    check_request(file, budget, out, bool(labeller), replay, job)
    if not (labeller or replay):
        raise InputError("Give a labeller, or a column to replay.")
    with open_store(lab.settings) as store:
        if labeller:
            chosen = choose_labeller(lab, labeller, budget, models)
            job = job or open_file(store, file, how, setup)
        else:
            job, chosen = start_replay(store, file, replay, how, setup)
        opened = LabellingJob(lab, store, job)
        label_with(opened, chosen, budget, models, progress)
        return labelling_report(opened, out, progress)
