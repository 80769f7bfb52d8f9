"""What a stored run shows. No model is needed: everything is worked out from the stored answers."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from pydantic import BaseModel

from ...analysis import Sample, Terms, Verdict, agentic_score
from ...analysis.agentic import AgenticScore
from ...analysis.gate import GateResult, at_threshold, gate
from ...analysis.reports import Breakdown, ModelFigures, breakdown, model_figures
from ...analysis.sequential import Proof
from ...analysis.variants import Variant, variants
from ...analysis.verdicts import model_actions
from ...decisions import Json
from ...decisions.answers import USUAL_THRESHOLD
from ...store import Batch, Run, RunStatus, Store
from .stored import COMPARE, About, load_sample, model_names, verdict_of

PROBES = "probes"  # the record under which a run keeps its probes


class RunProgress(BaseModel):
    done: int
    total: int


class RunSummary(BaseModel):
    """A run's line in the history."""

    run_id: str
    kind: str
    title: str
    created: str
    status: RunStatus
    headline: str
    names: dict[str, str]  # of its models, by key
    progress: RunProgress | None = None  # of a comparison


class RemoteUsage(BaseModel):
    """What this run sent to a remote model, retries included. Predictions that it reused cost nothing."""

    calls: int
    input_tokens: int
    output_tokens: int


class ModelReport(ModelFigures):
    name: str
    family: str
    remote: bool
    device: str
    identity: dict[str, str]
    ms_alone: float | None
    per_second: float | None
    contended: bool  # every timing was taken while served calls ran
    usage: RemoteUsage | None
    first_error: str | None
    agentic_use: AgenticScore | None  # for the demos


class DataSummary(BaseModel):
    name: str
    hash: str
    rows: int
    left_out: int
    notes: list[str]


class ProbeCount(BaseModel):
    compared: int
    changed: int
    rate: float | None
    interval: list[float] | None
    failed: int
    error: str | None
    examples: list[dict[str, str]]  # each a `question`, and its answer `from` and `to`


class Probe(BaseModel):
    id: str
    label: str
    models: dict[str, ProbeCount]


class Probed(BaseModel):
    cases: int
    probes: list[Probe]


class Report(Breakdown, RunSummary):
    verdict: Verdict | None  # None until the run is done
    terms: Terms
    models: dict[str, ModelReport]
    variants: list[Variant]  # one for each model in int8
    data: DataSummary
    probes: Probed | None
    versions: dict[str, str | int]
    proof: Proof | None  # of the labelling job that it came from


class Gate(BaseModel):
    passed: bool
    threshold: float | None
    max_error: float
    min_coverage: float
    models: dict[str, GateResult]


class GatedReport(Report):
    gate: Gate


def summary(store: Store, run: Run) -> RunSummary:
    line = _line(store, run)
    if run.kind == COMPARE and run.status == "done" and not run.headline:  # it was stored in an earlier format
        line.headline = update_headline(store, run.id)
    return line


def _line(store: Store, run: Run) -> RunSummary:
    progress = None
    if run.kind == COMPARE:
        total = About.of(run).cases
        done = total if run.status == "done" else min(map(store.answers(run.id).count, run.models))
        progress = RunProgress(done=done, total=total)
    fields = {name: getattr(run, name) for name in ("kind", "title", "created", "status", "headline")}
    return RunSummary(run_id=run.id, names=model_names(run), progress=progress, **fields)


def update_headline(store: Store, run_id: str) -> str:
    """Mark a comparison as done, with its verdict's headline."""
    store.finish(run_id, headline := verdict_of(store, run_id, load_sample(store, run_id)).headline)
    return headline


def report(store: Store, run_id: str, max_error: float | None = None) -> dict[str, Json]:
    """The report of a run of any kind, as JSON."""
    run = store.get(run_id)
    if run.kind == COMPARE:
        return comparison_report(store, run_id, max_error).model_dump(mode="json")
    return summary(store, run).model_dump(exclude={"progress"}) | (store.result(run_id) or {})


