"""What a policy is. Its JSON is a stored format: a change needs a new FORMAT, and a way to read the old ones."""

from functools import cached_property
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field, InstanceOf, computed_field, model_validator
from pydantic.json_schema import SkipJsonSchema

from ..analysis.certificate import Certificate, NamedQuestion, Route, Rule
from ..analysis.shift import Mix
from ..analysis.wording import exact_percent, protection_promise
from ..backends.loading.pins import Pin
from ..decisions import Decision, Json, Question

FORMAT = 2
MOST_DAYS = 36_500
DEFERRED_FACTOR = 5  # deferred calls are kept this many times as often as audits are drawn
_ROUTES_REMEMBERED = 8


class Keeping(BaseModel):
    """Which texts of a policy's calls the lab keeps."""

    rate: float = Field(default=0, ge=0, le=1)  # the share of calls that are drawn for audits
    days: float = Field(default=0, ge=0, le=MOST_DAYS)

    @property
    def any(self) -> bool:
        return self.rate > 0 and self.days > 0

    @property
    def deferred_rate(self) -> float:
        return min(1, DEFERRED_FACTOR * self.rate)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sentence(self) -> str:
        if not self.any:
            return "The lab counts its answers and keeps no text, so it has no audits and no alarm."
        drawn, deferred = exact_percent(self.rate), exact_percent(self.deferred_rate)
        kept = f"a random {drawn} of its calls, for audits, and of {deferred} of those that it defers"
        return f"The lab counts its answers, and for {self.days:g} days keeps the text of {kept}."


class Alarm(BaseModel):
    """Audits have shown that a promise is broken."""

    raised: AwareDatetime
    since: AwareDatetime  # of the last audited call from before the change
    version: int  # whose audits showed it
    reason: str
    audits: int  # answers, since the change that the test points to
    wrong: int
    limit: float
    told: bool = False  # whether the webhook has taken it


class Policy(Certificate):
    """One version of a named certificate, with the models that it was made for."""

    format: int = FORMAT
    name: str
    version: int = 1
    created: AwareDatetime
    run_id: str
    data: str
    models: dict[str, dict[str, str]]  # by key, the `Facts.identity` that was certified
    rules: list[Rule] = Field(min_length=1)
    withdrawn: str | None = None  # why its bound does not hold, in which case it defers everything
    usual: dict[str, Mix] = Field({})  # what it did with its sample, by question

    # The store fills these in. They are no part of a version's file.
    keeping: Keeping = Keeping()
    alarm: Alarm | None = None  # under which it defers everything
    copies: SkipJsonSchema[dict[str, InstanceOf[Pin]]] = Field({}, exclude=True)  # of the models that the lab trained
    other_questions: SkipJsonSchema[list[NamedQuestion]] = Field([], exclude=True)  # of its other versions

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if {step.model for rule in self.rules for step in rule.steps} != set(self.models):
            raise ValueError("its steps and its models do not match")
        self._entries  # noqa: B018 (parses the questions now, so that a damaged one is refused at once)
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def description(self) -> str:
        about = f"A policy over {', '.join(self.models)}"
        if why := self.withdrawn or (self.alarm and self.alarm.reason):
            return f"{about}, which defers everything. {why}"
        bound, level = exact_percent(self.bound.max_error), exact_percent(self.bound.level)
        errs = f"at odds with {self.labeller}" if self.labeller else "wrong"
        promise = f"{errs} on at most {bound} of what it acts on, with {level} confidence"
        protections = dict.fromkeys(protection_promise(each) for rule in self.rules for each in rule.protections)
        return " ".join([f"{about}: {promise}, for its own questions on data like {self.data}.", *protections])

    @cached_property
    def questions(self) -> dict[str, Question]:
        """What a state alone is asked: the certified questions that every case of the sample had."""
        return {rule.questions[0].name: rule.questions[0].parsed for rule in self.rules if rule.scope == "question"}

    @cached_property
    def promised(self) -> dict[str, Json]:
        """The bound, and the model that it is against where one gave the labels."""
        return vars(self.bound) | ({"labeller": self.labeller} if self.labeller else {})

    def route(self, decision: Decision) -> dict[str, Route]:
        """Most calls are a text and the very questions of an earlier call, and all those go the same way."""
        state, questions = decision.state, decision.questions
        if not isinstance(state, str) or self._disputed(state):
            return super().route(decision)
        if not (known := self._text_routes.get(id(questions))):
            if len(self._text_routes) >= _ROUTES_REMEMBERED:
                self._text_routes.clear()
            known = self._text_routes[id(questions)] = questions, super().route(decision)
        return known[1]

    @cached_property
    def _text_routes(self) -> dict[int, tuple[object, dict[str, Route]]]:
        """By the id of the questions, which are held so that no other object gets that id."""
        return {}

    def successor(self, question: Question) -> Question | None:
        """For a question of another version that this one lacks, the one that has taken its place."""
        if question.meaning in self._entries:
            return None
        names = {other.name for other in self.other_questions if other.parsed.meaning == question.meaning}
        alike = {name: own for name, own in self.questions.items() if names and _same_labels(question, own)}
        named = [own for name, own in alike.items() if name in names or len(self.questions) == 1]
        return named[0] if len(named) == 1 else None

    def file(self) -> bytes:
        unstored = {"description": True, "keeping": True, "alarm": True}
        return self.model_dump_json(indent=2, exclude=unstored).encode()


def _same_labels(old: Question, new: Question) -> bool:
    """Whether a key means the same in both. A choice's keys are words, but yes and a level depend on the wording."""
    if old.type == new.type == "choice":
        return 2 * len(set(old.keys) & set(new.keys)) > min(len(old.keys), len(new.keys))
    words = [(one.type, one.instructions, list(map(one.label, one.keys))) for one in (old, new)]
    return words[0] == words[1]
