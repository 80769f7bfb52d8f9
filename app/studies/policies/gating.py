"""The gate for a deployed policy: whether it still keeps its promise on a labelled file."""

from ...analysis.gate import gate
from ...decisions.answers import USUAL_THRESHOLD
from ...serving import Policy
from ...serving.walking import changes
from ...store import Store
from ..model_set import ModelSet
from ..runs.report import Gate, GatedReport, comparison_report
from ..runs.stored import load_sample


def gated_report(store: Store, run_id: str, policy: Policy, models: ModelSet, min_coverage: float) -> GatedReport:
    """For a run of the policy's models. A policy that defers everything in use fails, whatever the file shows."""
    result = gate(load_sample(store, run_id), policy, min_coverage)
    changed = changes(policy, {key: model.facts for key, model in models.models.items()})
    stops = [policy.withdrawn, policy.alarm and policy.alarm.reason]
    stops += [f"The {parts} of {key} changed." for key, parts in changed.items()]
    result.reasons += [f"It defers everything. {why}" for why in stops if why]
    result.passed = not result.reasons
    outcome = Gate(
        passed=result.passed,
        threshold=None,
        max_error=policy.bound.max_error,
        min_coverage=min_coverage,
        models={policy.name: result},
    )
    return GatedReport(**vars(comparison_report(store, run_id, None, USUAL_THRESHOLD)), gate=outcome)
