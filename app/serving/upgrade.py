"""Policies of format 1. They were certified under laxer rules, so each is checked again on its run."""

from ..analysis import Answers, Items, Sample, Step, Terms
from ..analysis.search import matches_constant, promise_p_value
from ..errors import NotFound
from ..settings import Settings
from ..store import database_path, open_store
from .policy import FORMAT, Policy

_AGAIN = "Run and deploy it again."


def upgraded(old: Policy, settings: Settings) -> Policy:
    """With the input shape, refusals and protections of its run, or withdrawn if its bound does not hold."""
    policy = old.model_copy(update={"format": FORMAT})
    if not (sample := _sample(old, settings)):
        # One question's bound was sound on plain data. Those of several questions were not.
        if len(old.rules) == 1 and old.rules[0].scope == "question":
            return policy
        why = "Its bound did not cover all its questions together, and its run is gone, so it cannot be checked."
        return policy.model_copy(update={"withdrawn": f"{why} {_AGAIN}"})
    steps = {rule.questions[0].name if rule.scope == "question" else None: rule.steps for rule in old.rules}
    chains = [steps.get(part.question, []) for part in sample.parts]
    if not _holds(sample, chains):
        why = "Its bound does not hold once repeated rows, every question and rare labels are counted."
        return policy.model_copy(update={"withdrawn": f"{why} {_AGAIN}"})
    return Policy.model_validate(policy.model_dump() | sample.certificate(chains).model_dump())


def _holds(sample: Sample, chains: list[list[Step]]) -> bool:
    for part, steps in zip(sample.parts, chains, strict=True):
        risk = sample.risk_per_part / (len(sample.contenders) if len(steps) == 1 else 1)
        if steps and (promise_p_value(sample, part, steps) > risk or matches_constant(sample, part, steps)):
            return False
    return True


def _sample(policy: Policy, settings: Settings) -> Sample | None:
    if not database_path(settings).exists():
        return None
    with open_store(settings) as store:
        try:
            run, items = store.get(policy.run_id), Items.of(list(store.cases(policy.run_id)))
        except NotFound:
            return None
        answers = {key: Answers.unpack(items, store.answers(run.id).packed(key)) for key in run.models}
    return Sample(items, answers, Terms(policy.bound.max_error, policy.bound.level, policy.measure))
