"""A job's slow work, as tasks that run one at a time: reading rows, fitting, and asking the models."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ...analysis.sequential import round_risk
from ...backends.families.embed import choose_encoder, load_encoder
from ...datasets import dataset
from ..jobs import Progress, silent
from ..model_set import CallPlan, ModelSet, RunModel, plan_calls
from ..runs.trained_rows import trained_rows
from .candidates import candidates, check_unchanged
from .job import LabellingJob
from .proving import Round
from .state import RoundState, stored_file
from .teaching import Teacher, batch_size

_FIRST_FIT = 500  # rows read


class Task(NamedTuple):
    step: str
    run: Callable[[], object]


def work(job: LabellingJob, progress: Progress = silent) -> None:
    """Until nothing is left to do. Rows are all read before a fit, so the same labels give the same rows."""
    while task := next_task(job, progress, eager=False):
        progress(task.step)
        task.run()


def next_task(job: LabellingJob, progress: Progress = silent, eager: bool = True) -> Task | None:
    """Only one caller at a time may run them. `eager` fits before all the rows are read."""
    with job.lock:
        job.refresh()
        if job.store.is_erased(job.id):
            return None
        if not (teacher := job.teacher):
            return Task("Loading the encoder", partial(_teacher, job))
        if job.round:
            wanted = job.round.wants_answers
            return Task("Answering the next rows", partial(_answer, job, job.round, progress)) if wanted else None
        unread, current = teacher.unread(job.teachable), job.state.open_round
        read = len(job.teachable) - len(unread)
        if not current and (not unread or (eager and read >= _FIRST_FIT)) and _is_fit_due(job, read, unread):
            return Task("Learning", partial(_fit, job, teacher, read))
        if unread:
            return Task(f"Reading the rows: {read:,} of {len(job.teachable):,}", partial(teacher.read, unread))
        return Task("Preparing the proof", partial(_freeze, job, teacher, current, progress)) if current else None


def models_of(job: LabellingJob, found: Round, others: Sequence[str]) -> ModelSet:
    """The round's taught model and these of its other candidates, ready to answer exactly as they did in it."""
    model_set = candidates(job.lab, _teacher(job).encoder, found.draw.model(), others)
    check_unchanged(model_set, found.frozen.cards)
    return model_set


def _teacher(job: LabellingJob) -> Teacher:
    if not job.teacher:
        encoder = job.state.encoder or choose_encoder(job.pool.states(job.pool.text))
        job.teacher = Teacher(job.pool, load_encoder(encoder, job.lab.settings))
    return job.teacher


def _is_fit_due(job: LabellingJob, read: int, unread: Sequence[int]) -> bool:
    if not (questions := job.state.parsed) or not job.fitted:
        return bool(questions)
    options = max(len(question.options) for question in questions.values())
    batch = batch_size(job.fitted.quality.labels // len(questions), options) * len(questions)
    return job.log.changes - job.fitted_at.changes >= batch or (read > job.fitted_at.rows_read and not unread)


def _fit(job: LabellingJob, teacher: Teacher, read: int) -> None:
    with job.lock:
        state, rows, labels, changes = job.state, job.teachable, dict(job.log.labels), job.log.changes
        if not job.fitted:
            teacher.forget_options()
    job.keep_fit(teacher.fit(state.parsed, rows, labels), state.edition, changes, read)


def _freeze(job: LabellingJob, teacher: Teacher, current: RoundState, progress: Progress) -> None:
    with job.store.working_on(job.id):  # or another process could answer with a model of its own
        with job.lock:
            job.refresh()
            if job.state.open_round != current:
                return
            draw, rows, labels = job.draw_of(current), job.teachable, dict(job.log.labels)
            risk, outside = round_risk(current.terms.level, len(job.state.rounds) - 1), job.outside_words()
        model, learnt = teacher.freeze(draw.questions, rows, labels)
        model_set = candidates(job.lab, teacher.encoder, model, current.models)
        trained = _trained_rows(job, [model_set.models[key] for key in current.models])
        decisions = [case.decision for case in draw.cases(len(draw))]
        if hosts := plan_calls(model_set, dict.fromkeys(current.models, decisions)).hosts:
            logging.getLogger("decisionlab").warning(CallPlan(hosts, at_most=True).sentence)
        for key in draw.models:  # from an attempt that was cut short
            draw.answers.discard(draw.stored_as(key))
        draw.answer_more(model_set, 0, progress)
        draw.freeze(model_set, model, job.pool.views(current.start, learnt, trained), risk, outside)
        with job.changing() as state:
            if state.open_round and state.open_round.id == current.id:
                state.open_round.frozen = True


def _trained_rows(job: LabellingJob, others: Sequence[RunModel]) -> set[int]:
    if not any(model.trained_on for model in others):
        return set()
    file, name, cases = stored_file(job.store, job.id), job.state.name, job.pool.cases
    return trained_rows(others, dataset(name, cases, source=file.source(name, cases) if file else None))


def _answer(job: LabellingJob, found: Round, progress: Progress) -> None:
    found.draw.answer_more(models_of(job, found, found.draw.state.models), found.answered, progress)
    columns = found.draw.columns()
    with job.lock:
        found.see(*columns)
        job.refresh()
