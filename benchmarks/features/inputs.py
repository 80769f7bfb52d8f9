"""Seeded inputs of any size. Each topic has words of its own, so a model can learn it, though not perfectly."""

import csv
import json
import random
import string
from itertools import islice, product
from pathlib import Path

TOPICS = 20


def messages(count: int, seed: int) -> list[tuple[str, str]]:
    spelling, pick = random.Random(0), random.Random(seed)
    words = ["".join(spelling.choices(string.ascii_lowercase, k=spelling.randint(3, 9))) for _ in range(3000)]

    def message() -> tuple[str, str]:
        topic = pick.randrange(TOPICS)
        own = pick.choices(words[topic * 30 : topic * 30 + 40], k=pick.randint(1, 5))
        return " ".join(own + pick.choices(words, k=pick.randint(4, 16))), f"topic_{topic}"

    return [message() for _ in range(count)]


def labelled_file(folder: Path, rows: int, seed: int) -> Path:
    path = folder / f"messages-{rows}-{seed}.csv"
    if not path.exists():
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *messages(rows, seed)])
    return path


def personas_file(folder: Path, count: int) -> Path:
    traits = product(("thrifty", "generous", "anxious", "bold", "idle"), repeat=3)
    personas = {f"persona_{number}": ", ".join(words) for number, words in enumerate(islice(traits, count))}
    path = folder / f"personas-{count}.json"
    path.write_text(json.dumps(personas), encoding="utf-8")
    return path
