"""A stored comparison: its settings, and its answers as the statistics take them."""

from dataclasses import replace

from pydantic import BaseModel

from ...analysis import Answers, Items, Sample, Terms, Verdict, verdict
from ...analysis.sequential import Proof
from ...analysis.wording import exact_percent
from ...decisions import as_text
from ...errors import InputError, unknown
from ...store import Run, Store

COMPARE = "compare"
SHOWN_CHARS = 600


class About(BaseModel):
    """What a comparison was begun with. Its JSON is stored."""

    name: str = ""  # the file's
    hash: str
    terms: Terms
    cases: int
    rows: int
    left_out: int
    notes: list[str]
    demos: bool
    fresh: bool = False
    disputed: list[str] = []  # for `Certificate.disputed_states`
    proof: Proof | None = None  # of the labelling job that it came from

    @classmethod
    def of(cls, run: Run) -> "About":
        return cls.model_validate({"name": run.title} | run.about)


def comparison(store: Store, run_id: str) -> Run:
    run = store.get(run_id)
    if run.kind != COMPARE:
        raise InputError(f"Run {run_id} is a {run.kind}, not a comparison on a file.")
    return run


def finished(store: Store, run_id: str) -> Run:
    run = comparison(store, run_id)
    if run.status != "done":
        raise InputError(f"Run {run_id} has not finished, so it has no verdict. Resume it first.")
    return run


def model_names(run: Run) -> dict[str, str]:
    return {key: model.name for key, model in run.models.items()}


def load_sample(store: Store, run_id: str, max_error: float | None = None) -> Sample:
    """`max_error` replaces the bound that the run began with."""
    run = comparison(store, run_id)
    about = About.of(run)
    terms = about.terms if max_error is None else replace(about.terms, max_error=max_error)
    if about.proof and terms != about.terms:
        fixed = f"This run's bound of {exact_percent(about.terms.max_error)} was fixed before its rows were labelled"
        raise InputError(f"{fixed}. For another, prove again in its labelling job.", ("max_error",))
    items = Items.from_bytes(store.cases(run_id).items(lambda cases: Items.of(cases).to_bytes()))
    answers = {key: Answers.unpack(items, store.answers(run_id).packed(key)) for key in run.models}
    return Sample(items, answers, terms, model_names(run), about.disputed, about.proof)


def require_model(sample: Sample, key: str) -> str:
    if key not in sample.answers:
        raise InputError(unknown("model", key, sample.answers))
    return key


def verdict_of(store: Store, run_id: str, sample: Sample) -> Verdict:
    cases = store.cases(run_id)
    return verdict(sample, lambda number: shortened(as_text(cases.case(number).decision.state)))


def shortened(text: str) -> str:
    return text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}…"
