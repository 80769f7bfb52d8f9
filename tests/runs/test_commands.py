import json
import subprocess
import sys
from pathlib import Path

import pytest

import decisionlab
from decisionlab.cli import main
from support.cli import Outcome, cli
from support.tickets import add_models, ticket_rows, write_tickets


@pytest.fixture
def command(monkeypatch, capfd):
    """A command in this process, which spares each of many small checks the imports."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["decisionlab", *map(str, args)])
        with pytest.raises(SystemExit) as exited:
            main()
        return Outcome(exited.value.code, *capfd.readouterr())

    return run


def test_one_command_goes_from_a_file_to_the_verdict_first(lab, tickets):
    done = cli("run", tickets)
    assert done.code == 0
    assert done.out.startswith("Use good at 0.")
    assert "it handles 80% on its own and is wrong on at most 5% of those, with 95% confidence." in done.out
    assert "86.7%" in done.out and "good is" in done.out and "decisionlab deploy" in done.out


def test_json_is_the_same_from_run_show_and_export(lab, tickets, command):
    found = command("run", tickets, "--models", "good", "--max-error", "0.1", "--limit", "90", "--json").json
    assert (found["models"]["good"]["answered"], found["terms"]["max_error"]) == (90, 0.1)
    assert found["verdict"]["qualifies"] and 0.8 < found["models"]["good"]["accuracy"] < 1
    assert command("runs", "show", found["run_id"], "--json").json == found
    assert command("runs", "export", "latest", "--format", "json", "--out", "-").json == found
    assert not command("runs", "show", "latest", "--max-error", "0.01", "--json").json["verdict"]["qualifies"]


def test_columns_and_questions_can_be_named(lab, command):
    rows = "\n".join(f"{team},{text},other" for text, team in ticket_rows(30))
    Path("odd.csv").write_text(f"a,b,c\n{rows}", encoding="utf-8")
    question = {"type": "choice", "criteria": {"shipping": "Parcels", "login": None, "billing": "Money"}}
    Path("q.json").write_text(json.dumps({"who": question}), encoding="utf-8")
    found = command("run", "odd.csv", "--text-column", "b", "--label-column", "a", "--questions", "q.json", "--json")
    [confusion] = found.json["confusion"]
    assert (confusion["question"], confusion["options"]) == ("who", ["shipping", "login", "billing"])


def test_the_demos_show_the_agentic_use_score(lab, command):
    assert "Agentic Use Score, at a threshold of 0.6" in command("run", "demos", "--threshold", "0.6").out


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--models good --threshold 0.8 --min-coverage 0.8", 0, "good passes the gate"),
        ("--models good --threshold 0.8 --min-coverage 0.81", 1, "the least allowed is 81%"),
        ("--models good --threshold 0.1", 1, "the limit is 5%"),
        ("--models good --threshold 0.1 --max-error 0.2", 0, "good passes the gate"),
        ("--models good,fragile --threshold 0.8", 1, "It failed to answer 1 of 150"),
        ("--models good,laya --threshold 0.8", 1, "laya did not load"),
        ("--models good", 2, "needs a --policy, or a --threshold"),
        ("--threshold 0.8", 2, "needs --models"),
        ("--models god --threshold 0.8", 2, "Did you mean 'good'"),
        ("--models good --threshold 80", 2, "from 0 to 1"),
        ("--models good --threshold nan", 2, "from 0 to 1"),
        ("--models good --threshold 0.8 --max-error 5", 2, "0.05 for 5%"),
        ("--models good --threshold 0.8 --label-column nope", 2, "nope"),
    ],
)
def test_the_gate(options, code, words, monkeypatch, command):
    add_models(monkeypatch, good={}, fragile={"throws_on": "oddity"})
    monkeypatch.delenv("LOAD_ORDER")
    write_tickets(rows=[("An oddity", "billing"), *ticket_rows(150)[1:]])
    done = command("run", "tickets.csv", "--gate", *options.split())
    assert (done.code, words in done.out + done.err) == (code, True), done


def test_a_run_with_no_answer_at_all_exits_with_1(monkeypatch, tickets, command):
    add_models(monkeypatch, fragile={"throws_on": "ticket"})
    done = command("run", tickets, "--limit", "5")
    assert done.code == 1 and "fragile failed on 5 answers" in done.out


def test_runs_are_listed_probed_exported_and_deleted(lab, tickets, command):
    assert "No runs yet" in command("runs", "list").out
    run_id = decisionlab.run(tickets, lab=lab)["run_id"]
    assert [run["run_id"] for run in command("runs", "list", "--json").json] == [run_id]
    assert "Options in reverse order" in command("runs", "probe", run_id, "--limit", "5").out
    assert "Probes, on 5 cases" in command("runs", "show", run_id).out
    command("runs", "export", run_id)
    assert Path(f"run-{run_id}.html").read_text(encoding="utf-8").startswith("<!doctype html>")
    command("runs", "export", run_id, "--out", "Answers.CSV")
    assert len(Path("Answers.CSV").read_bytes().splitlines()) == 301
    assert [command("runs", "export", run_id, "--out", out).code for out in ("a.pdf", "no/a.csv", ".")] == [2, 2, 2]
    assert command("runs", "delete", run_id).code == 0
    gone = command("runs", "show", run_id)
    assert gone.code == 2 and "There is no run" in gone.err


def test_a_play_is_handled_like_any_run(command):
    played = command("play", "debugml", "--policy", "oracle,random", "--seeds", "2", "--json").json
    assert [run["headline"] for run in command("runs", "list", "--json").json] == [played["headline"]]
    assert command("runs", "resume", "latest", "--json").json["policies"] == played["policies"]
    assert "oracle" in command("runs", "show", "latest").out
    assert "oracle" in command("runs", "export", "latest", "--format", "csv", "--out", "-").out
    assert command("runs", "probe", "latest").code == 2


def test_reading_runs_imports_no_torch(lab, tickets):
    decisionlab.run(tickets, lab=lab, limit=10)
    code = """
import sys
from decisionlab.cli import app
for args in "list", "show latest", "export latest", "export latest --format csv", "resume latest", "delete latest":
    app(["runs", *args.split()], standalone_mode=False)
assert not {"torch", "transformers", "fastapi", "ray"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
