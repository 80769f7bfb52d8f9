"""What the CEO asks for, and which experts that takes."""

from random import Random
from typing import Literal, NamedTuple, get_args

from ..contract import Task

Expert = Literal["analyst", "finance", "strategy", "hr"]
EXPERTS: tuple[Expert, ...] = get_args(Expert)


class Request(NamedTuple):
    text: str
    needs: tuple[Expert, ...]
    audience: str
    behind_plan: bool | None = None  # None: as the seed has it


MIXED = "mixed_brief"
TASKS = {
    "easy_brief": Task("Can the sales file be trusted, and what will next quarter bring?", 8),
    "medium_brief": Task("The growth category, the forecast against plan, and what to do.", 10),
    "hard_brief": Task("A board summary with risks, a forecast and a recommendation.", 12),
    "expert_brief": Task("KPIs, a forecast, and a view on three holdings.", 14),
    "risk_brief": Task("The risks that an audit left open.", 14),
    "crisis_brief": Task("A shock in mid-quarter, with revenue behind plan.", 14),
    MIXED: Task("A new request every seed, needing one to four experts. Know when to stop.", 12),
}

_FIXED = {
    "easy_brief": Request(
        "Tell me whether the sales file can be trusted and what revenue to expect next quarter. "
        "Then write a memo to the team.",
        ("analyst", "finance", "hr"),
        "the team",
    ),
    "medium_brief": Request(
        "Which category drives our sales, how does the forecast compare with the plan, and what should we do? "
        "Write a memo to the department leads.",
        EXPERTS,
        "the department leads",
    ),
    "hard_brief": Request(
        "The board needs a summary of the sales data, the risks, a revenue forecast and a recommendation. "
        "Write a memo to the CFO.",
        EXPERTS,
        "the CFO",
    ),
    "expert_brief": Request(
        "I need the sales KPIs, a revenue forecast, and advice on whether to keep each of our three largest holdings. "
        "Write a memo to the CFO and the strategy leads.",
        EXPERTS,
        "the CFO and the strategy leads",
    ),
    "risk_brief": Request(
        "The audit raised doubts. Check the sales data, forecast what revenue is at risk and recommend a response. "
        "Write a memo to the audit committee.",
        EXPERTS,
        "the audit committee",
    ),
    "crisis_brief": Request(
        "A shock in mid-quarter has put us behind plan. Check the sales data, forecast again and tell me what to do. "
        "Write a memo to the CEO, the CFO and the COO.",
        EXPERTS,
        "the CEO, the CFO and the COO",
        behind_plan=True,
    ),
}

_AUDIENCES = ("the team", "the department leads", "the regional managers", "the new hires")
_ASKS: dict[Expert, tuple[str, ...]] = {
    "analyst": (
        "Check whether the sales file can be trusted.",
        "Which category sold the most?",
        "Clean the order table and total our sales so far.",
        "How many orders are repeated or incomplete?",
    ),
    "finance": (
        "Forecast next quarter's revenue.",
        "How far will we land from the budget?",
        "How many units must we sell to break even?",
        "Project the coming three months against the plan.",
    ),
    "strategy": (
        "Recommend what we should do next.",
        "Should we expand or hold back?",
        "Give me three priorities for the year.",
        "Advise me on where to invest.",
    ),
    "hr": (
        "Write a memo to {audience}.",
        "Draft an announcement for {audience}.",
        "I want a note that I can send to {audience}.",
        "Put an update in writing for {audience}.",
    ),
}
# Naming a topic is not asking for it.
_WAIVERS: dict[Expert, tuple[str, ...]] = {
    "analyst": ("The sales file was checked last week.", "Leave the order table alone."),
    "finance": ("I already have the forecast.", "The budget can wait."),
    "strategy": ("I do not want recommendations yet.", "Our priorities are settled."),
    "hr": ("No memo is needed.", "Keep this between us, with no announcement."),
}


def draw_request(task: str, rng: Random) -> Request:
    if task in _FIXED:
        return _FIXED[task]
    chosen, audience = rng.sample(EXPERTS, rng.randint(1, len(EXPERTS))), rng.choice(_AUDIENCES)
    asks = [rng.choice(_ASKS[expert]).format(audience=audience) for expert in chosen]
    waivers = [rng.choice(_WAIVERS[expert]) for expert in EXPERTS if expert not in chosen and rng.random() < 0.4]
    sentences = rng.sample(asks + waivers, len(asks + waivers))
    return Request(" ".join(sentences), tuple(expert for expert in EXPERTS if expert in chosen), audience)
