"""A run for other people and programs: one HTML page, the answers as CSV, or the report as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal

from pydantic_core import to_json

from ...analysis import Sample
from ...analysis.verdicts import model_actions
from ...datasets.csv_writer import write_csv
from ...decisions import Answer, Case, Json, Measure, Question, Result, as_text
from ...errors import InputError
from ...store import Run, Store
from .report import report
from .standalone import standalone_page
from .stored import COMPARE, load_sample, verdict_of

Format = Literal["html", "csv", "json"]
MEDIA_TYPES = {"html": "text/html", "csv": "text/csv", "json": "application/json"}

_CASE = ("case", "text", "tags", "question", "reference", "model")
_ANSWER = ("answer", "correct", "confidence", "action", "expected_level", "flags", "error", "ms", "probabilities")
_PAGE = 500
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def file_name(run_id: str, form: Format) -> str:
    return f"run-{run_id[:10]}.{form}"


def export(store: Store, run_id: str, form: Format, max_error: float | None = None) -> Iterator[str]:
    """The file's text in pieces. Whatever can be refused is refused before the first."""
    run = store.get(run_id)
    if run.kind == COMPARE and form == "csv":
        return write_csv(
            chain([(*_CASE, *_ANSWER, "counted")], _answer_rows(store, run, load_sample(store, run_id, max_error)))
        )
    found = report(store, run_id, max_error)
    if form == "json":
        return iter([json.dumps(found, indent=2), "\n"])
    if run.kind != COMPARE and run.status != "done":
        raise InputError(f"Run {run_id} has no results yet. Resume it first.")
    if form == "html":
        return iter([standalone_page(_without_texts(found))])
    columns = list(dict.fromkeys(chain.from_iterable(found["records"])))
    return write_csv(chain([columns], ([record.get(name) for name in columns] for record in found["records"])))


def _without_texts(found: Json) -> Json:
    """The page is for passing on, so it holds no case's text."""
    for part in (found.get("verdict") or {}).get("parts", ()):
        part.update(deciding_texts=[], conflicting_texts=[])
    return found


def _answer_rows(store: Store, run: Run, sample: Sample) -> Iterator[Sequence[object]]:
    """`counted` is 1 for a labelled row of a finished run: what the certificate rests on."""
    done = run.status == "done"
    parts = verdict_of(store, run.id, sample).parts if done else []
    acted = {key: model_actions(sample, parts, key).acted.tolist() for key in run.models}
    counted = (sample.items.labelled & done).astype(int).tolist()
    item = 0
    for case, results in _cases_with_results(store, run):
        about = case.id, as_text(case.decision.state), "; ".join(case.tags)
        for name in case.decision.questions:
            for key, result in results.items():
                cells = _answer_cells(case, name, result, sample.terms.measure)
                cells["action"] = "act" if acted[key][item] else "defer"
                yield *about, name, case.label(name), key, *map(cells.get, _ANSWER), counted[item]
            item += 1


def _cases_with_results(store: Store, run: Run) -> Iterator[tuple[Case, dict[str, Result]]]:
    cases, answers, first = iter(store.cases(run.id)), store.answers(run.id), 0
    while page := list(islice(cases, _PAGE)):
        yield from zip(page, answers.results(first, page, run.models), strict=True)
        first += len(page)


def _answer_cells(case: Case, name: str, result: Result, measure: Measure) -> dict[str, object]:
    if "error" in result:
        return {"error": result["error"]}
    answer, question = result["answers"][name], case.decision.questions[name]
    probs = answer["probs"]
    if question.type != "choice":
        probs = {question.label(key): p for key, p in probs.items()}
    return {
        "answer": question.label(answer["choice"]),
        "correct": None if case.label(name) is None else int(answer["choice"] == case.references.get(name)),
        "confidence": answer[measure],
        "expected_level": _mean_level(question, answer),
        "flags": " ".join(flag["message"] for flag in answer["flags"]),
        "ms": result["ms"],
        "probabilities": to_json(probs).decode(),
    }


def _mean_level(question: Question, answer: Answer) -> float | None:
    """On the user's own scale where the levels are numbers, and else counted from 0."""
    if question.type != "score":
        return None
    levels = [question.label(key) for key in question.keys]
    if not all(map(_NUMBER.fullmatch, levels)):
        return answer["expected_level"]
    pairs = zip(levels, answer["probs"].values(), strict=True)
    return round(sum(float(level.replace(",", ".")) * p for level, p in pairs), 6)
