"""What a job ends in: an ordinary run that holds its proof, and the user's file with the labels."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import BinaryIO

from ...analysis import Certificate
from ...analysis.sequential import Proof, ProvedQuestion
from ...datasets import Table, TableFormat, check_writable, dataset, write_table
from ...decisions import Case, Decision, Json, Result
from ...errors import NotFound
from ..batches import ask_all
from ..jobs import Progress, silent
from ..runs.report import update_headline
from ..runs.stored import COMPARE, About, load_sample, verdict_of
from ..training.folders import free_folder, save_model
from .job import LabellingJob
from .log import Item, LabelLog
from .proving import TAUGHT, Round
from .state import MODEL_SOURCE, stored_file
from .tasks import models_of
from .view import next_step_of

_UNSAVED = "taught_model"
_PAGE = 2000


def finish(job: LabellingJob) -> str:
    """Store the best proof so far as a finished run, and return its id. The job can go on afterwards."""
    with job.lock:
        found, log = job.seal()
        keys = {key: key for key in found.draw.models} | {TAUGHT: _saved(job, found)}
        cards = {keys[key]: card for key, card in found.frozen.cards.items()}
        if not job.store.in_memory:
            cards[keys[TAUGHT]] = replace(cards[keys[TAUGHT]], name=job.lab.describe(keys[TAUGHT]).name)
        cases, store = _cases(found, log), job.store
        about = _about(job, found, log, keys, cases).model_dump(mode="json")
        with job.changing() as state:
            if _is_run_of(job, about):
                return state.run_id
            run_id = state.run_id = store.begin(COMPARE, state.name, about, cards).id
            store.use_dataset(run_id, store.add_dataset(state.name, cases))
            for key, saved in keys.items():
                store.answers(run_id).share(saved, found.draw.answers, found.draw.stored_as(key), len(cases))
            update_headline(store, run_id)
        return run_id


def _is_run_of(job: LabellingJob, about: dict[str, Json]) -> bool:
    try:
        return job.store.about(job.state.run_id) == about
    except NotFound:
        return False


def _saved(job: LabellingJob, found: Round) -> str:
    """The taught model's key. A shared lab saves no model."""
    if job.store.in_memory:
        return _UNSAVED
    job.lab.refresh()
    with job.changing() as state:
        stored = next(each for each in state.rounds if each.id == found.draw.state.id)
        if stored.saved_as not in job.lab.order:
            folder = free_folder(job.lab, f"{PurePath(state.name).stem[:40]}_taught")
            stored.saved_as = save_model(job.lab, found.draw.model(), folder, {"labelling": job.id}) or folder.name
    return stored.saved_as


def _cases(found: Round, log: LabelLog) -> list[Case]:
    """The drawn rows, with the labels that the proof has counted."""
    cases = []
    for at, case in enumerate(found.draw.cases(found.answered)):
        reached = (name for name, test in found.tests.items() if at < test.position and any(found.frozen.views[at]))
        labels = {name: given for name in reached if (given := log.labels.get(Item(found.rows[at], name)))}
        inside, outside = ({n: g.value for n, g in labels.items() if g.out_of_scope == out} for out in (False, True))
        cases.append(replace(case, references=inside, out_of_scope=outside))
    return cases


def _about(job: LabellingJob, found: Round, log: LabelLog, keys: dict[str, str], cases: list[Case]) -> About:
    state = found.draw.state
    given = [log.labels[item] for item in log.since(log.history, state.since)]
    models = sorted({one.source.removeprefix(MODEL_SOURCE) for one in given if one.source.startswith(MODEL_SOURCE)})
    questions = {
        name: ProvedQuestion(
            steps={keys[r.step.model]: r.step.model_copy(update={"model": keys[r.step.model]}) for r in test.passed},
            protections=test.design.protections,
            next_step=next_step_of(found, test) if test.is_open or not test.passed else None,
        )
        for name, test in found.tests.items()
    }
    proof = Proof(
        job=job.id,
        round=[each.id for each in job.state.rounds].index(state.id) + 1,
        questions=questions,
        inputs=found.frozen.inputs,
        labels_used=len(job.log.history),
        proof_labels=len(given),
        skipped=sum(one.is_skip for one in given),
    )
    return About(
        name=job.state.name,
        hash=dataset(job.state.name, cases).hash,
        terms=replace(state.terms, labeller=" and ".join(models)),
        cases=len(cases),
        rows=job.state.traffic,
        left_out=0,
        notes=[*job.state.notes, *_notes(proof)],
        demos=False,
        proof=proof,
    )


