"""The verdict: which model, at what threshold, how often wrong, in plain words. And the gate that holds it in CI."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..decisions import Json, Measure
from ..errors import InputError
from .arrays import Flags, Floats, Ints, number
from .certify import Ranking, Terms, certify_threshold, fewest_answers, p_value
from .items import Answers, Items

_MEASURE_WORDS = {"top_prob": "", "entropy_conf": " (entropy confidence)", "laya_conf": " (Laya's confidence)"}
_WORTHWHILE_COVERAGE = 0.1
_MOST_LABELS = 100  # times as many as there are: past that, more labels are no advice
_SHOWN_PARTS = 3


class Part(NamedTuple):
    """Independent labelled items, on which one promise is made."""

    question: str | None  # None: one answer a case, to the questions that not all cases share
    rows: Ints
    repeats: int


def parts_of(items: Items, terms: Terms) -> list[Part]:
    shared = np.bincount(items.question, minlength=len(items.asked)) == len(items.states)
    groups = [(items.asked[index].name, items.question == index) for index in np.flatnonzero(shared)]
    parts = [_part(items, terms, name, rows) for name, rows in [*groups, (None, ~shared[items.question])]]
    return [part for part in parts if len(part.rows)]


def _part(items: Items, terms: Terms, question: str | None, asked: Flags) -> Part:
    rows = np.flatnonzero(asked & items.labelled)
    _, first = np.unique(items.cluster[rows] * len(items.asked) + items.question[rows], return_index=True)
    shuffled = terms.random().permutation(rows[np.sort(first)])
    chosen = np.sort(shuffled[np.unique(items.cluster[shuffled], return_index=True)[1]])
    return Part(question, chosen, len(np.unique(items.case[rows])) - len(np.unique(items.case[shuffled])))


def percent(share: float) -> str:
    """A measured share, never rounded to all or to nothing."""
    return f"{min(max(share, 0.01), 0.99):.0%}" if 0 < share < 1 else f"{share:.0%}"


def exact_percent(share: float) -> str:
    return f"{share * 100:g}%"


def promise(coverage: float, terms: Terms) -> str:
    bound, level = exact_percent(terms.max_error), exact_percent(terms.level)
    return f"handles {percent(coverage)} on its own and is wrong on at most {bound} of those, with {level} confidence"


def model_at(name: str, threshold: float, terms: Terms) -> str:
    return f"{name} at {np.format_float_positional(threshold, min_digits=2)}{_MEASURE_WORDS[terms.measure]}"


def verdict(
    items: Items, answers: Mapping[str, Answers], terms: Terms, names: Mapping[str, str] | None = None
) -> dict[str, Json]:
    parts = parts_of(items, terms) if answers else []
    judged = [judge(part, answers, terms, names or {}) for part in parts]
    only = judged[0] if len(judged) == 1 else {}
    return {
        "qualifies": any(part["model"] is not None for part in judged),
        "headline": _headline(judged),
        "next_step": _overall_step(judged, terms, len(answers)),
        "caveat": _caveat(parts),
        "repeats": max((part.repeats for part in parts), default=0),
        "scope": "pooled" if any(part.question is None for part in parts) else "question",
        **{field: only.get(field) for field in ("model", "threshold", "coverage")},
        "parts": judged,
    }


def judge(part: Part, answers: Mapping[str, Answers], terms: Terms, names: Mapping[str, str]) -> dict[str, Json]:
    """Each model is certified at its share of the risk, so the promise also survives picking the best of them."""
    risk = (1 - terms.level) / len(answers)
    columns = {key: (a.confidence(terms.measure)[part.rows], a.correct[part.rows]) for key, a in answers.items()}
    models = {key: _at(certify_threshold(*pair, terms.max_error, 1 - risk), *pair) for key, pair in columns.items()}
    key = max(models, key=lambda key: (models[key]["acted"], -models[key]["errors"]))
    best, found = models[key], {"question": part.question, "n": len(part.rows), "models": models}
    outcome = {"model": key, **{field: best[field] for field in ("threshold", "coverage", "error")}}
    if best["threshold"] is None:
        rankings = {names.get(key, key): Ranking(*pair) for key, pair in columns.items()}
        step, more = _next_step(rankings, len(part.rows), terms.max_error, risk)
        return found | dict.fromkeys(outcome) | {"sentence": "None qualifies.", "next_step": step, "more_labels": more}
    sentence = f"Use {model_at(names.get(key, key), best['threshold'], terms)}: it {promise(best['coverage'], terms)}."
    return found | outcome | {"sentence": sentence, "next_step": None, "more_labels": None}


def _at(threshold: float | None, confidence: Floats, correct: Flags) -> dict[str, Json]:
    acting = confidence >= (math.inf if threshold is None else threshold)
    acted, errors = int(acting.sum()), int((acting & ~correct).sum())
    return {
        "threshold": threshold,
        "coverage": number(acted / len(acting)),
        "error": number(errors / acted) if acted else None,
        "acted": acted,
        "errors": errors,
    }


def _next_step(rankings: dict[str, Ranking], n: int, max_error: float, risk: float) -> tuple[str, int | None]:
    usable = {name: ranking for name, ranking in rankings.items() if len(ranking) >= _WORTHWHILE_COVERAGE * n}
    if not usable:
        return "Nearly every answer failed, or was flagged as cut short or untrained. Mend that, and run again.", None
    needed = {name: _labels_needed(ranking, n, max_error, risk) for name, ranking in usable.items()}
    name = min(needed, key=needed.__getitem__)
    if math.isfinite(needed[name]):
        more = _two_figures(needed[name] - n)
        return f"{name} may be good enough: about {more:,} more labelled cases would probably settle it.", more
    if n < (fewest := fewest_answers(max_error, risk)):
        more = _two_figures(fewest - n)
        return f"Even a faultless model needs {fewest} labelled cases to show it: add at least {more:,} more.", more
    errors = {name: _confident_error(ranking, n) for name, ranking in usable.items()}
    name = min(errors, key=errors.__getitem__)
    closest = f"{name} comes closest, and is wrong on {percent(errors[name])} of its most confident answers"
    remedy = "Describe the options better, train a model on these labels, or allow more errors."
    return f"More labels are unlikely to help: {closest}. {remedy}", None


def _cuts(ranking: Ranking, n: int) -> tuple[Ints, Ints]:
    counts = np.linspace(math.ceil(_WORTHWHILE_COVERAGE * n), len(ranking), 10).astype(int)
    return ranking.at(ranking.confidence[counts - 1])


def _labels_needed(ranking: Ranking, n: int, max_error: float, risk: float) -> float:
    """The sample size at which some threshold would pass, if its error stayed as it is. Few answers flatter it."""
    acted, errors = _cuts(ranking, n)
    scales = np.geomspace(1.2, _MOST_LABELS, 100)[:, None]
    expected = scales * acted * (errors + 0.5) / (acted + 1)
    enough = (p_value(expected, scales * acted, max_error) <= risk / 2).any(axis=1)
    return n * float(scales[enough][0, 0]) if enough.any() else math.inf


def _confident_error(ranking: Ranking, n: int) -> float:
    acted, errors = _cuts(ranking, n)
    best = np.argmin((errors + 1) / (acted + 2))
    return float(errors[best] / acted[best])


def _two_figures(count: float) -> int:
    unit: int = 10 ** max(1, int(math.log10(max(count, 1))) - 1)
    return math.ceil(count / unit) * unit


def _headline(parts: list[Json]) -> str:
    if not parts:
        return "There are no labels, so no error can be bounded."
    qualified = [part for part in parts if part["model"] is not None]
    if len(parts) == 1 or not qualified:
        return str(parts[0]["sentence"])
    lines = [f"{_about(part)}: {part['sentence']}" for part in qualified[:_SHOWN_PARTS]]
    return " ".join([f"A model qualifies for {len(qualified)} of {len(parts)} questions.", *lines])


def _about(part: Json) -> str:
    return "The other questions" if part["question"] is None else f"“{part['question']}”"


def _overall_step(parts: list[Json], terms: Terms, models: int) -> str | None:
    if not parts:
        fewest = fewest_answers(terms.max_error, (1 - terms.level) / max(models, 1))
        return f"Label a random sample and run again. It takes at least {fewest} cases, and usually several hundred."
    if not (unsettled := [part for part in parts if part["next_step"]]):
        return None
    nearest = min(unsettled, key=lambda part: part["more_labels"] or math.inf)
    return f"{_about(nearest)}: {nearest['next_step']}" if len(parts) > 1 else str(nearest["next_step"])


def _caveat(parts: list[Part]) -> str:
    sentences = ["This holds for data like the sample."]
    if len(parts) > 1:
        sentences.append("Each question is certified by itself.")
    if any(part.question is None for part in parts):
        sentences.append("Where cases ask different questions, it rests on one answer a case and covers their mix.")
    if repeats := max((part.repeats for part in parts), default=0):
        sentences.append(f"{repeats:,} repeated {'row was' if repeats == 1 else 'rows were'} left out.")
    return " ".join(sentences)


def gate(
    items: Items,
    answers: Answers,
    threshold: float,
    max_error: float = 0.05,
    min_coverage: float = 0.0,
    measure: Measure = "top_prob",
) -> dict[str, Json]:
    """Whether a model still does its job at a frozen threshold. It compares the observed rates with the limits."""
    for what, value in ("threshold", threshold), ("error bound", max_error), ("least coverage", min_coverage):
        if not 0 <= value <= 1:
            raise InputError(f"The {what} must be from 0 to 1, not {value}.")
    if not items.labelled.any():
        raise InputError("The gate needs labels, and there are none.")
    found = _at(threshold, answers.confidence(measure)[items.labelled], answers.correct[items.labelled])
    failed, labelled, acted = int((~answers.answered).sum()), int(items.labelled.sum()), found["acted"]
    reasons = []
    if failed:
        reasons.append(f"It failed to answer {failed:,} of {len(items):,} questions.")
    if acted and found["errors"] / acted > max_error:
        wrong = f"{found['errors']:,} of the {acted:,} answers it acts on ({found['error']:.1%})"
        reasons.append(f"It is wrong on {wrong}; the limit is {exact_percent(max_error)}.")
    if not acted:
        reasons.append("It acts on nothing at this threshold.")
    elif acted / labelled < min_coverage:
        handled = f"{acted:,} of {labelled:,} answers ({found['coverage']:.1%})"
        reasons.append(f"It acts on {handled}; the least allowed is {exact_percent(min_coverage)}.")
    return {"passed": not reasons, "reasons": reasons, **found, "failed": failed}
