"""Replays on Banking77, through `decisionlab.label`. Each text is embedded once for all of them."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from decisionlab import Lab
from decisionlab.backends.families.embed import Embedding, Encoder
from decisionlab.backends.families.embed.checkpoint import read_checkpoint
from decisionlab.decisions import Decision, Json, acts, prepare_state
from decisionlab.studies.labelling import label

Rows = list[tuple[str, str]]


class Outcome(NamedTuple):
    labels: int
    coverage: float
    never_labelled: float | None  # the error of what is acted on, among those rows of the file
    unseen: float | None  # and in the test file


def remember_embeddings(encoder: Encoder, known: dict[str, Embedding]) -> None:
    embed = encoder.embed

    def remembered(states: Sequence[Json]) -> list[Embedding]:
        new = [state for state in states if state not in known]
        known.update(zip(new, embed(new), strict=True))
        return [known[state] for state in states]

    encoder.embed = remembered  # type: ignore[method-assign]


def read_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [(row[0], row[1]) for row in list(csv.reader(file))[1:]]


def replay(lab: Lab, train: Rows, test: Rows, intents: int, budget: int, seed: int, at_random: bool) -> Outcome:
    names = set(np.random.default_rng(seed).choice(sorted({name for _, name in train}), intents, replace=False))
    file, out = lab.settings.dlab_data / "pool.csv", lab.settings.dlab_data / "labelled.csv"
    with file.open("w", encoding="utf-8", newline="") as written:
        csv.writer(written).writerows([("text", "intent"), *(row for row in train if row[1] in names)])
    report = label(file, replay="intent", budget=budget, seed=seed, at_random=at_random, out=out, lab=lab)
    verdict = report["verdict"]
    if not verdict["qualifies"]:
        return Outcome(report["labels_used"], 0, None, None)
    with out.open(encoding="utf-8-sig", newline="") as read:
        acted = [row for row in csv.DictReader(read) if row["intent (action)"] == "act" and not row["intent (given)"]]
    unseen = _error(lab, verdict["model"], verdict["threshold"], [row for row in test if row[1] in names])
    wrong = float(np.mean([row["intent"] != row["intent (model)"] for row in acted]))
    return Outcome(report["labels_used"], verdict["coverage"], wrong, unseen)


def _error(lab: Lab, key: str, threshold: float, rows: Rows) -> float:
    lab.require([key])
    questions = read_checkpoint(lab.settings.trained_dir / key).questions
    results = lab.ask(key, [Decision(prepare_state(text), questions) for text, _ in rows])
    pairs = [(result["answers"]["intent"], name) for result, (_, name) in zip(results, rows, strict=True)]
    return float(np.mean([answer["choice"] != name for answer, name in pairs if acts(answer, threshold)]))
