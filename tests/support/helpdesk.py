"""Made-up messages whose team follows from their words, for training and deploying on."""

import random

from support.tickets import write_tickets

TOPICS = {
    "billing": ["invoice", "refund", "charge", "payment"],
    "delivery": ["parcel", "courier", "tracking", "shipment"],
    "account": ["password", "login", "profile", "username"],
}
FILLER = ["please", "today", "again", "help", "about", "my", "the", "still", "thanks", "hello", "quick", "question"]
TEAM = {"type": "choice", "instructions": "Which team fits this text?", "criteria": dict.fromkeys(sorted(TOPICS))}
DESCRIBED = TEAM | {"criteria": {team: " ".join(words) for team, words in TOPICS.items()}}


def tickets(count, seed=0):
    """Pairs of a text and its team. No two texts are the same."""
    dice, found = random.Random(seed), {}
    while len(found) < count:
        team = dice.choice(list(TOPICS))
        words = [*dice.sample(TOPICS[team], 2), *dice.sample(FILLER, 4)]
        found[" ".join(dice.sample(words, len(words)))] = team
    return list(found.items())


def write_csv(path, rows):
    return write_tickets(path, rows=rows)
