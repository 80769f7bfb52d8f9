"""The verdict: which model, at what threshold, and how often wrong, as figures and in plain words."""

import math

import numpy as np
from pydantic import BaseModel

from ..decisions.formatting import percent
from . import findings
from .advice import Advice, advise, too_few_protected
from .arrays import Flags
from .certificate import Actions, Certificate, Protection, Step
from .certify import fewest_answers
from .findings import RepeatedText, TextOf
from .protections import commonest_label
from .sample import Part, Sample
from .search import certify_model, matches_constant
from .wording import any_of, model_at, promise, protection_promise

_SHOWN_PARTS = 3


class Cut(BaseModel):
    """What one model does on a part, at its certified thresholds if it has any."""

    threshold: float | None
    by_label: dict[str, float | None]
    coverage: float
    error: float | None
    acted: int
    errors: int

    @classmethod
    def of(cls, step: Step | None, acted: Flags, wrong: Flags) -> "Cut":
        count, errors = int(acted.sum()), int(wrong.sum())
        return cls(
            threshold=step.threshold if step else None,
            by_label=step.by_label if step else {},
            coverage=round(count / max(len(acted), 1), 6),
            error=round(errors / count, 6) if count else None,
            acted=count,
            errors=errors,
        )

    def steps(self, key: str) -> list[Step]:
        return [] if self.threshold is None else [Step(model=key, threshold=self.threshold, by_label=self.by_label)]


class ProtectedLabels(Protection):
    rows: int
    missed: int | None  # by the verdict's model
    sentence: str


class PartVerdict(BaseModel):
    """The verdict on one question, or on the pooled ones."""

    question: str | None
    n: int  # distinct labelled answers
    rows: int  # labelled answers
    models: dict[str, Cut]
    model: str | None
    threshold: float | None
    by_label: dict[str, float | None]
    coverage: float | None
    error: float | None
    sentence: str
    protections: list[ProtectedLabels]
    next_step: str | None
    more_labels: int | None
    more_of: list[str]  # the labels that those rows must have; empty for any
    deciding_texts: list[RepeatedText]  # repeated mistakes that cost a threshold, or the verdict
    conflicts: int  # texts whose rows have different labels
    conflicting_texts: list[RepeatedText]
    newest_worse: str | None

    def steps(self, model: str | None = None) -> list[Step]:
        """The verdict's model, or else the one that is named."""
        key = model or self.model
        return self.models[key].steps(key) if key else []


class Verdict(BaseModel):
    qualifies: bool
    headline: str
    summary: str  # the headline without each question's sentence
    incomplete: str | None  # set when answers failed
    next_step: str | None
    warnings: list[str]
    caveat: str
    repeats: int
    scope: str
    model: str | None  # these three where there is one part
    threshold: float | None
    coverage: float | None
    cases_handled: float  # the share of cases that need no person at all
    parts: list[PartVerdict]

    def certificate(self, sample: Sample, model: str | None = None) -> Certificate:
        """For the best model of each part, or for the one that is named."""
        return sample.certificate([part.steps(model) for part in self.parts])


def model_actions(sample: Sample, parts: list[PartVerdict], model: str | None = None) -> Actions:
    """What the verdict's certificate does with every item, without parsing its questions."""
    acted, wrong = np.zeros((2, len(sample.items)), bool)
    for part, judged in zip(sample.parts, parts, strict=False):
        rows = sample.asking(part)
        acted[rows], wrong[rows] = sample.follow(judged.steps(model), rows)
    return Actions(acted, wrong)


def verdict(sample: Sample, text_of: TextOf = str) -> Verdict:
    parts = [judge(sample, part, text_of) for part in sample.parts] if sample.answers else []
    only = parts[0] if len(parts) == 1 else None
    incomplete, handled = _incomplete(sample), _cases_handled(sample, parts)
    summary, details = _headline(parts, handled)
    return Verdict(
        qualifies=any(part.model for part in parts),
        headline=" ".join(filter(None, [incomplete, summary, *details])),
        summary=summary,
        incomplete=incomplete,
        next_step=_overall_step(sample, parts),
        warnings=[_about(part, parts) + warning for part in parts for warning in _warnings(part)],
        caveat=_caveat(sample),
        repeats=_repeats(sample),
        scope="pooled" if any(part.question is None for part in parts) else "question",
        model=only.model if only else None,
        threshold=only.threshold if only else None,
        coverage=only.coverage if only else None,
        cases_handled=handled,
        parts=parts,
    )


