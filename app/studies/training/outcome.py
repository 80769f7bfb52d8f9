"""What a training came to: its figures, its notes for the user, and the labels that the model disputes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...datasets import Dataset
from ...decisions import Case, as_text
from ...decisions.formatting import percent
from .examples import Prepared
from .plan import DEFAULT_TIER, Plan
from .selection import Learnt

MOST_DISPUTES_LISTED = 200
_DISPUTE_CONFIDENCE = 0.8  # in another option
_FEWEST_TO_DISPUTE = 20  # examples of a question; with fewer, the model is likelier to be wrong than the label
_SHOWN_CHARS = 200


@dataclass(frozen=True)
class Dispute:
    case: str  # its id, such as "row 12"
    question: str
    text: str  # the start of the state
    label: str
    suggested: str
    confidence: float


@dataclass(frozen=True)
class Record:
    """Kept in the model's config, so it holds no row's text."""

    learner: str
    title: str
    tier: str | None
    parameters: int
    data: str
    data_hash: str
    seed: int
    teacher: str | None
    rows: int
    held_back: int
    unused: int  # rows with neither a label nor a sound answer from the teacher
    answers: int
    from_teacher: int
    too_rare: int  # answers to questions with too few examples
    cut_short: int  # states
    calibrated_on: int  # out-of-fold answers
    calibration_accuracy: float | None
    disputed: int
    reasons: list[str]  # why this learner


@dataclass(frozen=True)
class Trained(Record):
    key: str | None  # None for a folder in which the lab does not look
    folder: str
    notes: list[str]
    data_notes: list[str]
    disputes: list[Dispute]  # the surest first


def record_of(data: Dataset, plan: Plan, prepared: Prepared, learnt: Learnt, disputed: int) -> Record:
    model, right = learnt.model, []
    for task, probs in zip(prepared.data.tasks, model.out_of_fold, strict=True):
        right += (probs.argmax(1) == task.targets.argmax(1))[task.targets.any(1) & ~np.isnan(probs[:, 0])].tolist()
    return Record(
        learner=learnt.learner,
        title=learnt.title,
        tier=(plan.tier or DEFAULT_TIER) if learnt.learner == "arthur" else None,
        parameters=model.parameters,
        data=data.name,
        data_hash=data.hash,
        seed=plan.seed,
        teacher=plan.teacher or None,
        rows=len(data.cases),
        held_back=prepared.held_back,
        unused=prepared.unused,
        answers=sum(map(len, prepared.examples)) - model.too_rare,
        from_teacher=sum(bool(one.taught) for examples in prepared.examples for one in examples),
        too_rare=model.too_rare,
        cut_short=model.cut_short,
        calibrated_on=len(right),
        calibration_accuracy=round(sum(right) / len(right), 4) if right else None,
        disputed=disputed,
        reasons=learnt.reasons,
    )


def find_disputes(cases: Sequence[Case], prepared: Prepared, learnt: Learnt) -> list[Dispute]:
    """Among the training rows alone: mending only those held-back labels that it disputes would flatter its verdict."""
    disputes = []
    for task, examples, probs in zip(prepared.data.tasks, prepared.examples, learnt.model.out_of_fold, strict=True):
        top, differs = probs.max(1), probs.argmax(1) != task.targets.argmax(1)
        for index in np.flatnonzero((top >= _DISPUTE_CONFIDENCE) & differs & (len(examples) >= _FEWEST_TO_DISPUTE)):
            row, name, label, _ = examples[index]
            if label is not None:
                text, suggested = as_text(cases[row].decision.state), task.question.keys[probs[index].argmax()]
                confidence = round(float(top[index]), 4)
                disputes.append(Dispute(cases[row].id, name, text[:_SHOWN_CHARS], label, suggested, confidence))
    return sorted(disputes, key=lambda dispute: -dispute.confidence)


def notes_on(record: Record, learnt: Learnt) -> Iterator[str]:
    yield from learnt.reasons
    if record.answers:
        source = f", {record.from_teacher:,} of them from {record.teacher}" if record.teacher else ""
        yield f"It learnt from {record.answers:,} answers{source}."
    else:
        yield "No row has a label, so it learnt from the options' names and the texts near them. It is not calibrated."
    if record.calibration_accuracy is not None:
        outcome = "matched the label or the teacher on" if record.from_teacher else "was right on"
        share = percent(record.calibration_accuracy, 1)
        yield f"While calibrating, it {outcome} {share} of {record.calibrated_on:,} unseen answers."
    if record.held_back:
        yield f"{record.held_back:,} of the {record.rows:,} rows are held back: a run on this file judges it on those."
    else:
        yield "No row is held back, so its verdict needs other labelled rows."
    if record.unused:
        reason = f"{record.teacher} failed on them or flagged its answer" if record.teacher else "they have no label"
        yield f"{record.unused:,} rows were left out, because {reason}."
    yield from learnt.model.notes
    if record.disputed:
        yield f"It disputes {record.disputed:,} of the labels that it learnt from. They may be worth a second look."
