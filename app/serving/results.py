"""A policy's answers as its users get them: in their own labels, and with no value where it defers."""

from dataclasses import dataclass
from typing import Literal

from ..decisions import Decision, Json
from ..errors import InputError
from .policy import Policy
from .walking import Outcome, Ruling


@dataclass(frozen=True, slots=True)
class PolicyAnswer:
    value: str | None  # None where it is deferred, so that it cannot be acted on by mistake
    action: Literal["act", "defer"]
    confidence: float | None
    reason: str | None  # why it is deferred
    model: str


@dataclass(frozen=True, slots=True)
class Decided:
    """`decided["team"]` is one answer. For a policy of one question, `decided.value` and the like are enough."""

    id: str  # for audits and feedback
    policy: str
    version: int
    answers: dict[str, PolicyAnswer]

    def __getitem__(self, question: str) -> PolicyAnswer:
        return self.answers[question]

    @property
    def value(self) -> str | None:
        return self._only.value

    @property
    def action(self) -> str:
        return self._only.action

    @property
    def confidence(self) -> float | None:
        return self._only.confidence

    @property
    def reason(self) -> str | None:
        return self._only.reason

    @property
    def _only(self) -> PolicyAnswer:
        first, *others = self.answers
        if others:
            raise InputError(f"{self.policy} answers several questions. Name one, as in decided[{first!r}].value.")
        return self.answers[first]


def decision_of(policy: Policy, state: Json) -> Decision:
    if not policy.questions:
        how = "Send them with the state, to /v1/systemone."
        raise InputError(f"{policy.name} was certified on cases that bring their own questions. {how}")
    return Decision(state, policy.questions)


def decided(policy: Policy, outcome: Outcome) -> Decided:
    answers = {name: policy_answer(policy, outcome.rulings[name]) for name in policy.questions}
    return Decided(outcome.id, policy.name, policy.version, answers)


def policy_answer(policy: Policy, ruling: Ruling) -> PolicyAnswer:
    confidence = ruling.answer[policy.measure]
    if ruling.why_deferred:
        return PolicyAnswer(None, "defer", confidence, ruling.why_deferred, ruling.model)
    return PolicyAnswer(ruling.question.label(ruling.answer["choice"]), "act", confidence, None, ruling.model)