def judge(sample: Sample, part: Part, text_of: TextOf = str) -> PartVerdict:
    found = {key: step for key in sample.contenders if (step := certify_model(sample, part, key))}
    steps = {key: step for key, step in found.items() if not matches_constant(sample, part, [step])}
    actions = {key: sample.follow([steps[key]] if key in steps else [], part.rows) for key in sample.answers}
    cuts = {key: Cut.of(steps.get(key), *actions[key]) for key in sample.answers}
    for key, step in steps.items():
        cuts[key].coverage = sample.coverage([step], part)
    best = max(steps, key=lambda key: (cuts[key].coverage, cuts[key].acted, -cuts[key].errors), default=None)
    closest = best or max(sample.answers, key=lambda key: sample.answers[key].correct[part.rows].sum())
    cut, (acted, wrong) = cuts[closest], actions[closest]
    deciding, conflicts = findings.deciding(sample, part, cut.coverage), findings.conflicts(sample, part)
    if sample.proof and (best or not found):
        advice = Advice(said) if (said := sample.proof.questions[part.question or ""].next_step) else None
    elif best:
        advice = too_few_protected(sample, part)
    else:
        advice = _constant_advice(sample, part) if found else _repeats_advice(deciding) or advise(sample, part)
    return PartVerdict(
        question=part.question,
        n=len(part.test.copies),
        rows=len(part.rows),
        models=cuts,
        model=best,
        threshold=cut.threshold,
        by_label=cut.by_label,
        coverage=cut.coverage if best else None,
        error=cut.error,
        sentence=_sentence(sample, part, steps[best], cut) if best else "None qualifies.",
        protections=[
            ProtectedLabels(
                **vars(each.protection),
                rows=int(each.among.sum()),
                missed=int(wrong[each.among].sum()) if best else None,
                sentence=protection_promise(each.protection),
            )
            for each in part.protected
        ],
        next_step=advice.sentence if advice else None,
        more_labels=advice.more_labels if advice else None,
        more_of=list(advice.of_labels) if advice else [],
        deciding_texts=findings.named_texts(sample, part, deciding, text_of),
        conflicts=int(conflicts.sum()),
        conflicting_texts=findings.named_texts(sample, part, conflicts, text_of),
        newest_worse=findings.newest_are_worse(sample, part, closest, acted),
    )


def _sentence(sample: Sample, part: Part, step: Step, cut: Cut) -> str:
    use = model_at(sample.name(step.model), step, sample.items.words(part.rows), sample.terms)
    protections = (protection_promise(each.protection) for each in part.protected)
    return " ".join([f"Use {use}: it {promise(cut.coverage, sample.terms)}.", *protections])


def _constant_advice(sample: Sample, part: Part) -> Advice:
    key, share = commonest_label(sample.items, part.rows)
    always = f"Always answering {any_of([sample.items.words(part.rows)[key]])} is right on {percent(share)} of the rows"
    return Advice(f"{always}, and no model does clearly better. Protect the labels that matter, and add rows of them.")


def _repeats_advice(deciding: Flags) -> Advice | None:
    if not (count := int(deciding.sum())):
        return None
    texts = "One repeated text decides" if count == 1 else f"{count:,} repeated texts decide"
    return Advice(f"{texts} this. Correct a label that is wrong; if it is right, train on it or handle it by rule.")


def _incomplete(sample: Sample) -> str | None:
    total = len(sample.items)
    failures = [(sample.name(key), int(answers.failed.sum())) for key, answers in sample.answers.items()]
    if not (failed := [f"{name} failed on {count:,} of {total:,} answers" for name, count in failures if count]):
        return None
    if sample.proof:
        return f"{', and '.join(failed)}, which count as deferred."
    return f"This run is incomplete: {', and '.join(failed)}. Resume the run to ask those again."


def _cases_handled(sample: Sample, parts: list[PartVerdict]) -> float:
    left = np.bincount(sample.items.case, ~model_actions(sample, parts).acted)
    return round(float(np.mean(left == 0)), 6)


def _headline(parts: list[PartVerdict], handled: float) -> tuple[str, list[str]]:
    if not parts:
        return "There are no labels, so no error can be bounded.", []
    qualified = [part for part in parts if part.model]
    if len(parts) == 1 or not qualified:
        return parts[0].sentence, []
    summary = f"A model qualifies for {len(qualified)} of {len(parts)} questions."
    lines = [_about(part, parts) + part.sentence for part in qualified[:_SHOWN_PARTS]]
    return f"{summary} {percent(handled)} of the cases need no person at all.", lines


def _about(part: PartVerdict, parts: list[PartVerdict]) -> str:
    return "" if len(parts) == 1 else "The other questions: " if part.question is None else f"“{part.question}”: "


def _overall_step(sample: Sample, parts: list[PartVerdict]) -> str | None:
    if not parts:
        fewest = fewest_answers(sample.terms.max_error, (1 - sample.terms.level) / max(len(sample.answers), 1))
        return f"Label a random sample and run again. It takes at least {fewest} cases, and usually several hundred."
    if not (unsettled := [part for part in parts if part.next_step]):
        return None
    nearest = min(unsettled, key=lambda part: part.more_labels or math.inf)
    return f"{_about(nearest, parts)}{nearest.next_step}"


def _warnings(part: PartVerdict) -> list[str]:
    warnings = [part.newest_worse] if part.newest_worse else []
    if part.model and part.deciding_texts:
        warnings.append("It would handle more without its mistakes on some repeated texts.")
    if part.conflicts:
        warnings.append(f"{part.conflicts:,} {'text has' if part.conflicts == 1 else 'texts have'} conflicting labels.")
    return warnings


def _repeats(sample: Sample) -> int:
    return max((part.test.cases - part.test.texts for part in sample.parts), default=0)


def _caveat(sample: Sample) -> str:
    sentences = ["This holds for data like the sample."]
    if labeller := sample.terms.labeller:
        sentences.append(f"The labels are {labeller}'s, so this bounds disagreement with that model, not error.")
    if sample.proof:
        sentences.append("The rows were drawn at random, and the bound holds wherever the labelling stopped.")
    if len(sample.parts) > 1:
        sentences.append("Each question has its own bound, and the confidence covers them all together.")
    if any(part.question is None for part in sample.parts):
        sentences.append("Where cases ask different questions, the bound is for their mix.")
    if repeats := _repeats(sample):
        rows = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
        sentences.append(f"{rows} a text: the bound holds both with the copies and without them.")
    if odd := len(np.unique(sample.items.case[~sample.fits])):
        sentences.append(f"{odd:,} of the states differ in shape from the rest, and are deferred.")
    return " ".join(sentences)
