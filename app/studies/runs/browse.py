"""The cases behind a figure, a page at a time."""

from typing import Literal

from pydantic import BaseModel, Field

from ...analysis import Certificate, Sample, Step, select
from ...analysis.certificate import Route
from ...analysis.verdicts import model_actions
from ...decisions import Case, Json, Measure, Result, as_text, wire_questions
from ...store import Store
from .stored import comparison, load_sample, require_model, shortened, verdict_of


class Wanted(BaseModel):
    """Which of one model's answers. They come with its confident mistakes first."""

    model: str | None = None
    question: str | None = None
    tag: str | None = None
    reference: str | None = None
    choice: str | None = None
    low: float | None = Field(None, ge=0, le=1)
    high: float | None = Field(None, ge=0, le=1)
    threshold: float | None = Field(None, ge=0, le=1)
    only: Literal["", "wrong", "failed", "flagged", "truncated"] = ""
    action: Literal["", "act", "defer"] = ""  # at the model's certified thresholds
    out_of_scope: bool = False
    max_error: float | None = Field(None, gt=0, lt=1)
    offset: int = Field(0, ge=0, lt=2**31)
    limit: int = Field(20, gt=0, le=200)


class ShownAnswer(BaseModel):
    error: str | None = None
    label: str | None = None
    correct: bool | None = None
    confidence: float | None = None
    flags: list[str] = []


class CaseRow(BaseModel):
    case: int
    id: str
    text: str
    question: str
    reference: str | None
    answers: dict[str, ShownAnswer]


class CasePage(BaseModel):
    model: str
    total: int
    rows: list[CaseRow]


class CaseAction(BaseModel):
    """What the run's certificate does with one model's stored answer."""

    act: bool
    reason: str | None
    step: Step | None  # None where the model has no certified threshold


class OpenedCase(BaseModel):
    """One case in the shape of a demo, with what was stored for it."""

    id: str
    title: str
    state: Json
    questions: dict[str, Json]
    references: dict[str, str]
    out_of_scope: dict[str, str]
    high_stakes: list[str]
    tags: list[str]
    results: dict[str, Json]
    measure: Measure
    actions: dict[str, dict[str, CaseAction]]  # by model and question; empty until the run is done


def page(store: Store, run_id: str, wanted: Wanted) -> CasePage:
    sample = load_sample(store, run_id, wanted.max_error)
    items, model = sample.items, require_model(sample, wanted.model or next(iter(sample.answers)))
    among = items.labelled & ~items.in_scope if wanted.out_of_scope else None
    if wanted.action:
        done = store.get(run_id).status == "done"
        acted = model_actions(sample, verdict_of(store, run_id, sample).parts if done else [], model).acted
        among = (acted == (wanted.action == "act")) & (True if among is None else among)
    filters = wanted.model_dump(exclude={"model", "action", "out_of_scope", "max_error", "offset", "limit"})
    found = select(items, sample.answers[model], sample.terms, among=among, **filters)
    shown = found[wanted.offset : wanted.offset + wanted.limit].tolist()
    return CasePage(model=model, total=len(found), rows=[case_row(store, run_id, sample, item) for item in shown])


def case(store: Store, run_id: str, number: int, max_error: float | None = None) -> OpenedCase:
    run, found = comparison(store, run_id), store.cases(run_id).case(number)
    [results] = store.answers(run_id).results(number, [found], run.models)
    sample, actions = load_sample(store, run_id, max_error), {}
    if run.status == "done":
        verdict = verdict_of(store, run_id, sample)
        actions = {key: _actions(verdict.certificate(sample, key), found, result) for key, result in results.items()}
    return OpenedCase(
        id=found.id,
        title=f"{run.title}, {found.id}",
        state=found.decision.state,
        questions=wire_questions(found.decision.questions),
        references=dict(found.references),
        out_of_scope=dict(found.out_of_scope),
        high_stakes=list(found.high_stakes),
        tags=list(found.tags),
        results=results,
        measure=sample.terms.measure,
        actions=actions,
    )


def _actions(certificate: Certificate, found: Case, result: Result) -> dict[str, CaseAction]:
    def action(route: Route, name: str) -> CaseAction:
        reason = certificate.why_deferred(route, 0, result["answers"][name])
        return CaseAction(act=reason is None, reason=reason, step=route.steps[0] if route.rule else None)

    routes = certificate.route(found.decision)
    return {name: action(routes[name], name) for name in result.get("answers", {})}


def case_row(store: Store, run_id: str, sample: Sample, item: int) -> CaseRow:
    number, name = int(sample.items.case[item]), sample.items.asked[sample.items.question[item]].name
    found = store.cases(run_id).case(number)
    [results] = store.answers(run_id).results(number, [found], sample.answers)
    return CaseRow(
        case=number,
        id=found.id,
        text=shortened(as_text(found.decision.state)),
        question=name,
        reference=found.label(name),
        answers={key: _answer(found, name, result, sample.terms.measure) for key, result in results.items()},
    )


def _answer(found: Case, name: str, result: Result, measure: Measure) -> ShownAnswer:
    if "error" in result:
        return ShownAnswer(error=result["error"])
    answer = result["answers"][name]
    return ShownAnswer(
        label=found.decision.questions[name].label(answer["choice"]),
        correct=None if found.label(name) is None else answer["choice"] == found.references.get(name),
        confidence=answer[measure],
        flags=[flag["message"] for flag in answer["flags"]],
    )
