"""From a stored run to a policy: its verdict, or a cascade that beats it. No model is called."""

import re
from datetime import UTC, datetime
from pathlib import PurePath

from pydantic import BaseModel

from ...analysis import Certificate, Sample, search_cascades
from ...analysis.cascade import CascadePart
from ...analysis.shift import sample_mixes
from ...decisions import Json
from ...errors import LabError
from ...serving import Policy, PolicyStore, policy_name, snippets
from ...serving.copies import trained_folders
from ...serving.store import check_name
from ...settings import Settings, load_settings
from ...store import Run, Store, open_store
from .stored import About, finished, load_sample, verdict_of

USUAL_URL = "http://localhost:9910"


class Cascades(BaseModel):
    run_id: str
    suggested_name: str
    parts: list[CascadePart]


class DescribedPolicy(Policy):
    code: dict[str, str]  # that calls it: "python", "curl", and "http" where the first is in process


def cascade(run_id: str, *, max_error: float | None = None, settings: Settings | None = None) -> dict[str, Json]:
    """The chains of a run's models, and whether one beats the best alone: what `decisionlab cascade --json` prints."""
    with open_store(settings or load_settings()) as store:
        return cascades_of(store, run_id, max_error).model_dump(mode="json")


def deploy(
    run_id: str,
    name: str = "",
    *,
    cascade: bool = False,
    max_error: float | None = None,
    replace: bool = False,
    audit_rate: float | None = None,
    audit_days: float | None = None,
    url: str = USUAL_URL,
    settings: Settings | None = None,
) -> dict[str, Json]:
    """Save a run's verdict, or its recommended cascade, as a policy: what `decisionlab deploy --json` prints."""
    settings = settings or load_settings()
    with open_store(settings) as store:
        policy = policy_of(store, run_id, name, cascade, max_error)
    saved = save_policy(settings, policy, replace, audit_rate, audit_days)
    return describe(saved, url, settings).model_dump(mode="json")


def cascades_of(store: Store, run_id: str, max_error: float | None) -> Cascades:
    run, parts = finished(store, run_id), search_cascades(load_sample(store, run_id, max_error))
    return Cascades(run_id=run.id, suggested_name=_suggested_name(run), parts=parts)


def _suggested_name(run: Run) -> str:
    words = re.findall(r"[a-z0-9]+", PurePath(run.title).stem.lower()[:50])
    return "-".join([*(words or ["my"]), "policy"])


def policy_of(store: Store, run_id: str, name: str, chained: bool, max_error: float | None) -> Policy:
    run = finished(store, run_id)
    name = policy_name(name.strip() or _suggested_name(run))
    sample = load_sample(store, run_id, max_error)
    certificate = _certificate(store, run_id, sample, chained)
    return Policy(
        **{field: getattr(certificate, field) for field in Certificate.model_fields},
        name=name,
        created=datetime.now(UTC).replace(microsecond=0),
        run_id=run.id,
        usual=sample_mixes(sample, certificate),
        data=About.of(run).name,
        models={step.model: run.models[step.model].identity for rule in certificate.rules for step in rule.steps},
    )


def save_policy(
    settings: Settings, policy: Policy, replace: bool, audit_rate: float | None = None, audit_days: float | None = None
) -> Policy:
    """With its own copy of each model that the lab trained."""
    check_name(settings, policy.name)
    policies = PolicyStore(settings)
    keeping = policies.keeping_for(policy.name, audit_rate, audit_days)
    return policies.save(policy, replace, keeping, trained_folders(settings, policy.models))


def describe(policy: Policy, url: str, settings: Settings) -> DescribedPolicy:
    """The policy, with the code that calls it at a lab's address."""
    fields = {field: getattr(policy, field) for field in Policy.model_fields}
    return DescribedPolicy(**fields, code=snippets(policy, url.rstrip("/"), settings))


def _certificate(store: Store, run_id: str, sample: Sample, chained: bool) -> Certificate:
    verdict = verdict_of(store, run_id, sample)
    chains = [part.steps() for part in verdict.parts]
    if chained:
        better = [part.cascade if part.recommended else None for part in search_cascades(sample)]
        if not any(better):
            raise LabError("No cascade beats the best single model in this run. Deploy its verdict instead.")
        chains = [chain.plain_steps() if chain else alone for chain, alone in zip(better, chains, strict=True)]
    if not any(chains):
        raise LabError(f"There is nothing to deploy. {verdict.headline} {verdict.next_step}")
    return sample.certificate(chains)
