"""A run for other people and programs: one HTML page, the answers as CSV, or the report as JSON."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Literal

from ...decisions import Case, Json, Measure, Result, acts, as_text, write_json
from ...errors import InputError
from ...store import Store
from .report import COMPARE, report
from .standalone import standalone_page

Format = Literal["html", "csv", "json"]
MEDIA_TYPES = {"html": "text/html", "csv": "text/csv", "json": "application/json"}

_CASE = ("case", "text", "tags", "question", "reference", "model")
_ANSWER = ("answer", "correct", "confidence", "action", "expected_level", "flags", "error", "ms", "probabilities")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def file_name(run_id: str, form: Format) -> str:
    return f"run-{run_id[:10]}.{form}"


def export(store: Store, run_id: str, form: Format, max_error: float | None = None) -> Iterator[str]:
    """The file's text in pieces. Whatever can be refused is refused before the first."""
    found = report(store, run_id, max_error)
    if form == "json":
        return iter([json.dumps(found, indent=2), "\n"])
    if found["kind"] != COMPARE and found["status"] != "done":
        raise InputError(f"Run {run_id} has no results yet. Resume it first.")
    if form == "html":
        return iter([standalone_page(found)])
    if found["kind"] == COMPARE:
        return _csv(chain([_CASE + _ANSWER], _answer_rows(store, found)))
    columns = list(dict.fromkeys(chain.from_iterable(found["records"])))
    return _csv(chain([columns], ([record.get(name) for name in columns] for record in found["records"])))


def _answer_rows(store: Store, found: Json) -> Iterator[Sequence[object]]:
    sheet, thresholds = store.sheet(found["run_id"]), _thresholds(found["verdict"])
    for number, case in enumerate(sheet.cases()):
        about = case.id, as_text(case.decision.state), "; ".join(case.tags)
        results = sheet.results(number, case, list(found["models"]))
        for name in case.decision.questions:
            for key, result in results.items():
                threshold = thresholds.get((name, key), thresholds.get((None, key)))
                cells = _answer_cells(case, name, result, found["terms"]["measure"], threshold)
                yield *about, name, case.references.get(name), key, *map(cells.get, _ANSWER)


def _thresholds(verdict: Json) -> dict[tuple[str | None, str], float | None]:
    """By question, or None for all of them, and model."""
    parts = verdict["parts"] if verdict else ()
    return {(part["question"], key): model["threshold"] for part in parts for key, model in part["models"].items()}


def _answer_cells(
    case: Case, name: str, result: Result, measure: Measure, threshold: float | None
) -> dict[str, object]:
    if "error" in result:
        return {"action": "defer", "error": result["error"]}
    answer, reference = result["answers"][name], case.references.get(name)
    return {
        "answer": answer["choice"],
        "correct": None if reference is None else int(answer["choice"] == reference),
        "confidence": answer[measure],
        "action": "act" if threshold is not None and acts(answer, threshold, measure) else "defer",
        "expected_level": answer.get("expected_level"),
        "flags": " ".join(flag["message"] for flag in answer["flags"]),
        "ms": result["ms"],
        "probabilities": write_json(answer["probs"]),
    }


def _csv(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}"  # Excel reads UTF-8 only with it
    safe = ([_kept_as_text(cell) for cell in row] for row in rows)
    while chunk := list(islice(safe, 500)):
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(chunk)
        yield text.getvalue()


def _kept_as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
