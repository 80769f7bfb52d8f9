"""What is timed. None of it is in the check that `auto` runs at load."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice

from decisionlab.datasets import EXAMPLE, demo_dataset
from decisionlab.decisions import Decision, Json, Limits, parse_decision

_SHORT = "My order has still not arrived."
_TICKET = (
    "I was charged twice for one order last week and nobody has answered my emails. "
    "Please refund the second payment today."
)
_TEAM = {
    "type": "choice",
    "instructions": "Which team should handle this?",
    "criteria": ["billing", "delivery", "returns"],
}
_URGENCY = {"type": "score", "instructions": "How urgent is it?", "criteria": ["It can wait", "This week", "Today"]}
_TOPICS = (
    "refund payment delay delivery password discount warranty invoice complaint "
    "deadline cancellation subscription lawyer address gift fault receipt manager"
)


@dataclass(frozen=True)
class Workload:
    decisions: list[Decision]
    batched: bool = False  # handed over at once, as a run does; otherwise one request each

    @property
    def long(self) -> bool:
        return len(self.decisions) > 1


def _decision(state: str, *questions: Json) -> Decision:
    return parse_decision(state, {f"q{number}": question for number, question in enumerate(questions)}, Limits())


def _mentions(topic: str) -> Json:
    return {"type": "noul", "instructions": f"The message mentions this: {topic}"}


def _messages(count: int) -> list[str]:
    with EXAMPLE.open(encoding="utf-8", newline="") as file:
        texts = [max(row, key=len) for row in islice(csv.reader(file), 1, None)]
    return list(islice(cycle(texts), count))


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "short": lambda _: Workload([_decision(_SHORT, _mentions("delay"))]),
    "three": lambda _: Workload([_decision(_TICKET, _TEAM, _URGENCY, _mentions("refund"))]),
    "twenty": lambda _: Workload([_decision(_TICKET, _TEAM, _URGENCY, *map(_mentions, _TOPICS.split()))]),
    "window": lambda _: Workload([_decision(" ".join(_messages(60)), _mentions("refund"))]),
    "scoreboard": lambda _: Workload([case.decision for case in demo_dataset().cases]),
    "batch": lambda cases: Workload([_decision(text, _TEAM) for text in _messages(cases)], batched=True),
}
