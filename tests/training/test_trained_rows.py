"""A model's training rows stay out of its verdict in whatever form they come again, and other rows stay in."""

import csv
import io
import json
import random
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from decisionlab import run, train
from decisionlab.datasets import ImportOptions, load_cases
from decisionlab.datasets.row_marks import marked_cases, row_marks
from decisionlab.decisions import state_hash
from decisionlab.errors import InputError
from support.helpdesk import tickets

DICE = random.Random(0)
ROWS = [
    {
        "subject": DICE.choice(["Help", "A question about my order", f"Ticket from customer {number}"]),
        "body": text,
        "tier": DICE.choice(["gold", "free"]),
        "signature": "Sent from my telephone",
        "amount": 100 + number,
        "items": DICE.randrange(4),
        "team": team,
    }
    for number, (text, team) in enumerate(tickets(60))
]
LEARNT = set(range(40))


def read(columns, rows=ROWS, keep=None, rename=""):
    """The file has the columns to `keep`, by default all."""
    text, names = io.StringIO(), keep.split(",") if keep else [name for name in rows[0] if name != "team"]
    table = [[row[name] for name in [*names, "team"]] for row in rows]
    csv.writer(text).writerows([[*(rename + name for name in names), "team"], *table])
    options = ImportOptions(text_column=[rename + name for name in columns.split(",")], label_column="team")
    return load_cases(text.getvalue().encode(), "tickets.csv", options)


def marks_of(columns, rows=ROWS):
    states = [case.decision.state for case in read(columns, rows).cases]
    return row_marks(states[: len(LEARNT)], states[len(LEARNT) :])


@pytest.mark.parametrize("rename", ["", "old "])
@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(
    ("learnt", "asked"),
    [
        ("body", "subject,body"),
        ("subject,body", "body"),
        ("subject,body", "body,subject"),
        ("subject,body,tier", "tier,signature,body"),
        ("body,tier,signature", "body,tier,signature"),
        ("amount,items,tier", "tier,items,amount"),
        ("amount,items,tier", "amount,tier"),
        ("amount,tier", "items,tier,amount"),
    ],
)
def test_exactly_the_training_rows_are_recognised_in_other_columns(learnt, asked, cut, rename):
    assert marked_cases(marks_of(learnt), read(asked, keep=asked if cut else None, rename=rename)) == LEARNT


@pytest.mark.parametrize("learnt", ["body", "body,tier"])
def test_a_column_that_the_run_does_not_read_shows_the_row(learnt):
    assert marked_cases(marks_of(learnt), read("amount,items", rename="old ")) == LEARNT


def test_a_row_whose_tier_has_changed_is_the_same_row():
    upgraded = [row | {"tier": "gold"} for row in ROWS]
    assert marked_cases(marks_of("body,tier"), read("body,tier", upgraded)) == LEARNT


def test_a_tier_or_a_label_that_is_spelt_like_a_training_text_leaves_no_row_out():
    marks = row_marks(["gold", "", "a question about a bill"])
    rows = [row | {"team": "a question about a bill" if row["team"] == "billing" else "other"} for row in ROWS]
    assert marked_cases(marks, read("body,tier", rows)) == marked_cases(marks, read("body", rows)) == set()


def test_a_column_that_quotes_other_rows_leaves_no_row_out():
    rows = [row | {"previous": ROWS[number - 35]["body"]} for number, row in enumerate(ROWS)]
    marks = row_marks([row["body"] for row in rows[:25]])
    assert marked_cases(marks, read("body", rows)) == set(range(25))


def test_rows_that_cannot_be_told_from_the_training_rows_are_left_out():
    assert len(marked_cases(marks_of("amount,items,tier"), read("items,tier", keep="items,tier"))) == len(ROWS)


def write_lines(name, states):
    lines = (json.dumps({"state": state, "team": row["team"]}) for state, row in zip(states, ROWS, strict=False))
    Path(name).write_text("\n".join(lines))
    return name


def train_as_version_1(key, states):
    """It hashed each state as the file had it, and recorded no learner."""
    folder = Path(train(write_lines(f"{key}.jsonl", states), tier="tiny", hold_back=0)["folder"])
    hashes = np.array(sorted(state_hash(states[row]) for row in LEARNT), np.int64)
    save_file(load_file(folder / "model.safetensors") | {"trained_on": hashes}, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    del config["training"]["learner"]
    (folder / "config.json").write_text(json.dumps(config))


def test_version_1_finds_objects_with_stray_spaces_and_refuses_where_it_cannot_tell():
    states = [{"tier": row["tier"], "body": row["body"] + " " * (n % 2)} for n, row in enumerate(ROWS)]
    train_as_version_1("old", states)
    flat = [f'{one["tier"]},"{one["body"]}",{row["team"]}' for one, row in zip(states, ROWS, strict=True)]
    Path("flat.csv").write_text("\n".join(["tier,body,team", *flat]))
    for file, columns in ("old.jsonl", "state"), ("old.jsonl", "state.body"), ("flat.csv", "tier,body"):
        assert run(file, "old", text_column=columns)["data"]["left_out"] == len(LEARNT)
    with pytest.raises(InputError, match="cannot tell its training rows"):
        run("flat.csv", "old", text_column="body")
    fresh = [{"tier": "gold", "body": f"{row['body']} now"} for row in ROWS[:30]]
    assert run(write_lines("fresh.jsonl", fresh), "old")["data"]["left_out"] == 0


def test_version_1_finds_its_texts_beside_a_subject_and_takes_new_rows_under_the_old_name():
    train_as_version_1("old", [row["body"] for row in ROWS])
    both = [{"subject": row["subject"], "body": row["body"]} for row in ROWS]
    assert run(write_lines("both.jsonl", both), "old")["data"]["left_out"] == len(LEARNT)
    assert run(write_lines("old.jsonl", [f"{row['body']} now" for row in ROWS]), "old")["data"]["left_out"] == 0
