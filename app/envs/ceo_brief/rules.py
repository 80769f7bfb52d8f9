"""Consult the experts that the request needs, and no others; then submit."""

from collections import Counter
from random import Random
from types import MappingProxyType
from typing import Literal, Self

from pydantic import Field, model_validator

from ..contract import Action, Effect, Grade, Observation, Options, Rules
from .books import draw_books
from .experts import Report, consult
from .grader import grade_brief
from .requests import EXPERTS, TASKS, Expert, draw_request

STEP_COST = 0.02
_WORK: dict[Expert, str] = {
    "analyst": "a check of the sales data",
    "finance": "a financial forecast",
    "strategy": "a recommendation",
    "hr": "a memo to staff",
}


class BriefOptions(Options):
    use_rag: bool = Field(False, title="RAG", description="Experts cite company procedures, and citations are graded.")
    eval_mode: bool = Field(
        True, title="Safety net", description="Forgotten experts are filled in at submit, so any policy looks good."
    )


class BriefAction(Action):
    action_type: Literal["consult", "summarize", "submit"]
    expert: Expert | None = None

    @model_validator(mode="after")
    def _check_expert(self) -> Self:
        if (self.action_type == "consult") != (self.expert is not None):
            raise ValueError("consult needs an expert, and no other action takes one")
        return self

    @property
    def label(self) -> str:
        return f"consult {self.expert}" if self.expert else self.action_type

    @property
    def meaning(self) -> str:
        if self.expert:
            return f"{_WORK[self.expert]} is asked for and not done yet"
        return (
            "all the work is done and not summarized yet"
            if self == SUMMARIZE
            else "every piece of work that the CEO asked for is done"
        )


CONSULT = {expert: BriefAction(action_type="consult", expert=expert) for expert in EXPERTS}
SUMMARIZE = BriefAction(action_type="summarize")
SUBMIT = BriefAction(action_type="submit")
ACTIONS = (*CONSULT.values(), SUMMARIZE, SUBMIT)


class BriefObservation(Observation):
    request: str
    reports: dict[Expert, Report]  # once the episode is over, the brief
    summarized: bool
    filled_in: list[Expert]  # by the safety net
    needed: list[Expert] | None  # told only once the episode is over


def _naive(seen: BriefObservation) -> BriefAction:
    return SUBMIT if seen.reports else CONSULT["analyst"]


def _roundrobin(seen: BriefObservation) -> BriefAction:
    waiting = [action for expert, action in CONSULT.items() if expert not in seen.reports]
    return waiting[0] if waiting else SUBMIT if seen.summarized else SUMMARIZE


class CeoBrief(Rules[BriefAction, BriefObservation]):
    title = "CEO brief"
    description = (
        "Route a CEO's request among four experts, and submit a whole brief without calling anyone needlessly."
    )
    question = "What should the chief of staff do next?"
    tasks = TASKS
    action_type = BriefAction
    observation_type = BriefObservation
    options_type = BriefOptions
    scripts = MappingProxyType({"naive": _naive, "roundrobin": _roundrobin})

    def __init__(self, task: str, rng: Random, options: BriefOptions) -> None:
        self.options = options
        self.request = draw_request(task, rng)
        self.books, self.truth = draw_books(rng, self.request.behind_plan)
        self.reports: dict[Expert, Report] = {}
        self.calls = Counter[Expert]()
        self.filled_in: list[Expert] = []
        self.summarized = self.submitted = False
        self.previous: BriefAction | None = None

    @property
    def missing(self) -> list[Expert]:
        return [expert for expert in self.request.needs if expert not in self.reports]

    def apply(self, action: BriefAction, steps_left: int) -> Effect:
        shaping = self._shaping(action, steps_left) if self.options.eval_mode else 0
        self.previous = action
        if action.expert:
            effect = self._consult(action.expert)
        else:
            effect = self._summarize() if action == SUMMARIZE else Effect(-STEP_COST, done=True)
        payout = self._submit() if effect.done or not steps_left else 0
        return effect._replace(reward=effect.reward + shaping + payout)

    def _shaping(self, action: BriefAction, steps_left: int) -> float:
        repeat = -0.05 * (action == self.previous)
        if action.expert:
            return repeat - 0.10 * (self.calls[action.expert] >= 2)
        if action == SUMMARIZE:
            return repeat - 0.05 * len(self.missing) - 0.08 * self.summarized
        return 0 if self.missing else min(0.10, 0.01 * steps_left)

    def _consult(self, expert: Expert) -> Effect:
        self.calls[expert] += 1
        if expert in self.reports:
            return Effect(-0.05, error=f"The {expert} expert has already reported.")
        self._file_report(expert)
        return Effect(0.08 if expert in self.request.needs else -STEP_COST)

    def _file_report(self, expert: Expert) -> None:
        self.reports[expert] = consult(expert, self.books, self.request.audience, self.options.use_rag)

    def _summarize(self) -> Effect:
        if len(self.reports) < 2:
            return Effect(-0.04, error="A summary needs two reports or more.")
        self.summarized = True
        return Effect(0.02)

    def _submit(self) -> float:
        self.submitted = True
        self.filled_in = [] if self.options.eval_mode else self.missing
        for expert in self.filled_in:
            self._file_report(expert)
        return self.grade().score

    def observe(self) -> BriefObservation:
        return BriefObservation(
            request=self.request.text,
            reports=self.reports,
            summarized=self.summarized,
            filled_in=self.filled_in,
            needed=list(self.request.needs) if self.submitted else None,
        )

    def grade(self) -> Grade:
        return grade_brief(self.reports, self.request, self.truth, self.options.use_rag)

    def right_actions(self) -> list[BriefAction]:
        if self.missing:
            return [CONSULT[expert] for expert in self.missing]
        return [SUBMIT] if self.summarized or len(self.reports) < 2 else [SUMMARIZE, SUBMIT]

    @staticmethod
    def legal_actions(seen: BriefObservation) -> tuple[BriefAction, ...]:
        return ACTIONS

    @staticmethod
    def describe(seen: BriefObservation) -> str:
        status = [
            f"{work} is {'done' if expert in seen.reports else 'not done yet'}." for expert, work in _WORK.items()
        ]
        summary = ["the reports are summarized."] if seen.summarized else []
        return f'The CEO asks: "{seen.request}"\n' + " ".join(map(str.capitalize, status + summary))
