"""What a stored run shows. No model is needed: everything is worked out from the stored answers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ... import analysis
from ...analysis import Answers, Items, Terms
from ...decisions import RUN_LIMITS, Json, Question, as_text, parse_questions
from ...errors import InputError, unknown
from ...store import Batch, Run, Store

COMPARE = "compare"
PROBES = "probes"  # the record under which a run keeps its probes
USUAL_THRESHOLD = 0.8


@dataclass(frozen=True)
class Evidence:
    """A comparison's answers, as the statistics take them."""

    run: Run
    items: Items
    answers: dict[str, Answers]
    terms: Terms

    @property
    def names(self) -> dict[str, str]:
        return _names(self.run)


def comparison(store: Store, run_id: str) -> Run:
    run = store.get(run_id)
    if run.kind != COMPARE:
        raise InputError(f"Run {run_id} is a {run.kind}, not a comparison on a file.")
    return run


def load_run(store: Store, run_id: str, max_error: float | None = None, only: str | None = None) -> Evidence:
    """`max_error` replaces the bound that the run began with, and `only` names the one model to load."""
    run, sheet = comparison(store, run_id), store.sheet(run_id)
    if only is not None and only not in run.models:
        raise InputError(unknown("model", only, run.models))
    terms = Terms(**run.about["terms"] | ({} if max_error is None else {"max_error": max_error}))
    items = Items.from_bytes(sheet.items())
    answers = {key: Answers.unpack(items, sheet.packed(key)) for key in run.models if only in (None, key)}
    return Evidence(run, items, answers, terms)


def summary(store: Store, run: Run) -> dict[str, Json]:
    """A run's line in the history."""
    line: dict[str, Json] = {"run_id": run.id, "kind": run.kind, "title": run.title, "created": run.created}
    line |= {"status": run.status, "headline": run.headline, "names": _names(run)}
    if run.kind != COMPARE:
        return line
    total = run.about["cases"]
    done = total if run.status == "done" else min(map(store.sheet(run.id).count, run.models))
    return line | {"progress": {"done": done, "total": total}}


def report(
    store: Store, run_id: str, max_error: float | None = None, threshold: float = USUAL_THRESHOLD
) -> dict[str, Json]:
    """All there is to say about a run. `threshold` is for the Agentic Use Score of the demos."""
    run = store.get(run_id)
    if run.kind != COMPARE:
        return {**summary(store, run), **(store.result(run_id) or {})}
    evidence, sheet = load_run(store, run_id, max_error), store.sheet(run_id)
    found = analysis.report(evidence.items, evidence.answers, evidence.terms, evidence.names)
    _label_options(found["confusion"], evidence.items)
    for key, model in found["models"].items():
        model |= run.models[key] | _speed(sheet.batches(key))
        model["first_error"] = sheet.first_error(key) if model["failed"] else None
        if run.about["demos"]:
            score = analysis.agentic_score(evidence.items, evidence.answers[key], threshold, evidence.terms.measure)
            model["agentic_use"] = score and score | {"threshold": threshold}
    # A bound holds for a sample whose size was fixed beforehand, not for wherever someone chose to stop.
    verdict = found["verdict"] if run.status == "done" else None
    head = summary(store, run) | {"headline": verdict["headline"] if verdict else "", "verdict": verdict}
    data = {name: run.about[name] for name in ("hash", "rows", "left_out")} | {"notes": _notes(run)}
    probes = store.kept(run_id, PROBES).get(0)
    return head | found | {"verdict": verdict, "data": data, "probes": probes, "versions": run.versions}


def headline(store: Store, run_id: str) -> str:
    evidence = load_run(store, run_id)
    return str(analysis.verdict(evidence.items, evidence.answers, evidence.terms, evidence.names)["headline"])


def gate(store: Store, run_id: str, threshold: float, min_coverage: float) -> dict[str, Json]:
    """Whether every model, at a threshold that was fixed beforehand, still keeps the run's bound."""
    evidence = load_run(store, run_id)
    terms = evidence.terms
    models = {
        key: analysis.gate(evidence.items, answers, threshold, terms.max_error, min_coverage, terms.measure)
        for key, answers in evidence.answers.items()
    }
    asked = {"threshold": threshold, "max_error": terms.max_error, "min_coverage": min_coverage}
    return {"passed": all(model["passed"] for model in models.values()), **asked, "models": models}


def _names(run: Run) -> dict[str, str]:
    return {key: card.get("name", key) for key, card in run.models.items()}


def option_label(question: Question, key: str) -> str:
    """An option as a person would name it."""
    if question.type == "score":
        return as_text(dict(question.options)[key])
    return (question.labels or {"true": "yes", "false": "no"})[key] if question.type == "noul" else key


def _label_options(confusions: list[Json], items: Items) -> None:
    """Where cases word one question differently, only its keys mean the same in all of them."""
    wordings: dict[str, list[str]] = {}
    for asked in items.asked:
        wordings.setdefault(asked.name, []).append(asked.wire)
    for confusion in confusions:
        name, keys = confusion["question"], confusion["options"]
        question = parse_questions({name: json.loads(wordings[name][0])}, RUN_LIMITS)[name]
        confusion["labels"] = [option_label(question, key) for key in keys] if len(wordings[name]) == 1 else keys


def _speed(batches: Sequence[Batch]) -> dict[str, float | None]:
    alone = [batch.seconds * 1000 for batch in batches if batch.alone]
    together = [batch for batch in batches if not batch.alone]
    seconds = sum(batch.seconds for batch in together)
    return {
        "ms_alone": round(median(alone), 3) if alone else None,
        "per_second": round(sum(batch.cases for batch in together) / seconds, 3) if seconds else None,
    }


def _notes(run: Run) -> list[str]:
    """What became of the file's rows, in sentences."""
    rows, left_out, cases = (run.about[name] for name in ("rows", "left_out", "cases"))
    notes = list(run.about["notes"])
    if left_out:
        notes.append(f"{left_out:,} of {rows:,} rows were left out for every model, because one was trained on them.")
    if cases < rows - left_out:
        notes.append(f"This is a random sample of {cases:,} of {rows - left_out:,} rows.")
    return notes
