"""What a policy is. Its JSON is a stored format: a change needs a new FORMAT, and a way to read the old ones."""

import json
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AwareDatetime, BaseModel, Field, model_validator

from ..decisions import RUN_LIMITS, Json, Measure, Question, parse_questions

FORMAT = 1
Share = Annotated[float, Field(ge=0, le=1)]


class Bound(BaseModel):
    """With confidence `level`, at most `max_error` of the answers that are acted on are wrong."""

    max_error: Share
    level: Share


class Step(BaseModel):
    model: str
    threshold: Share


class Asked(BaseModel):
    name: str
    question: dict[str, Json]


class Rule(BaseModel):
    """The first step whose model reaches its threshold acts. After the last comes a person."""

    scope: Literal["question", "pooled"]  # pooled: the bound is for the run's mix of these questions, not for each
    questions: list[Asked] = Field(min_length=1)
    steps: list[Step] = Field(min_length=1)
    coverage: Share  # in the run


class Certified(NamedTuple):
    rule: Rule
    question: Question


class Policy(BaseModel):
    format: int = FORMAT
    name: str
    created: AwareDatetime
    run_id: str
    data: str
    bound: Bound
    measure: Measure
    models: dict[str, dict[str, str]]  # by key, the `Facts.identity` that was certified
    rules: list[Rule] = Field(min_length=1)

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if {step.model for rule in self.rules for step in rule.steps} != set(self.models):
            raise ValueError("its steps and its models do not match")
        self._certified  # noqa: B018 (parses the questions now, so that a damaged one is refused at once)
        return self

    @cached_property
    def _certified(self) -> dict[str, dict[str, Certified]]:
        found: dict[str, dict[str, Certified]] = {}
        for rule in self.rules:
            for asked in rule.questions:
                question = parse_questions({asked.name: asked.question}, RUN_LIMITS)[asked.name]
                found.setdefault(_meaning(question), {})[asked.name] = Certified(rule, question)
        return found

    def certified(self, name: str, question: Question) -> Certified | None:
        """The rule for a question, and the question as the run posed it. Its name only settles a tie."""
        namesakes = self._certified.get(_meaning(question), {})
        return namesakes.get(name) or next(iter(namesakes.values()), None)

    @property
    def description(self) -> str:
        models, bound = ", ".join(self.models), self.bound
        promise = f"wrong on at most {bound.max_error * 100:g}% of what it acts on, with {bound.level:.0%} confidence"
        return f"A policy over {models}: {promise}, for its own questions on data like {self.data}."


def _meaning(question: Question) -> str:
    """Equal for questions that differ only in the order of an object's keys, which many languages do not keep."""
    return json.dumps(question.wire(), sort_keys=True)
