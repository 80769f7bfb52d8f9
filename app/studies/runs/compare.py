"""A comparison: from a dataset to stored answers, in a way that can be stopped and taken up again."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Unpack

from ...analysis import Items, Terms, pack
from ...analysis.protections import check_protections
from ...datasets import Dataset, File, ReadingKeywords, dataset, demo_dataset, import_options, read_dataset, sample
from ...decisions import Case, Json, write_json
from ...errors import InputError, ModelError
from ...lab import Lab, Models
from ...store import Answered, Batch, Run, Store, open_store
from ..batches import Turn, take_turns
from ..jobs import Progress, silent
from ..model_set import CallPlan, ModelSet, RunModel, open_models, plan_calls
from .entrants import read_for_run, with_trained_model
from .report import report, update_headline
from .stored import COMPARE, About
from .trained_rows import disputed, trained_rows, unseen

TIMED_ALONE = 7
MAX_NAME = 100


@dataclass(frozen=True)
class RunOptions:
    terms: Terms = field(default_factory=Terms)
    name: str = ""
    limit: int | None = None
    fresh: bool = False  # ask every row again, whatever predictions are stored

    def __post_init__(self) -> None:
        if self.limit is not None and not (isinstance(self.limit, int) and self.limit > 0):
            raise InputError("The limit must be a whole number of rows, 1 or more.", ("limit",))
        if len(self.name) > MAX_NAME or not self.name.isprintable():
            raise InputError(f"A run's name is one line of up to {MAX_NAME} characters.", ("name",))


def run(
    file: File,
    models: Models = None,
    *,
    name: str = "",
    limit: int | None = None,
    seed: int = 0,
    max_error: float = 0.05,
    measure: str = "top_prob",
    protect: str | Iterable[str] = (),
    fresh: bool = False,
    train: bool = False,
    ray: str = "",
    lab: Lab | None = None,
    progress: Progress = silent,
    **reading: Unpack[ReadingKeywords],
) -> dict[str, Json]:
    """Compare models on a file, "demos" or "example". Stores the run, and returns what `run --json` prints."""
    options = RunOptions(terms_of(max_error, measure, seed, protect), name, limit, fresh)
    lab = lab or Lab()
    data = read_for_run(lab, models, partial(read_dataset, file), import_options(**reading), train)
    check_terms(data, options.terms)
    if train:
        models, data = with_trained_model(lab, models, data, options.terms, progress)
    with open_store(lab.settings) as store, open_models(lab, models, ray) as model_set:
        run_id = begin(model_set, store, data, options).id
        if sentence := calls_left(model_set, store, run_id).sentence:
            logging.getLogger("decisionlab").warning(sentence)
        execute(model_set, store, run_id, progress)
        return report(store, run_id)


def terms_of(max_error: float, measure: Json, seed: int, protect: str | Iterable[str] = ()) -> Terms:
    labels = (protect,) if isinstance(protect, str) else tuple(protect)
    return Terms(max_error=max_error, measure=measure, seed=seed, protect=tuple(filter(None, labels)))


def check_terms(data: Dataset, terms: Terms) -> None:
    """What can be refused before a model loads."""
    if terms.protect:
        kinds = {(id(case.decision.questions), *case.out_of_scope.values()): case for case in data.cases}
        check_protections(Items.of(list(kinds.values())), terms)


def begin(model_set: ModelSet, store: Store, data: Dataset, options: RunOptions) -> Run:
    """Store the cases that these models can fairly be judged on, or find the same run where it was broken off."""
    check_terms(data, options.terms)
    trained = trained_rows(model_set.models.values(), data)
    fair = unseen(data.cases, trained)
    cases, demos = _chosen(model_set, data, fair, options), data.hash == demo_dataset().hash
    about = About(
        name=data.name,
        hash=data.hash if len(cases) == len(data.cases) else dataset(data.name, cases).hash,
        terms=options.terms,
        cases=len(cases),
        rows=len(data.cases),
        left_out=len(data.cases) - len(fair),
        notes=data.notes,
        demos=demos,
        fresh=options.fresh or demos,  # the demos' score takes their times
        disputed=list(map(str, disputed(model_set, data.cases, trained))),
    ).model_dump(mode="json")
    title = options.name.strip() or data.name
    cards = model_set.stored()
    for earlier in store.list():
        if (earlier.status, earlier.title, earlier.about, earlier.models) == ("stopped", title, about, cards):
            return earlier
    items, source = Items.of(cases).to_bytes(), data.source
    cells = [source.table.rows[source.rows[case.id]] for case in cases] if source else None
    with store.together():
        begun = store.begin(COMPARE, title, about, cards)
        store.use_dataset(begun.id, store.add_dataset(data.name, cases, source.table.columns if source else (), cells))
        store.cases(begun.id).keep_items(items)
    return begun


def planned_calls(model_set: ModelSet, data: Dataset, options: RunOptions) -> CallPlan:
    """For a run that has not begun. Repeats and stored predictions can only make them fewer."""
    fair = unseen(data.cases, trained_rows(model_set.models.values(), data))
    decisions = [case.decision for case in _chosen(model_set, data, fair, options)]
    return CallPlan(plan_calls(model_set, dict.fromkeys(model_set.models, decisions)).hosts, at_most=True)


def _chosen(model_set: ModelSet, data: Dataset, fair: list[Case], options: RunOptions) -> list[Case]:
    """The rows of the run, in the file's order. Which are drawn does not depend on that order."""
    if not fair:
        trained = ", ".join(key for key, model in model_set.models.items() if model.trained_on)
        raise InputError(
            f"Every row of {data.name} was used to train {trained}, or looks like one that was. Judge it on other rows."
        )
    if not options.limit or options.limit >= len(fair):
        return fair
    by_content = sorted(fair, key=lambda case: write_json([case.decision.state, case.references, case.out_of_scope]))
    drawn = set(map(id, sample(by_content, options.limit, options.terms.seed)))
    return [case for case in fair if id(case) in drawn]