def comparison_report(
    store: Store, run_id: str, max_error: float | None = None, threshold: float = USUAL_THRESHOLD
) -> Report:
    """`threshold` is for the Agentic Use Score of the demos."""
    run, sample = store.get(run_id), load_sample(store, run_id, max_error)
    about = About.of(run)
    # A bound holds for a sample whose size was fixed beforehand, not for wherever someone chose to stop.
    verdict = verdict_of(store, run_id, sample) if run.status == "done" else None
    actions = {key: model_actions(sample, verdict.parts if verdict else [], key) for key in run.models}
    figures, models = (
        breakdown(sample, actions),
        {key: _model(store, run, sample, key, threshold) for key in run.models},
    )
    return Report(
        **vars(_line(store, replace(run, headline=verdict.headline if verdict else ""))),
        **vars(figures),
        verdict=verdict,
        terms=sample.terms,
        models=models,
        variants=variants({key: model.per_second for key, model in models.items()}, figures.pairs),
        data=DataSummary(
            name=about.name, hash=about.hash, rows=about.rows, left_out=about.left_out, notes=_notes(about)
        ),
        probes=store.record(run_id, PROBES, 0),
        versions=run.versions,
        proof=about.proof,
    )


def gate_at_threshold(store: Store, run_id: str, threshold: float, min_coverage: float) -> Gate:
    """Whether every model, at a threshold that was fixed beforehand, still keeps the run's bound."""
    sample = load_sample(store, run_id)
    models = {key: gate(sample, at_threshold(sample, key, threshold), min_coverage) for key in sample.answers}
    passed = all(model.passed for model in models.values())
    max_error = sample.terms.max_error
    return Gate(passed=passed, threshold=threshold, max_error=max_error, min_coverage=min_coverage, models=models)


def _model(store: Store, run: Run, sample: Sample, key: str, threshold: float) -> ModelReport:
    answers, card, figures = store.answers(run.id), run.models[key], model_figures(sample, key)
    batches = answers.batches(key)
    timed = [batch for batch in batches if batch.cases]
    alone, together = (_uncontended([b for b in timed if b.alone == wanted]) for wanted in (True, False))
    seconds, demos = sum(batch.seconds for batch in together), About.of(run).demos
    return ModelReport(
        **vars(figures),
        **vars(card),
        ms_alone=round(median(batch.seconds * 1000 for batch in alone), 3) if alone else None,
        per_second=round(sum(batch.cases for batch in together) / seconds, 3) if seconds else None,
        contended=any(batch.contended for batch in (*alone, *together)),
        usage=_usage(batches) if card.remote else None,
        first_error=answers.first_error(key) if figures.failed else None,
        agentic_use=agentic_score(sample.items, sample.answers[key], threshold, sample.terms.measure)
        if demos
        else None,
    )


def _uncontended(batches: list[Batch]) -> list[Batch]:
    """Those that had the machine to themselves, if any did."""
    return [batch for batch in batches if not batch.contended] or batches


def _usage(batches: Sequence[Batch]) -> RemoteUsage:
    return RemoteUsage(
        calls=sum(batch.calls for batch in batches),
        input_tokens=sum(batch.tokens for batch in batches),
        output_tokens=sum(batch.output_tokens for batch in batches),
    )


def _notes(about: About) -> list[str]:
    """What became of the file's rows, in sentences."""
    notes, fair = list(about.notes), about.rows - about.left_out
    if about.left_out:
        left_out = f"{about.left_out:,} of {about.rows:,} rows were left out for every model"
        notes.append(f"{left_out}, because one was trained on them.")
    if about.disputed:
        texts = f"{len(about.disputed):,} common texts among them are always deferred"
        notes.append(f"{texts}, because a model's answer differs from a label of theirs.")
    if about.cases < fair:
        notes.append(f"This is a random sample of {about.cases:,} of {fair:,} rows.")
    return notes
