"""The gate for CI: whether thresholds that were fixed beforehand still do their job. It searches for nothing."""

import math
from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from .arrays import Flags, Ints
from .certificate import Actions, Certificate, Rule, Step
from .certify import fewest_answers
from .error_tests import ErrorTest
from .protections import rows_of
from .sample import Sample
from .verdicts import Cut
from .wording import any_of, exact_percent


class GateResult(Cut):
    passed: bool
    reasons: list[str]
    failed: int  # answers


def at_threshold(sample: Sample, key: str, threshold: float) -> Certificate:
    """One model at one threshold on every question, with the sample's protections. Nothing has certified it."""
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold must be from 0 to 1, not {threshold}.")
    return sample.certificate([[Step(model=key, threshold=threshold)] for _ in sample.parts])


def gate(sample: Sample, certificate: Certificate, min_coverage: float = 0.0) -> GateResult:
    """Compare the observed rates with the certificate's limits."""
    items = sample.items
    if not 0 <= min_coverage <= 1:
        raise InputError(f"The least coverage must be from 0 to 1, not {min_coverage}.")
    if not items.labelled.any():
        raise InputError("The gate needs labels, and there are none.")
    actions = certificate.actions(items, sample.answers)
    steps = [step for rule in certificate.rules for step in rule.steps]
    cut = Cut.of(steps[0], actions.acted[items.labelled], actions.wrong[items.labelled])
    failed = int(np.any([~sample.answers[step.model].answered for step in steps], axis=0).sum())
    reasons = [f"It failed to answer {failed:,} of {len(items):,} questions."] if failed else []
    if not cut.acted:
        reasons.append("It acts on nothing at this threshold.")
    elif cut.acted / (labelled := int(items.labelled.sum())) < min_coverage:
        handled = f"{cut.acted:,} of {labelled:,} answers ({cut.coverage:.1%})"
        reasons.append(f"It acts on {handled}; the least allowed is {exact_percent(min_coverage)}.")
    for rule, rows in certificate.rows_by_rule(items) if cut.acted else ():
        name = f"“{rule.questions[0].name}”" if rule.scope == "question" else "The other questions"
        faults = _faults(sample, certificate, rule, rows[items.labelled[rows]], actions)
        reasons += [f"{name}: {fault}" if len(certificate.rules) > 1 else fault for fault in faults]
    return GateResult(**vars(cut), passed=not reasons, reasons=reasons, failed=failed)


def _faults(sample: Sample, certificate: Certificate, rule: Rule, rows: Ints, actions: Actions) -> Iterator[str]:
    bound, acted = certificate.bound, rows[actions.acted[rows]]
    if excess := _excess(sample, acted, actions.wrong, bound.max_error):
        yield f"It is wrong on {excess} it acts on; the limit is {exact_percent(bound.max_error)}."
    texts = ErrorTest(sample.items, acted).texts
    if texts < (fewest := fewest_answers(bound.max_error, 1 - bound.level)):
        yield f"It acts on {texts:,} distinct labelled cases, too few to show anything: that takes {fewest}."
    for protection in rule.protections:
        among, labels = rows[rows_of(protection, sample.items, rows)], any_of(protection.labels)
        if not len(among):
            yield f"No row is {labels}, so nothing shows that it is still protected."
        elif excess := _excess(sample, among, actions.wrong, protection.max_missed):
            yield f"It misses {excess} that are {labels}; the limit is {exact_percent(protection.max_missed)}."


def _excess(sample: Sample, rows: Ints, wrong: Flags, limit: float) -> str | None:
    """The mistakes among the rows, if they are too many either as traffic or over distinct texts."""
    for what, weight in ("answers", np.ones(len(rows))), ("distinct answers", ErrorTest(sample.items, rows).weight):
        errors, count = round(float(weight[wrong[rows]].sum()), 6), round(weight.sum())
        if count and errors / count > limit:
            return f"{math.ceil(errors):,} of the {count:,} {what} ({errors / count:.1%})"
    return None
