"""What is asked: a state, typed questions about it, and for a case the right answers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from .jsontext import Json, as_text, write_json

QuestionType = Literal["choice", "score", "noul"]


class Option(NamedTuple):
    key: str  # a choice's label, a score's level from "0", or "true" and "false"
    description: Json = None


@dataclass(frozen=True)
class Question:
    type: QuestionType
    instructions: Json
    options: tuple[Option, ...]  # in the asker's order; a noul's are "true", then "false"
    labels: Mapping[str, str] | None = None  # a noul's own words for "true" and "false"

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(option.key for option in self.options)

    def label(self, key: str) -> str:
        """An option in the user's own words: five stars is "5", although its key is "4"."""
        if self.type == "score":
            return as_text(self.options[int(key)].description)
        return (self.labels or {"true": "yes", "false": "no"})[key] if self.type == "noul" else key

    @cached_property
    def written(self) -> str:
        """Its JSON, as a key: equal only for questions that a model is asked in the very same words."""
        return write_json(self.wire())

    @cached_property
    def meaning(self) -> str:
        """Equal for questions that differ only in the order of an object's keys, which many languages do not keep."""
        return json.dumps(self.wire(), sort_keys=True)

    def wire(self) -> dict[str, Json]:
        """The question as JSON, which parses back to an equal question."""
        criteria: Json = dict(self.options)
        if self.type == "score":
            criteria = list(criteria.values())
        elif self.type == "noul":
            criteria = {key: text for key, text in self.options if text is not None}
        fields = {"type": self.type, "instructions": self.instructions, "criteria": criteria, "labels": self.labels}
        return {name: value for name, value in fields.items() if value}


def wire_questions(questions: Mapping[str, Question]) -> dict[str, Json]:
    return {name: question.wire() for name, question in questions.items()}


@dataclass(frozen=True, slots=True)
class Decision:
    state: Json
    questions: Mapping[str, Question]

    def wire(self) -> dict[str, Json]:
        return {"state": self.state, "questions": wire_questions(self.questions)}


@dataclass(frozen=True, slots=True)
class Case:
    """A decision with the right option's key for some, all or none of its questions."""

    id: str
    decision: Decision
    references: Mapping[str, str] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    high_stakes: tuple[str, ...] = ()
    out_of_scope: Mapping[str, str] = field(default_factory=dict)  # by question, a label that no option fits
    time: float | None = None  # from the file's date column, in seconds since 1970

    def label(self, question: str) -> str | None:
        """The right answer in the user's own words, or None if it is not known."""
        if (key := self.references.get(question)) is None:
            return self.out_of_scope.get(question)
        return self.decision.questions[question].label(key)