def calls_left(model_set: ModelSet, store: Store, run_id: str) -> CallPlan:
    """What `execute` would send to other machines."""
    remote = [model for model in model_set.models.values() if model.remote]
    if not remote:
        return CallPlan()
    with store.working_on(run_id):
        cases = _prepare(model_set, store, run_id)
        todo = {model.key: _unanswered(model, store, store.get(run_id), cases) for model in remote}
    return plan_calls(model_set, {key: [cases[same[0]].decision for same in todo[key].values()] for key in todo})


def execute(model_set: ModelSet, store: Store, run_id: str, progress: Progress = silent) -> None:
    """Ask whatever has no answer yet, failures included, and store each batch as it comes."""
    with store.working_on(run_id):
        cases = _prepare(model_set, store, run_id)
        _ask(model_set, store, store.get(run_id), cases, progress)
        progress("Weighing the answers")
        update_headline(store, run_id)


def changed_models(model_set: ModelSet, stored: Run) -> list[str]:
    return [key for key, card in stored.models.items() if not model_set.models[key].facts.matches(card.identity)]


def _prepare(model_set: ModelSet, store: Store, run_id: str) -> list[Case]:
    """Reopen the run, and return its cases. A model that has changed starts again."""
    stored, cases = store.get(run_id), list(store.cases(run_id))
    changed = changed_models(model_set, stored)
    if changed and stored.status == "done":
        raise ModelError(f"{changed[0]} has changed since this run finished.", "Start a new run.")
    for key in changed:
        if seen := len(trained_rows([model_set.models[key]], dataset(stored.title, cases))):
            raise ModelError(f"{key} has since been trained on {seen:,} of this run's rows.", "Start a new run.")
    with store.together():
        for key in changed:
            store.answers(run_id).discard(key)
            store.drop_unused()
        store.set_models(run_id, stored.models | {key: model_set.stored()[key] for key in changed})
        store.reopen(run_id)
    return cases


def _unanswered(model: RunModel, store: Store, stored: Run, cases: Sequence[Case]) -> dict[bytes, list[int]]:
    """The cases that the model must be asked, by their prediction's key. Stored predictions answer the others."""
    answers = store.answers(stored.id)
    answered = answers.answered(model.key)
    numbers = [number for number in range(len(cases)) if number not in answered]
    keys = model.prediction_keys(cases[number].decision for number in numbers)
    wanted: dict[bytes, list[int]] = defaultdict(list)
    for key, number in zip(keys, numbers, strict=True):
        wanted[key].append(number)
    reusing = store.reuses_predictions and not About.of(stored).fresh
    found = answers.reuse(model.key, wanted) if reusing else set()
    return {key: same for key, same in wanted.items() if key not in found}


def _ask(model_set: ModelSet, store: Store, stored: Run, cases: Sequence[Case], progress: Progress) -> None:
    about, answers = About.of(stored), store.answers(stored.id)
    # Copies of a decision are asked once, under the number of the first.
    wanted = {
        key: {same[0]: (asked, same) for asked, same in _unanswered(model, store, stored, cases).items()}
        for key, model in model_set.models.items()
    }
    # Files are often sorted by label or length. In a shuffled order, the pace and the answers so far are typical.
    order = random.Random(about.terms.seed).sample(range(len(cases)), len(cases))
    todo = {key: [number for number in order if number in wanted[key]] for key in wanted}
    # The Agentic Use Score takes the time of single decisions.
    alone = len(cases) if about.demos else min(TIMED_ALONE, (len(cases) + 1) // 2)
    with closing(take_turns(model_set, [case.decision for case in cases], todo, progress, alone)) as turns:
        for turn in turns:
            pairs = zip(map(wanted[turn.key].__getitem__, turn.numbers), turn.results, strict=True)
            batch = [Answered(same, asked, result, pack(result)) for (asked, same), result in pairs]
            answers.add(turn.key, batch, batch_of(turn))


def batch_of(turn: Turn) -> Batch:
    results = turn.results
    return Batch(
        alone=turn.alone,
        cases=sum("error" not in result for result in results),
        seconds=turn.seconds,
        contended=any(result.get("contended") for result in results),
        calls=sum(result.get("calls", 0) for result in results),
        tokens=sum(result.get("tokens", 0) for result in results),
        output_tokens=sum(result.get("output_tokens", 0) for result in results),
    )
