"""A job as a person sees it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from ...analysis import Terms
from ...analysis.certify import fewest_answers
from ...analysis.sequential import SequentialTest
from ...analysis.wording import protection_promise
from ...decisions import Json
from ...decisions.formatting import percent
from .forms import QuestionForm, form_of
from .job import LabellingJob
from .log import Item
from .proving import Round
from .teaching import Quality

_SUGGESTED = 3


class Prompt(BaseModel):
    row: int
    question: str
    id: str
    state: Json
    suggested: list[str]  # keys, likeliest first; never in a proof


class LastLabel(BaseModel):
    row: int
    question: str
    label: str


class QuestionProof(BaseModel):
    question: str
    coverage: float  # certified so far
    model: str | None  # its name
    next_coverage: float | None
    next_labels: int | None  # about
    next_step: str
    protections: list[str]


class ProofView(BaseModel):
    round: int
    labels: int
    skipped: int
    questions: list[QuestionProof]


class JobView(BaseModel):
    id: str
    name: str
    rows: int
    phase: Literal["options", "teach", "prove"]
    questions: list[QuestionForm]
    terms: Terms
    next: Prompt | None
    last: LastLabel | None  # what can be undone
    labels_used: int
    from_file: int
    curve: list[Quality]
    enough: bool  # more teaching no longer pays
    fewest: int  # labels that a proof takes at the least
    proofs: int  # earlier ones
    proof: ProofView | None
    certified_earlier: float
    run_id: str
    renews: str
    in_memory: bool
    working: str = ""  # what is being done in the background
    error: str = ""


def job_view(job: LabellingJob) -> JobView:
    with job.lock:
        job.refresh()
        state, counts, item, earlier = job.state, job.counts(), job.next_item(), job.best_earlier()
        return JobView(
            id=job.id,
            name=state.name,
            rows=state.rows,
            phase="prove" if state.open_round else "teach" if state.questions else "options",
            questions=[form_of(name, question, counts) for name, question in state.parsed.items()],
            terms=state.terms,
            next=_prompt(job, item) if item else None,
            last=next((_last(job, last) for last in job.undoable[-1:] if last.question in state.parsed), None),
            labels_used=len(job.log.history),
            from_file=len(job.log.labels) - len(job.log.history),
            curve=[job.curve[labels] for labels in sorted(job.curve)],
            enough=bool(job.fitted and job.fitted.quality.enough),
            fewest=fewest_answers(state.terms.max_error, 1 - state.terms.level),
            proofs=sum(each.end is not None for each in state.rounds),
            proof=_proof(job, job.round) if job.round else None,
            certified_earlier=earlier.coverage if earlier else 0,
            run_id=state.run_id,
            renews=state.renews,
            in_memory=job.store.in_memory,
        )


def _prompt(job: LabellingJob, item: Item) -> Prompt:
    case = job.pool.cases[item.row]
    suggested = [] if job.state.open_round else _suggested(job, item)
    return Prompt(row=item.row, question=item.question, id=case.id, state=case.decision.state, suggested=suggested)


def _suggested(job: LabellingJob, item: Item) -> list[str]:
    embedding = job.teacher.embedding(item.row) if job.teacher else None
    if not (embedding and job.fitted) or (head := job.fitted.heads[item.question]).cannot_judge:
        return []
    likeliest = np.argsort(-head.predict([embedding]).probs[0])[: min(_SUGGESTED, len(head.question.keys) // 2)]
    return [head.question.keys[at] for at in likeliest]


def _last(job: LabellingJob, item: Item) -> LastLabel:
    given = job.log.labels[item]
    word = given.value if given.out_of_scope else job.state.parsed[item.question].label(given.value)
    return LastLabel(row=item.row, question=item.question, label=word)


def _proof(job: LabellingJob, found: Round) -> ProofView:
    given = job.log.since(job.log.history, found.draw.state.since)
    return ProofView(
        round=len(job.state.rounds),
        labels=len(given),
        skipped=sum(job.log.labels[item].is_skip for item in given),
        questions=[_question_proof(found, name, test) for name, test in found.tests.items()],
    )


def _question_proof(found: Round, name: str, test: SequentialTest) -> QuestionProof:
    best, ahead = max(test.passed, key=lambda rung: rung.coverage, default=None), test.next_step()
    return QuestionProof(
        question=name,
        coverage=test.coverage,
        model=found.frozen.cards[best.step.model].name if best else None,
        next_coverage=ahead.coverage if ahead else None,
        next_labels=ahead.labels if ahead else None,
        next_step=next_step_of(found, test),
        protections=list(map(protection_promise, test.design.protections)),
    )


def next_step_of(found: Round, test: SequentialTest) -> str:
    if not test.is_open:
        if not any(test.design.ladders):
            return "The model defers every row. Teach it examples of at least two answers."
        if test.passed:
            return "This proof has certified all that it can."
        return "This model makes too many mistakes for the bound. Teach it more, or accept more mistakes."
    ahead, left = test.next_step(), sum(map(any, found.frozen.views[test.position :]))
    if not ahead or ahead.labels > left:
        more = "more" if test.passed else "anything"
        return (
            f"The held-back rows that are left are probably too few to certify {more}. A larger file would have more."
        )
    labels = "1 more label" if ahead.labels == 1 else f"{ahead.labels:,} more labels"
    return f"About {labels} would certify {percent(ahead.coverage)}."
