"""Messages for labelling, which the tiny encoder can tell apart by their topics' words."""

import csv
import random
from pathlib import Path

from support.checkpoints import tiny_encoder

TOPICS = {
    "billing": ["billing", "invoice", "refund", "charge"],
    "shipping": ["shipping", "parcel", "courier", "delivery"],
    "login": ["login", "password", "account", "locked"],
}
FILLERS = [
    first + second for first in ("mo", "ka", "li", "su", "te", "ra") for second in ("na", "bo", "ti", "ku", "le")
]


def message_encoder(folder):
    return str(tiny_encoder(folder, [*FILLERS, *(word for words in TOPICS.values() for word in words)]))


def messages(count, seed=0, weights=(1, 1, 1)):
    """Distinct texts, each with its topic."""
    draw, found = random.Random(seed), {}
    while len(found) < count:
        [topic] = draw.choices(list(TOPICS), weights)
        found[" ".join([*draw.sample(TOPICS[topic], 3), *draw.sample(FILLERS, 2)])] = topic
    return list(found.items())


def write_messages(rows, path="messages.csv", header=("text", "team")):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return Path(path)


def topic_of(text):
    return next(topic for topic, words in TOPICS.items() if set(words) & set(text.split()))
