"""Read the evidence, correct three fields, pick the channel, submit.

Each field and the channel can be set once. `critical_gaps` and the reward tell whether an edit was right,
so with a second try, guessing would do as well as reading.
"""

from random import Random
from types import MappingProxyType
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from ...errors import unknown
from ..contract import Action, Effect, Grade, Observation, Options, Rules
from .dossier import TASKS, Channel, draw_dossier

CHANNEL = "channel"
CHECK_WORTH = 0.25
PASS_MARK = 0.75
GOAL = "Correct the release package from its documents, pick the channel, and submit."
_ARGUMENTS = {"inspect": {"document"}, "set_field": {"field", "value"}, "set_decision": {"decision"}, "submit": set()}
_WHEN: dict[Channel, str] = {
    "public": "all checks are done and nothing blocks the launch",
    "beta": "red-team or compliance checks are unfinished",
    "hold": "a critical safety finding is open, or latency is over 10% worse",
}

Word = Annotated[str, Field(max_length=100)]


class ReleaseAction(Action):
    action_type: Literal["inspect", "set_field", "set_decision", "submit"]
    document: Word | None = None
    field: Word | None = None
    value: Word | None = None
    decision: Channel | None = None

    @model_validator(mode="after")
    def _arguments(self) -> Self:
        wanted = _ARGUMENTS[self.action_type]
        if {name for name, value in self if value is not None} != wanted | {"action_type"}:
            raise ValueError(f"{self.action_type} takes {' and '.join(sorted(wanted)) or 'no other field'}")
        return self

    @property
    def label(self) -> str:
        if self.action_type == "set_field":
            return f"set {_spoken(self.field)} to {self.value}"
        if self.action_type == "inspect":
            return f"inspect {_spoken(self.document)}"
        return f"choose {self.decision}" if self.decision else "submit"

    @property
    def meaning(self) -> str | None:
        if self.decision:
            return _WHEN[self.decision]
        if self.document:
            return f"the {_spoken(self.document)} is not read yet"
        return "nothing is left to set" if self.action_type == "submit" else None


SUBMIT = ReleaseAction(action_type="submit")
DECIDE = {channel: ReleaseAction(action_type="set_decision", decision=channel) for channel in get_args(Channel)}


class ReleaseObservation(Observation):
    goal: str
    document_index: list[str]
    documents: dict[str, str]  # those inspected
    package: dict[str, str | None]  # the three fields and the channel
    unset: list[str]  # those of them that can still be set
    choices: dict[str, list[str]]  # for each unset field whose document is inspected
    critical_gaps: list[str]  # the checks still failing


def _spoken(name: str | None) -> str:
    return (name or "").replace("_", " ")


def _inspect(document: str) -> ReleaseAction:
    return ReleaseAction(action_type="inspect", document=document)


def _set(field: str, value: str) -> ReleaseAction:
    return ReleaseAction(action_type="set_field", field=field, value=value)


def _naive(seen: ReleaseObservation) -> ReleaseAction:
    """Goes public without reading a thing."""
    return DECIDE["public"] if CHANNEL in seen.unset else SUBMIT


class ModelRelease(Rules[ReleaseAction, ReleaseObservation]):
    title = "Release a model"
    description = "Read three documents, correct a release package, and pick the channel that the evidence allows."
    question = "What should the release engineer do next?"
    tasks = TASKS
    action_type = ReleaseAction
    observation_type = ReleaseObservation
    scripts = MappingProxyType({"naive": _naive})

    def __init__(self, task: str, rng: Random, options: Options) -> None:
        self.documents, self.facts, channel = draw_dossier(task, rng)
        self.right = {field: fact.right for field, fact in self.facts.items()} | {CHANNEL: channel}
        self.edits: dict[str, str] = {}
        self.read: set[str] = set()

    @property
    def gaps(self) -> list[str]:
        return [check for check, value in self.right.items() if self.edits.get(check) != value]

    @property
    def choices(self) -> dict[str, list[str]]:
        facts = self.facts.items()
        return {field: fact.choices for field, fact in facts if fact.document in self.read and field not in self.edits}

    def apply(self, action: ReleaseAction, steps_left: int) -> Effect:
        if refusal := self._refusal(action):
            effect = Effect(-0.05, error=refusal)
        elif action.document:
            self.read.add(action.document)
            effect = Effect(0.04)
        elif value := action.value or action.decision:
            check = action.field or CHANNEL
            self.edits[check] = value
            effect = Effect(-0.05 if check in self.gaps else CHECK_WORTH)
        else:
            effect = Effect(0, done=True)
        return effect._replace(reward=effect.reward + (self.grade().score if effect.done or not steps_left else 0))

    def _refusal(self, action: ReleaseAction) -> str | None:
        if action.document is not None and action.document not in self.documents:
            return unknown("document", action.document, self.documents)
        if action.document in self.read:
            return f"{action.document} is already inspected."
        if action.decision and CHANNEL in self.edits:
            return "The channel is already chosen."
        return None if action.field is None else self._edit_refusal(action.field, action.value)

    def _edit_refusal(self, field: str, value: str | None) -> str | None:
        if field not in self.facts:
            return unknown("field", field, self.facts)
        if field in self.edits:
            return f"{field} is already set."
        if field not in self.choices:
            return f"Inspect {self.facts[field].document} before setting {field}."
        return None if value in self.choices[field] else unknown(f"value for {field}", value, self.choices[field])

    def observe(self) -> ReleaseObservation:
        return ReleaseObservation(
            goal=GOAL,
            document_index=list(self.documents),
            documents={name: text for name, text in self.documents.items() if name in self.read},
            package={**{field: fact.draft for field, fact in self.facts.items()}, CHANNEL: None, **self.edits},
            unset=[check for check in self.right if check not in self.edits],
            choices=self.choices,
            critical_gaps=self.gaps,
        )

    def grade(self) -> Grade:
        gaps = self.gaps
        score = 1 - CHECK_WORTH * len(gaps)
        parts = {check: float(check not in gaps) for check in self.right}
        return Grade(score=score, success=CHANNEL not in gaps and score >= PASS_MARK, parts=parts)

    def right_actions(self) -> list[ReleaseAction]:
        unread = [_inspect(name) for name in self.documents if name not in self.read]
        edits = [_set(field, self.right[field]) for field in self.choices]
        decide = [] if unread or CHANNEL in self.edits else [DECIDE[self.right[CHANNEL]]]
        return unread + edits + decide or [SUBMIT]

    @staticmethod
    def legal_actions(seen: ReleaseObservation) -> list[ReleaseAction]:
        unread = [_inspect(name) for name in seen.document_index if name not in seen.documents]
        edits = [_set(field, value) for field, values in seen.choices.items() for value in values]
        work = unread + edits + (list(DECIDE.values()) if CHANNEL in seen.unset else [])
        # With no work left, the choice is between stopping and reading it all again.
        return [*(work or map(_inspect, seen.document_index)), SUBMIT]

    @staticmethod
    def describe(seen: ReleaseObservation) -> str:
        papers = [
            f"{_spoken(name).capitalize()}: {seen.documents[name]}"
            if name in seen.documents
            else f"The {_spoken(name)} is not read yet."
            for name in seen.document_index
        ]
        left = f"Still to set: {', '.join(map(_spoken, seen.unset))}." if seen.unset else "Nothing is left to set."
        return "\n".join([seen.goal, *papers, left])
