"""A file of cases in, a model's folder out."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

from ...backends.loading.discovery import folder_key
from ...datasets import Dataset, File, ImportOptions, ReadingKeywords, import_options, read_dataset
from ...decisions import Decision, Json, Result
from ...errors import InputError, ModelError
from ...lab import Lab
from ...version import VERSION
from ..batches import ask_all
from ..jobs import Progress, silent
from ..model_set import local_models, plan_calls
from .examples import prepare
from .folders import check_folder, free_folder, save_model, training_records
from .outcome import MOST_DISPUTES_LISTED, Trained, find_disputes, notes_on, record_of
from .plan import Plan
from .selection import learn
from .split import split_rows
from .subprocess import call_in_subprocess

TEACHERS_SHARE = 0.9  # of the progress bar


class ModelForRun(NamedTuple):
    key: str
    notes: list[str]  # of its training, for the user


def train(
    file: File,
    out: File | None = None,
    *,
    learner: str = "",
    tier: str = "",
    encoder: File = "",
    teacher: str = "",
    hold_back: int | None = None,
    seed: int = 0,
    lab: Lab | None = None,
    progress: Progress = silent,
    **reading: Unpack[ReadingKeywords],
) -> dict[str, Json]:
    """Train a model into the new folder `out`, by default in the models folder. Returns what `--json` prints."""
    plan = Plan(learner, tier, str(encoder), teacher, hold_back, seed)
    return asdict(train_file(lab or Lab(), file, import_options(**reading), out, plan, progress))


def train_file(
    lab: Lab, file: File, reading: ImportOptions, out: File | None, plan: Plan, progress: Progress
) -> Trained:
    folder = Path(out).expanduser() if out else lab.settings.models_dir / folder_key(Path(file).stem)
    check_plan(lab, folder, plan)
    return train_on(lab, read_dataset(file, reading), folder, plan, progress)


def train_for_run(lab: Lab, data: Dataset, plan: Plan, progress: Progress = silent) -> ModelForRun:
    """A model for a run on `data`, which holds rows back for it. One from the same data and plan is used again."""
    lab.refresh()
    records = dict(training_records(lab))
    same = (key for key, record in records.items() if record.get("fingerprint") == _fingerprint(data, plan))
    if not (key := next((key for key in same if key in lab.order and lab.load([key])), None)):
        folder = free_folder(lab, f"{Path(data.name).stem[:40]}_trained")  # the plain name is for `train`
        check_plan(lab, folder, plan)
        records[key := folder.name] = asdict(train_on(lab, data, folder, plan, progress, for_run=True))
    record = records[key]
    notes = [f"{key} was trained on {record['answers']:,} answers from this file.", *record["reasons"]]
    if record["disputed"]:
        notes.append(f"It disputes {record['disputed']:,} of their labels, which `decisionlab train` lists.")
    return ModelForRun(key, notes)


def check_plan(lab: Lab, folder: Path, plan: Plan) -> None:
    """All that can be refused before the work starts."""
    if plan.teacher:
        lab.select([plan.teacher])
    check_folder(lab, folder)


def train_on(lab: Lab, data: Dataset, folder: Path, plan: Plan, progress: Progress, for_run: bool = False) -> Trained:
    if for_run and not any(case.references for case in data.cases):
        raise InputError(f"{data.name} has no labels to train on and to judge by. Name the label column.")
    share = TEACHERS_SHARE if plan.teacher else 0
    teacher = partial(_ask_teacher, lab, plan.teacher, _part_of(progress, 0, share)) if plan.teacher else None
    split = split_rows(data.cases, plan.seed, plan.hold_back, plan.max_error, must_hold=for_run)
    prepared = prepare(data.cases, split, plan.seed, teacher)
    work = partial(learn, prepared.data, plan.with_full_paths(), lab.settings)
    learnt = call_in_subprocess(work, _part_of(progress, share, 1))
    disputes = find_disputes(data.cases, prepared, learnt)
    record = record_of(data, plan, prepared, learnt, len(disputes))
    notes = list(notes_on(record, learnt))
    reuse = {"fingerprint": _fingerprint(data, plan)} if for_run and not learnt.unavailable else {}
    key = save_model(lab, learnt.model, folder, asdict(record) | reuse)
    listed = disputes[:MOST_DISPUTES_LISTED]
    return Trained(**asdict(record), key=key, folder=str(folder), notes=notes, data_notes=data.notes, disputes=listed)


def _fingerprint(data: Dataset, plan: Plan) -> str:
    return hashlib.sha256(repr((data.hash, plan, VERSION)).encode()).hexdigest()[:32]


def _part_of(progress: Progress, start: float, end: float) -> Progress:
    def report(step: str, done: float = 0, total: float = 0) -> None:
        share = start + (end - start) * done / total if total else start
        progress(step, share, 1 if total or start else 0)

    return report


def _ask_teacher(lab: Lab, key: str, progress: Progress, decisions: Sequence[Decision]) -> list[Result]:
    if not decisions:
        raise InputError("Every row has its labels, so a teacher has nothing to add. Leave it out.", ("teacher",))
    progress(f"Loading {key}")
    models = local_models(lab, [key])
    calls = plan_calls(models, {key: decisions}).sentence

    def asking(step: str, done: float = 0, total: float = 0) -> None:
        progress(f"{calls} Asking {key}: {step}".strip(), done, total)

    results = ask_all(models, decisions, asking)[key]
    if all("error" in result for result in results):
        raise ModelError(f"The teacher, {key}, answered no row. {results[0]['error']}")
    return results