def _notes(proof: Proof) -> Iterator[str]:
    yield f"{proof.labels_used:,} labels were given in the lab, {proof.proof_labels:,} of them in this proof."
    yield "The proof asked only about rows that might be acted on, so accuracy over all rows may be lower than shown."
    if proof.skipped:
        yield f"Skipped rows count as mistakes where they are acted on: there are {proof.skipped:,}."


def write_labelled(
    job: LabellingJob, file: BinaryIO, kind: TableFormat, progress: Progress = silent, answers: bool = True
) -> None:
    """Each question adds the label and who gave it. After a run, also the model's answer, and whether it would act."""
    with job.lock:
        job.refresh()
        questions, labels, source = job.state.parsed, dict(job.log.labels), stored_file(job.store, job.id)
    cases = job.pool.cases
    table = source.table(job.state.name) if source else _table_of(job)
    check_writable(kind, table)
    modelled = _model_cells(job, progress) if answers else []
    added: dict[str, type[str] | type[float]] = {}
    for name in questions:
        added |= {f"{name} (given)": str, f"{name} (given by)": str}
        added |= {f"{name} (model)": str, f"{name} (confidence)": float, f"{name} (action)": str} if modelled else {}

    def cells(row: int) -> Iterator[Json]:
        for name, question in questions.items():
            if given := labels.get(Item(row, name)):
                yield given.value if given.out_of_scope else question.label(given.value)
            yield from [given.source] if given else [None, None]
            yield from modelled[row][name] if modelled else ()

    case_at = {index: row for row, index in enumerate(source.rows if source else range(len(cases)))}
    rows = (list(cells(case_at[at])) if at in case_at else [None] * len(added) for at in range(len(table.rows)))
    write_table(file, kind, table, added, rows)


def _table_of(job: LabellingJob) -> Table:
    rows = [[case.id, case.decision.state] for case in job.pool.cases]
    return Table(job.state.name, ["id", "state"], rows, list(range(1, len(rows) + 1)))


def _model_cells(job: LabellingJob, progress: Progress) -> list[dict[str, list[Json]]]:
    """By row and question, under the latest run's certificate. Empty while there is none for these questions."""
    try:
        sample = load_sample(job.store, job.state.run_id)
    except NotFound:
        return []
    state = job.state.rounds[sample.proof.round - 1] if sample.proof else None
    if not state or state.edition != job.state.edition:
        return []
    certificate = verdict_of(job.store, job.state.run_id, sample).certificate(sample)
    found, taught = job.round_of(state), next(iter(sample.answers))
    used = {step.model for rule in certificate.rules for step in rule.steps}
    models = models_of(job, found, [key for key in state.models if key in used and not found.frozen.cards[key].remote])
    cells = []
    for start in range(0, len(job.pool.cases), _PAGE):
        progress("Answering every row", start, len(job.pool.cases))
        page = job.pool.cases[start : start + _PAGE]
        decisions = [Decision(certificate.prepare(case.decision.state), job.state.parsed) for case in page]
        results = ask_all(models, decisions, silent)
        for at, decision in enumerate(decisions):
            by_model = {taught if key == TAUGHT else key: each[at] for key, each in results.items()}
            cells.append(dict(_judged(certificate, decision, by_model, taught)))
    return cells


def _judged(
    certificate: Certificate, decision: Decision, results: dict[str, Result], taught: str
) -> Iterator[tuple[str, list[Json]]]:
    """A remote model is not sent the whole file, so its questions have no answer."""
    for name, route in certificate.route(decision).items():
        result = results.get(route.steps[0].model if route.rule else taught, {})
        if answer := result.get("answers", {}).get(name):
            action = "defer" if certificate.why_deferred(route, 0, answer) else "act"
            yield name, [route.question.label(answer["choice"]), answer[certificate.measure], action]
        else:
            yield name, [None, None, None]
