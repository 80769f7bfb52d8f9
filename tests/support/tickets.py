"""A small labelled file whose right answers the keyword models can find, and such models in the test's own folder."""

import csv
import os
from pathlib import Path

from support.checkpoints import TRUSTED, keyword_model

TEAMS = ("billing", "shipping", "login")


def ticket_rows(count, vague_every=5):
    """Sorted by label, as files often are. Every fifth text names no team, so models guess there, and unsurely."""
    teams = sorted(TEAMS[number % 3] for number in range(count))
    return [(f"Ticket {n}: a {team if n % vague_every else 'strange'} matter", team) for n, team in enumerate(teams)]


def write_tickets(path="tickets.csv", count=150, rows=None):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "team"), *(rows or ticket_rows(count))])
    return Path(path)


def add_models(monkeypatch, **habits_by_key):
    """Make these the lab's models: `add_models(monkeypatch, good={}, slow={"delay": 0.01})`."""
    for key, habits in habits_by_key.items():
        keyword_model(Path(os.environ["MODELS_DIR"], key), **habits)
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    monkeypatch.setenv("LOAD_ORDER", ",".join(habits_by_key))


def stored_answers(store, run_id):
    """Every stored result, less its time, by case and model."""
    results = store.answers(run_id).results(0, list(store.cases(run_id)), store.get(run_id).models)
    return [{key: {**result, "ms": 0} for key, result in by_model.items()} for by_model in results]


def counting(lab, monkeypatch):
    """A list that gets a model's key for each decision that the model is asked from now on."""
    ask, asked = lab.ask, []
    monkeypatch.setattr(lab, "ask", lambda key, decisions: asked.extend([key] * len(decisions)) or ask(key, decisions))
    return asked
