"""A policy's models for a study, and how a file is read for the policy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...backends.loading.pins import Pin
from ...datasets import Dataset, File, ImportOptions, dataset, read_dataset
from ...decisions import Decision
from ...lab import Lab
from ...serving import Policy
from ...serving.answering import load_models
from ..model_set import ModelSet, open_models


@contextmanager
def open_policy(lab: Lab, policy: Policy, ray: str = "") -> Iterator[ModelSet]:
    """Under the policy's own keys, from its copies and on its engines: in this lab, or on a Ray cluster."""
    if ray:
        pins = {key: policy.copies.get(key, Pin(key, identity)) for key, identity in policy.models.items()}
        keys = {key: key if lab.is_remote(key) else lab.pin(pin) for key, pin in pins.items()}
    else:
        keys = load_models(lab, policy)
    with open_models(lab, list(keys.values()), ray) as found:
        models = {key: replace(found.models[own], key=key) for key, own in keys.items()}
        yield ModelSet(models, lambda key, decisions: found.ask(keys[key], decisions))


def reading_for(policy: Policy, options: ImportOptions) -> ImportOptions:
    """The policy's questions, and states with its fields. A label that it does not know is out of its scope."""
    inputs = policy.inputs
    fixed = inputs and inputs.kinds == ["object"] and all(field.required for field in inputs.fields.values())
    fields = list(inputs.fields) if inputs and fixed else ()
    return replace(options, questions=policy.questions or None, fields=fields, unknown_out_of_scope=True)


def read_for_gate(policy: Policy, file: File, options: ImportOptions) -> Dataset:
    """With each state as the policy would give it to its models."""
    data = read_dataset(file, reading_for(policy, options))
    if not (policy.inputs and policy.inputs.fields):
        return data
    decisions = (Decision(policy.prepare(case.decision.state), case.decision.questions) for case in data.cases)
    cases = [replace(case, decision=decision) for case, decision in zip(data.cases, decisions, strict=True)]
    return dataset(data.name, cases, notes=data.notes, source=data.source)
