"""Two runs side by side, on the rows that they have in common."""

import numpy as np
from pydantic import BaseModel

from ...analysis import Sample
from ...analysis.arrays import Flags, mean
from ...analysis.differences import match_answers
from ...analysis.intervals import clustered_difference, excludes_zero
from ...decisions import Json, as_text
from ...decisions.formatting import number
from ...errors import InputError
from ...settings import Settings, load_settings
from ...store import Store, open_store
from .stored import comparison, load_sample, require_model, shortened, verdict_of

MOST_SHOWN = 50


class ComparedRun(BaseModel):
    run_id: str
    title: str
    model: str
    names: dict[str, str]  # of all its models, by key
    accuracy: float | None  # on the common answers


class ChangedAnswer(BaseModel):
    case: int  # in the second run
    id: str
    text: str
    question: str
    reference: str | None
    before: str
    after: str


class RunDifference(BaseModel):
    """Run b against run a. Both are judged by b's labels."""

    a: ComparedRun
    b: ComparedRun
    common: int
    relabelled: int
    difference: float | None  # b's accuracy less a's
    interval: list[float]
    clear: bool
    sentence: str
    fixed: int
    broken: int
    fixed_answers: list[ChangedAnswer]
    broken_answers: list[ChangedAnswer]  # b's most confident first


def compare_runs(
    a: str, b: str, *, model_a: str = "", model_b: str = "", settings: Settings | None = None
) -> dict[str, Json]:
    """What `decisionlab runs compare --json` prints."""
    with open_store(settings or load_settings()) as store:
        return difference(store, a, b, model_a, model_b).model_dump(mode="json")


def difference(store: Store, a: str, b: str, model_a: str = "", model_b: str = "") -> RunDifference:
    """Each run is represented by the model that is named, or else by its best."""
    first, second = load_sample(store, a), load_sample(store, b)
    key_a, key_b = _model(store, a, first, model_a), _model(store, b, second, model_b)
    before, after = first.answers[key_a], second.answers[key_b]
    matched = match_answers(first.items, before, second.items, after)
    if not len(matched.b):
        raise InputError(f"Runs {a} and {b} have no labelled answer in common.")
    fixed, broken = matched.right_b & ~matched.right_a, matched.right_a & ~matched.right_b
    interval = clustered_difference(
        matched.right_b, matched.right_a, second.items.cluster[matched.b], second.terms.level
    )
    gap = mean(matched.right_b.astype(float) - matched.right_a)

    def side(run_id: str, sample: Sample, key: str, right: Flags) -> ComparedRun:
        title = comparison(store, run_id).title
        return ComparedRun(run_id=run_id, title=title, model=key, names=dict(sample.names), accuracy=mean(right))

    def changed(row: int) -> ChangedAnswer:
        item_a, item_b = matched.a[row], matched.b[row]
        asked_a, asked_b = (
            first.items.asked[first.items.question[item_a]],
            second.items.asked[second.items.question[item_b]],
        )
        case = store.cases(b).case(place := int(second.items.case[item_b]))
        return ChangedAnswer(
            case=place,
            id=case.id,
            text=shortened(as_text(case.decision.state)),
            question=asked_b.name,
            reference=case.label(asked_b.name),
            before=asked_a.labels[before.choice[item_a]],
            after=asked_b.labels[after.choice[item_b]],
        )

    def shown(chosen: Flags) -> list[ChangedAnswer]:
        rows = np.flatnonzero(chosen)
        return list(map(changed, rows[np.argsort(-after.top_prob[matched.b[rows]], kind="stable")][:MOST_SHOWN]))

    return RunDifference(
        a=side(a, first, key_a, matched.right_a),
        b=side(b, second, key_b, matched.right_b),
        common=len(matched.b),
        relabelled=int(matched.relabelled.sum()),
        difference=gap,
        interval=interval,
        clear=excludes_zero(interval),
        sentence=_sentence(len(matched.b), gap or 0, interval),
        fixed=int(fixed.sum()),
        broken=int(broken.sum()),
        fixed_answers=shown(fixed),
        broken_answers=shown(broken),
    )


def _model(store: Store, run_id: str, sample: Sample, named: str) -> str:
    if named:
        return require_model(sample, named)
    chosen = verdict_of(store, run_id, sample).model
    return chosen or max(sample.answers, key=lambda key: sample.answers[key].correct.sum())


def _sentence(common: int, gap: float, interval: list[float]) -> str:
    low, high = (number(100 * end, 1) for end in interval)
    if not excludes_zero(interval):
        return f"On {common:,} common answers, the runs are too close to call ({low} to {high} points)."
    points = f"{number(100 * abs(gap), 1)} points {'more' if gap > 0 else 'less'} accurate"
    return f"On {common:,} common answers, the second run is {points} (a change of {low} to {high})."
