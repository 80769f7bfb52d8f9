"""Stored predictions, and two runs side by side."""

import csv
import io
import sqlite3
from contextlib import closing

import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.errors import InputError
from decisionlab.store import Label, database_path
from decisionlab.studies.runs.export import export
from decisionlab.studies.runs.report import report
from support.server import client
from support.tickets import add_models, counting, ticket_rows, write_tickets


def corrected():
    """The texts that name no team get the label that the good model guesses for them."""
    return write_tickets("corrected.csv", rows=[(t, "billing" if "strange" in t else k) for t, k in ticket_rows(150)])


def test_a_second_run_asks_only_what_is_new(lab, tickets, monkeypatch):
    first, asked = decisionlab.run(tickets, "good", lab=lab), counting(lab, monkeypatch)
    second = decisionlab.run(corrected(), "good", lab=lab)["models"]["good"]
    assert (asked, second["accuracy"], second["ms_alone"]) == ([], 1, first["models"]["good"]["ms_alone"])
    decisionlab.run(write_tickets(rows=ticket_rows(150) + [("A new login matter", "login")] * 9), lab=lab)
    assert (asked.count("good"), asked.count("noisy")) == (1, 151)
    decisionlab.run(corrected(), "good", lab=lab, fresh=True)
    assert asked.count("good") == 151


def test_another_question_or_model_reuses_nothing(lab, tickets, monkeypatch):
    decisionlab.run(tickets, "good", lab=lab)
    asked = counting(lab, monkeypatch)
    reordered = {"team": {"type": "choice", "criteria": ["shipping", "login", "billing"]}}
    decisionlab.run(tickets, "good", lab=lab, questions=reordered)
    add_models(monkeypatch, good={"sharpness": 1})
    asked_anew = counting(changed := Lab(), monkeypatch)
    decisionlab.run(tickets, "good", lab=changed)
    assert (len(asked), len(asked_anew)) == (150, 150)


def test_deleting_a_run_removes_what_nothing_else_uses(lab, tickets, store):
    def counts():
        with closing(sqlite3.connect(database_path(lab.settings))) as db:
            tables = "datasets", "dataset_rows", "labels", "predictions"
            return [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]

    both, kept = decisionlab.run(tickets, lab=lab), decisionlab.run(tickets, "good", lab=lab)
    assert counts() == [1, 150, 150, 300]
    store.delete(both["run_id"])
    assert (counts(), report(store, kept["run_id"])) == ([1, 150, 150, 150], kept)
    store.delete(kept["run_id"])
    assert counts() == [0, 0, 0, 0]
    assert b"matter" not in database_path(lab.settings).read_bytes()


def test_a_run_keeps_the_labels_that_it_began_with(lab, tickets, store):
    run_id = decisionlab.run(tickets, "good", lab=lab)["run_id"]
    cases = list(store.cases(run_id))
    dataset = store.add_dataset("pool", cases, own=True)
    store.use_dataset(run_id, dataset)
    dataset.append_labels([Label(0, "team", "login"), Label(1, "team", None), Label(2, "team", "spam", True)], "person")
    assert list(store.cases(run_id)) == cases
    assert [case.label("team") for case in dataset.read(0, 4, dataset.last_label())] == [
        "login",
        None,
        "spam",
        "billing",
    ]


def test_two_runs_are_compared_on_their_common_rows(lab, tickets):
    before = decisionlab.run(tickets, "noisy", lab=lab, name="Before", limit=100)
    after = decisionlab.run(corrected(), lab=lab)
    found = decisionlab.compare_runs(before["run_id"], after["run_id"])
    assert (found["a"]["title"], found["b"]["model"], found["common"], found["broken"]) == ("Before", "good", 100, 0)
    assert found["clear"] and found["relabelled"] > 0
    assert found["difference"] == pytest.approx(found["fixed"] / 100) == pytest.approx(1 - found["a"]["accuracy"])
    assert all(one["before"] != one["after"] == one["reference"] for one in found["fixed_answers"])
    route = f"/api/runs/{before['run_id']}/compare/{after['run_id']}"
    assert client(lab).get(route).json() == found
    assert client(lab).get(route, params={"model_b": "noisy"}).json()["difference"] == 0
    other = decisionlab.run(write_tickets(rows=[("x", "a"), ("y", "b")]), "good", lab=lab)
    with pytest.raises(InputError, match="no labelled answer in common"):
        decisionlab.compare_runs(before["run_id"], other["run_id"])


def test_an_export_speaks_in_the_user_s_own_labels(lab, store):
    rows = [(f"I give it {stars}", stars) for stars in "12345"] + [("No idea", "")]
    questions = {"team": {"type": "score", "criteria": list("12345")}}
    run_id = decisionlab.run(write_tickets(rows=rows), "good", lab=lab, questions=questions)["run_id"]
    lines = list(csv.DictReader(io.StringIO("".join(export(store, run_id, "csv")))))
    assert [(line["reference"], line["answer"], line["counted"]) for line in lines[4:]] == [
        ("5", "5", "1"),
        ("", "1", "0"),
    ]
    assert (float(lines[5]["expected_level"]), '"5":' in lines[4]["probabilities"]) == (3, True)
