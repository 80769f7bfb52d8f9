"""A comparison: from a file of cases to stored answers, in a way that can be stopped and taken up again."""

import random
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from ...analysis import Items, Terms, pack
from ...datasets import EXAMPLE, Dataset, ImportOptions, dataset, demo_dataset, load_cases, read_file, read_questions
from ...decisions import RUN_LIMITS, Case, Json, Question, parse_questions, state_hash, to_json
from ...errors import InputError, ModelError
from ...lab import Lab, Models
from ...store import Answered, Batch, Run, RunAnswers, Store, open_store
from ..batches import take_turns
from ..jobs import Progress, silent
from ..model_set import ModelSet, open_models
from .report import COMPARE, headline, report

TIMED_ALONE = 7
File = str | PathLike[str]


def run(
    file: File,
    models: Models = None,
    *,
    text_column: str = "",
    label_column: str = "",
    questions: File | Mapping[str, Json] | None = None,
    limit: int | None = None,
    seed: int = 0,
    max_error: float = 0.05,
    measure: str = "top_prob",
    ray: str = "",
    lab: Lab | None = None,
    progress: Progress = silent,
) -> dict[str, Json]:
    """Compare models on a file, "demos" or "example". Stores the run, and returns what `run --json` prints."""
    terms = terms_of(max_error, measure, seed)
    data = read_dataset(file, text_column, label_column, questions)
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise InputError("The limit must be a whole number of rows, 1 or more.")
    lab = lab or Lab()
    with open_store(lab.settings) as store, open_models(lab, models, ray) as model_set:
        run_id = begin(model_set, store, data, terms, limit).id
        execute(model_set, store, run_id, progress)
        return report(store, run_id)


def terms_of(max_error: float, measure: Json, seed: int) -> Terms:
    return Terms(max_error=max_error, measure=measure, seed=seed)


def read_dataset(
    file: File, text_column: str = "", label_column: str = "", questions: File | Mapping[str, Json] | None = None
) -> Dataset:
    """The whole file, checked. `questions` is a JSON file, or what it would hold."""
    if file == "demos":
        if text_column or label_column or questions:
            raise InputError("The demos bring their own questions, and have no columns to choose.")
        return demo_dataset()
    path = EXAMPLE if file == "example" else Path(file).expanduser()
    name = path.name.encode(errors="replace").decode()  # a file's name need not be valid text
    return load_cases(read_file(path), name, ImportOptions(text_column, label_column, _questions(questions)))


def _questions(questions: File | Mapping[str, Json] | None) -> dict[str, Question] | None:
    if questions is None:
        return None
    if isinstance(questions, str | PathLike):
        path = Path(questions).expanduser()
        return read_questions(read_file(path), path.name)
    return parse_questions(to_json(questions, "The questions"), RUN_LIMITS)


def begin(model_set: ModelSet, store: Store, data: Dataset, terms: Terms, limit: int | None = None) -> Run:
    """Store the cases that these models can fairly be judged on, or find the same run where it was broken off."""
    fair = _unseen(model_set, data.cases)
    if not fair:
        seers = ", ".join(key for key, member in model_set.models.items() if member.trained_on)
        raise InputError(f"Every row of {data.name} was used to train {seers}. Judge it on other rows.")
    chosen = data if len(fair) == len(data.cases) and not limit else dataset(data.name, fair, limit, terms.seed)
    about = {"hash": chosen.hash, "terms": asdict(terms), "cases": len(chosen.cases), "rows": len(data.cases)}
    about |= {"left_out": len(data.cases) - len(fair), "notes": data.notes, "demos": _are_demos(data)}
    cards = {key: member.card() for key, member in model_set.models.items()}
    for earlier in store.list():
        if (earlier.status, earlier.title, earlier.about, earlier.models) == ("stopped", data.name, about, cards):
            return earlier
    items = Items.of(chosen.cases).to_bytes()
    with store.together():
        begun = store.begin(COMPARE, data.name, about, cards)
        store.sheet(begun.id).write_cases(chosen.cases, items)
    return begun


def _are_demos(data: Dataset) -> bool:
    return data.hash == demo_dataset().hash


def _unseen(model_set: ModelSet, cases: list[Case]) -> list[Case]:
    seen = frozenset[int]().union(*(member.trained_on for member in model_set.models.values()))
    return [case for case in cases if state_hash(case.decision.state) not in seen] if seen else cases


def execute(model_set: ModelSet, store: Store, run_id: str, progress: Progress = silent) -> None:
    """Ask whatever has no answer yet, failures included, and store each batch as it comes."""
    with store.working_on(run_id):
        sheet = store.sheet(run_id)
        cases = list(sheet.cases())
        _adopt(model_set, store, store.get(run_id), cases)
        _answer(model_set, store.get(run_id), sheet, cases, progress)
        progress("Weighing the answers")
        store.finish(run_id, headline(store, run_id))


def changed_models(model_set: ModelSet, stored: Run) -> list[str]:
    return [key for key, card in stored.models.items() if card["identity"] != model_set.models[key].facts.identity]


def _adopt(model_set: ModelSet, store: Store, stored: Run, cases: list[Case]) -> None:
    """Answers are only reused from the very same model: one that has changed starts again."""
    changed = changed_models(model_set, stored)
    if changed and stored.status == "done":
        raise ModelError(f"{changed[0]} has changed since this run finished.", "Start a new run.")
    if changed and (seen := len(cases) - len(_unseen(model_set, cases))):
        raise ModelError(f"{changed[0]} has since been trained on {seen:,} of this run's rows.", "Start a new run.")
    with store.together():
        for key in changed:
            store.sheet(stored.id).discard(key)
        store.update(stored.id, models=stored.models | {key: model_set.models[key].card() for key in changed})
        store.reopen(stored.id)


def _answer(model_set: ModelSet, stored: Run, sheet: RunAnswers, cases: Sequence[Case], progress: Progress) -> None:
    # Files are often sorted by label or length. In a shuffled order, the pace and the answers so far are typical.
    order = random.Random(stored.about["terms"]["seed"]).sample(range(len(cases)), len(cases))
    answered = {key: sheet.answered(key) for key in stored.models}
    todo = {key: [number for number in order if number not in answered[key]] for key in stored.models}
    # The Agentic Use Score takes the time of single decisions.
    alone = len(cases) if stored.about["demos"] else min(TIMED_ALONE, (len(cases) + 1) // 2)
    with closing(take_turns(model_set, [case.decision for case in cases], todo, progress, alone)) as turns:
        for turn in turns:
            pairs = zip(turn.numbers, turn.results, strict=True)
            answers = [Answered(number, result, pack(cases[number], result)) for number, result in pairs]
            timed = sum("error" not in result for result in turn.results)
            sheet.add(turn.key, answers, Batch(turn.alone, timed, turn.seconds))
