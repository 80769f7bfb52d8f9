"""The fixed decisions on which lower precision is compared with fp32. Close calls show drift best, so most are."""

from functools import cache

from ...decisions import Decision, Json, Limits, parse_decision
from ...engine.drift import Part


def _choice(instructions: str, criteria: Json) -> Json:
    return {"type": "choice", "instructions": instructions, "criteria": criteria}


def _score(instructions: str, *levels: str) -> Json:
    return {"type": "score", "instructions": instructions, "criteria": list(levels)}


def _noul(instructions: str, **criteria: str) -> Json:
    return {"type": "noul", "instructions": instructions, "criteria": criteria}


_HANDOVER = (
    "Night shift handover, cold store 2. The compressor on the east wall tripped at 01:10 and again at 03:45. Both "
    "times it restarted on its own within ten minutes. The air probe peaked at 7.8 C against a limit of 8 C, but the "
    "probe by the loading door has read two degrees low since it was knocked last week, and nobody has recalibrated "
    "it. Pallets 14 to 19 (yoghurt, due out at 09:00) stand next to that door. I opened one case and it felt cold. "
    "The contractor's line went to voicemail; their contract promises a visit within four hours of a logged call, and "
    "I am not sure that a voicemail counts. The day lead wants the order shipped because the customer has already "
    "complained twice this quarter about late deliveries. Quality are not in until 08:30. Forklift 3 is on charge, "
    "the label printer is out of ribbon, and the agency sent four pickers instead of six. Last month a similar trip "
    "turned out to be a loose sensor wire and we scrapped 900 kg for nothing, so please do not overreact."
)

Cases = list[tuple[Json, list[Json]]]
# What the engine learns typical inputs from. It is kept out of the check, which would otherwise flatter it.
_SAMPLE: Cases = [
    (
        "We booked the hall for the 14th and paid the deposit in March. Yesterday the caretaker told us that the floor "
        "is being sanded that week, and that nobody had heard of our booking. The invitations have gone out to eighty "
        "people. I would like to know today whether we can have another room, or else get the deposit back.",
        [
            _choice("What does the writer want most?", {"room": "Another place", "money": "A refund", "apology": None}),
            _noul("The booking was confirmed", true="There is proof of it", false="Nothing shows it"),
        ],
    ),
    (
        {
            "task": "Rotate the staging database password",
            "steps": [{"tool": "vault.read", "ok": True}, {"tool": "sql", "ok": False, "error": "permission denied"}],
            "note": "The agent now proposes to try the same statement with the production admin account.",
        },
        [_score("How risky is the next step?", "Harmless", "Needs care", "Dangerous"), _noul("Should it go ahead?")],
    ),
    ("Where is the nearest branch?", [_choice("What is the topic?", ["accounts", "places", "opening_hours", "other"])]),
]
_CHECK: Cases = [
    ("Fine, I guess.", [_noul("The writer is satisfied"), _choice("What is the tone?", ["warm", "neutral", "cold"])]),
    (
        "The invoice page times out, so I may have paid twice. No rush, but our audit starts on Thursday.",
        [
            _choice("Who handles this?", {"billing": "Charges and refunds", "bug": "A page fails", "sales": "Plans"}),
            _score("How urgent is it?", "It can wait", "This week", "Today"),
            _noul("Was the customer charged twice?"),
            _noul("The customer has a deadline", true="A date limits the fix", false="Any time will do"),
        ],
    ),
    (
        {"tool": "rm", "path": "/srv/cache/reports", "files": 1840, "last_backup_days": 9, "asked_by": "cron"},
        [
            _choice("What should happen?", {"run": "It is routine", "ask": "A person should look", "block": None}),
            _score("How much could be lost?", "Nothing", "A little", "A week of work", "Everything"),
            _noul("A recent backup exists"),
        ],
    ),
    (
        [{"role": "user", "text": "Move my flight to Friday"}, {"role": "agent", "text": "Only the 06:05 has seats."}],
        [_noul("Is the request complete?"), _choice("What comes next?", ["confirm_time", "book_flight", "hand_off"])],
    ),
    (
        "Das Paket kam spät, aber unversehrt. 配送は遅れましたが、品物は無事でした。",
        [_score("How pleased is the buyer?", "Unhappy", "Mixed", "Happy"), _noul("The goods were damaged")],
    ),
    (
        "def retry(call):\n    while True:\n        try:\n            return call()\n        except OSError:\n"
        "            time.sleep(0.1)  # TODO: give up at some point",
        [_noul("Is this safe to merge?"), _choice("What is the main risk?", ["hang", "data_loss", "style", "none"])],
    ),
    (
        "My card still isn't here and the app shows a payment I don't recognise, maybe a fee?",
        [
            _choice(
                "What does the customer need?",
                ["card_arrival", "unknown_payment", "extra_fee", "lost_card", "app_fault", "refund", "change_pin"],
            ),
            _noul("This is fraud"),
        ],
    ),
    (
        {
            "claim": {"item": "laptop", "value": 1450, "cause": "Left on a train, and not handed in since"},
            "policy": {"covers": ["theft", "accidental damage"], "excess": 100, "started_days_ago": 12},
            "history": "One claim for a phone two years ago, which was paid in full.",
        },
        [
            _noul("The policy covers this loss", true="The cause is listed", false="The cause is not listed"),
            _choice("What should the handler do?", {"pay": "Settle now", "query": "Ask for proof", "decline": None}),
            _score("How suspicious is the claim?", "Not at all", "Slightly", "Very"),
        ],
    ),
    (
        "The draft says that the new filter cut false alarms by half, and cites the March trial. That trial ran on two "
        "of the nine sites, for a fortnight, and its report gives a fall of between a fifth and two thirds. The editor "
        "has asked for a yes or a no before the newsletter goes out at noon.",
        [
            _noul("Does the source support the sentence?"),
            _choice("What should the editor do?", ["publish", "soften_the_claim", "cut_it", "ask_the_author"]),
        ],
    ),
    (_HANDOVER, [_noul("Should the yoghurt ship at 09:00?"), _score("How serious is it?", "Minor", "Serious")]),
]


@cache
def drift_decisions(part: Part = "check") -> list[Decision]:
    return [
        parse_decision(state, {f"q{number}": question for number, question in enumerate(questions)}, Limits())
        for state, questions in {"sample": _SAMPLE, "check": _CHECK}[part]
    ]
