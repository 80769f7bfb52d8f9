"""The cases behind a figure, a page at a time."""

from typing import Literal

from pydantic import BaseModel, Field

from ...analysis import select
from ...decisions import Case, Json, Measure, Result, as_text
from ...store import RunAnswers, Store
from .report import Evidence, comparison, load_run, option_label

SHOWN_CHARS = 600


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
    offset: int = Field(0, ge=0, lt=2**31)
    limit: int = Field(20, gt=0, le=200)


def page(store: Store, run_id: str, wanted: Wanted) -> dict[str, Json]:
    model = wanted.model or next(iter(comparison(store, run_id).models))
    evidence, sheet = load_run(store, run_id, only=model), store.sheet(run_id)
    filters = wanted.model_dump(exclude={"model", "offset", "limit"}, exclude_none=True)
    found = select(evidence.items, evidence.answers[model], evidence.terms, **filters)
    shown = found[wanted.offset : wanted.offset + wanted.limit]
    return {"model": model, "total": len(found), "rows": [_row(evidence, sheet, int(item)) for item in shown]}


def case(store: Store, run_id: str, number: int) -> dict[str, Json]:
    """One case in the shape of a demo, with the answers that were stored for it."""
    run, sheet = comparison(store, run_id), store.sheet(run_id)
    found = sheet.case(number)
    labels = {"references": found.references, "high_stakes": found.high_stakes, "tags": found.tags}
    results = sheet.results(number, found, list(run.models))
    return {"id": found.id, "title": f"{run.title}, {found.id}", **found.decision.wire(), **labels, "results": results}


def _row(evidence: Evidence, sheet: RunAnswers, item: int) -> dict[str, Json]:
    number = int(evidence.items.case[item])
    name = evidence.items.asked[evidence.items.question[item]].name
    found = sheet.case(number)
    text, reference = as_text(found.decision.state), found.references.get(name)
    results = sheet.results(number, found, list(evidence.run.models))
    return {
        "case": number,
        "id": found.id,
        "text": text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}…",
        "question": name,
        "reference": reference and option_label(found.decision.questions[name], reference),
        "answers": {key: _answer(found, name, result, evidence.terms.measure) for key, result in results.items()},
    }


def _answer(found: Case, name: str, result: Result, measure: Measure) -> dict[str, Json]:
    if "error" in result:
        return {"error": result["error"]}
    answer, reference = result["answers"][name], found.references.get(name)
    return {
        "label": option_label(found.decision.questions[name], answer["choice"]),
        "correct": None if reference is None else answer["choice"] == reference,
        "confidence": answer[measure],
        "flags": [flag["message"] for flag in answer["flags"]],
    }
