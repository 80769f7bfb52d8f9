"""From a stored run to a policy: its verdict, or a cascade that beats it. No model is called."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import PurePath

import numpy as np

from ...analysis import search_cascades, verdict
from ...analysis.verdicts import parts_of
from ...backends.loading.discovery import discover
from ...decisions import Json
from ...errors import InputError, LabError
from ...serving import Asked, Bound, Policy, PolicyStore, Rule, Step, policy_name, snippets
from ...settings import Settings, load_settings
from ...store import Store, open_store
from .report import Evidence, load_run

USUAL_URL = "http://localhost:9910"


def cascade(run_id: str, *, max_error: float | None = None, settings: Settings | None = None) -> dict[str, Json]:
    """The chains of a run's models, and whether one beats the best alone: what `decisionlab cascade --json` prints."""
    with open_store(settings or load_settings()) as store:
        return cascades_of(finished_run(store, run_id, max_error))


def deploy(
    run_id: str,
    name: str = "",
    *,
    cascade: bool = False,
    max_error: float | None = None,
    replace: bool = False,
    url: str = USUAL_URL,
    settings: Settings | None = None,
) -> dict[str, Json]:
    """Save a run's verdict, or its recommended cascade, as a policy: what `decisionlab deploy --json` prints."""
    settings = settings or load_settings()
    with open_store(settings) as store:
        evidence = finished_run(store, run_id, max_error)
    return describe(save_policy(settings, evidence, name, cascade, replace), url)


def finished_run(store: Store, run_id: str, max_error: float | None) -> Evidence:
    evidence = load_run(store, run_id, max_error)
    if evidence.run.status != "done":
        raise InputError(f"Run {run_id} has not finished, so it has no verdict. Resume it first.")
    return evidence


def cascades_of(evidence: Evidence) -> dict[str, Json]:
    found = search_cascades(evidence.items, evidence.answers, evidence.terms, evidence.names)
    return {"run_id": evidence.run.id, "suggested_name": _suggested_name(evidence.run.title), **found}


def _suggested_name(title: str) -> str:
    words = re.findall(r"[a-z0-9]+", PurePath(title).stem.lower()[:50])
    return "-".join([*(words or ["my"]), "policy"])


def save_policy(settings: Settings, evidence: Evidence, name: str, chained: bool, replace: bool) -> Policy:
    run, terms = evidence.run, evidence.terms
    name = policy_name(name.strip() or _suggested_name(run.title))
    if name in {source.key for source in discover(settings)}:
        raise InputError(f"{name} is the key of a model. Give the policy another name.", ("name",))
    rules = _rules(evidence, chained)
    policy = Policy(
        name=name,
        created=datetime.now(UTC).replace(microsecond=0),
        run_id=run.id,
        data=run.title,
        bound=Bound(max_error=terms.max_error, level=terms.level),
        measure=terms.measure,
        models={step.model: run.models[step.model]["identity"] for rule in rules for step in rule.steps},
        rules=rules,
    )
    PolicyStore(settings).save(policy, replace)
    return policy


def describe(policy: Policy, url: str) -> dict[str, Json]:
    """The policy, with the code that calls it at a lab's address."""
    code = snippets(policy, url.rstrip("/"))
    return policy.model_dump(mode="json") | {"description": policy.description, "code": code}


def _rules(evidence: Evidence, chained: bool) -> list[Rule]:
    """One for each part of the verdict that qualifies. The other questions have none, and so are deferred."""
    judged = verdict(evidence.items, evidence.answers, evidence.terms, evidence.names)
    chains = [{"steps": [part], "coverage": part["coverage"]} if part["model"] else None for part in judged["parts"]]
    if chained:
        searched = cascades_of(evidence)["parts"]
        if not any(part["recommended"] for part in searched):
            raise LabError("No cascade beats the best single model in this run. Deploy its verdict instead.")
        chains = [part["cascade"] if part["recommended"] else one for part, one in zip(searched, chains, strict=True)]
    if not any(chains):
        raise LabError(f"There is nothing to deploy. {judged['headline']} {judged['next_step']}")
    return [
        Rule(
            scope="pooled" if part["question"] is None else "question",
            questions=questions,
            steps=[Step.model_validate(step) for step in chain["steps"]],
            coverage=chain["coverage"],
        )
        for part, questions, chain in zip(judged["parts"], _questions_by_part(evidence), chains, strict=True)
        if chain
    ]


def _questions_by_part(evidence: Evidence) -> Iterator[list[Asked]]:
    """A pooled part, which comes last, covers every labelled question that has no part of its own."""
    items = evidence.items
    left = np.unique(items.question[items.labelled])
    for part in parts_of(items, evidence.terms):
        indexes = left if part.question is None else items.question[part.rows[:1]]
        left = np.setdiff1d(left, indexes)
        yield [Asked(name=items.asked[at].name, question=json.loads(items.asked[at].wire)) for at in indexes]
