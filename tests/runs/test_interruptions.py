"""However a run is broken off, it ends in the answers of an unbroken one, or in one sentence with nothing lost."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.decisions import state_hash
from decisionlab.errors import Busy, ModelError, Stopped
from decisionlab.studies.runs.report import report
from decisionlab.studies.runs.resume import resume
from support import stalling
from support.cli import cli
from support.server import client, wait_until
from support.tickets import add_models, counting, stored_answers, ticket_rows, write_tickets

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals or limits")


def answered(store, key):
    return next((store.answers(run.id).count(key) for run in store.list()), 0)


def stopped_run(lab, tickets, store):
    def stop_early(step, done=0, total=0):
        if done >= 5:
            raise Stopped("Cancelled.")

    with pytest.raises(Stopped):
        decisionlab.run(tickets, lab=lab, progress=stop_early)
    return store.list()[0].id


@posix
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_killed_run_resumes_to_the_answers_of_an_unbroken_one(how, monkeypatch, store):
    add_models(monkeypatch, slow={"noise": 1})
    tickets, lab = write_tickets(count=80), Lab()
    command = [sys.executable, "-P", stalling.__file__, "run", tickets]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: answered(store, "slow") >= 3)
        [run] = store.list()
        assert run.status == "running"
        with pytest.raises(Busy):
            resume(lab, store, run.id)
        assert client(lab).delete(f"/api/runs/{run.id}").status_code == 429
        process.send_signal(signal.Signals[how])
        said = process.stderr.read()
    assert run.id in said and "Traceback" not in said
    assert how == "SIGKILL" or (process.returncode, f"runs resume {run.id}" in said) == (130, True)

    kept, broken = answered(store, "slow"), report(store, run.id)
    assert (broken["status"], broken["verdict"], broken["progress"]) == ("stopped", None, {"done": kept, "total": 80})
    asked = counting(lab, monkeypatch)
    resume(lab, store, run.id)
    assert len(asked) == 80 - kept
    unbroken = decisionlab.run(tickets, lab=lab, fresh=True)
    assert stored_answers(store, run.id) == stored_answers(store, unbroken["run_id"])
    assert report(store, run.id)["verdict"] == unbroken["verdict"]


@posix
def test_a_full_disk_is_one_sentence_and_loses_nothing(lab, store):
    earlier = decisionlab.run(write_tickets(count=20), lab=lab)
    tickets = write_tickets(count=1500)
    small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))"
    code = f"{small_disk}; from decisionlab.cli import main; main()"
    full = subprocess.run([sys.executable, "-c", code, "run", tickets], capture_output=True, text=True)
    assert full.returncode == 1 and "Traceback" not in full.stderr
    assert "is full or cannot be written to. What was stored is safe" in full.stderr
    assert (len(store.list()), 0 < answered(store, "good") < 1500) == (2, True)
    assert report(store, earlier["run_id"]) == earlier
    resumed = cli("runs", "resume", "latest", "--json").json
    assert stored_answers(store, resumed["run_id"]) == stored_answers(
        store, decisionlab.run(tickets, fresh=True)["run_id"]
    )


def test_the_same_run_again_carries_on_but_other_data_does_not(lab, tickets, store):
    run_id = stopped_run(lab, tickets, store)
    relabelled = [("Ticket 0: a strange matter", "login"), *ticket_rows(150)[1:]]
    assert decisionlab.run(write_tickets(rows=relabelled), lab=lab)["run_id"] != run_id
    assert decisionlab.run(write_tickets(), lab=lab)["run_id"] == run_id


def test_only_a_changed_model_starts_again(lab, tickets, store, monkeypatch):
    run_id = stopped_run(lab, tickets, store)
    kept = answered(store, "good")
    add_models(monkeypatch, good={}, noisy={"noise": 3, "seed": 2})
    asked = counting(changed := Lab(), monkeypatch)
    resume(changed, store, run_id)
    assert (asked.count("good"), asked.count("noisy")) == (150 - kept, 150)
    assert store.get(run_id).models["noisy"].identity == changed.facts("noisy").identity
    assert stored_answers(store, run_id) == stored_answers(
        store, decisionlab.run(tickets, lab=changed, fresh=True)["run_id"]
    )


def test_a_model_retrained_on_the_rows_cannot_resume(lab, tickets, store, monkeypatch):
    run_id = stopped_run(lab, tickets, store)
    add_models(monkeypatch, good={}, noisy={"seed": 2})
    seen = frozenset([state_hash(ticket_rows(150)[3][0])])
    monkeypatch.setattr(retrained := Lab(), "trained_on", lambda key: seen if key == "noisy" else frozenset())
    with pytest.raises(ModelError, match="noisy has since been trained on 1 of this run's rows"):
        resume(retrained, store, run_id)


def test_reloads_during_a_run_cost_no_answer(lab, tickets, store, monkeypatch):
    unbroken = decisionlab.run(tickets, lab=lab, fresh=True)
    ask, calls = lab.ask, []

    def reloading(key, decisions):
        calls.append(key)
        if len(calls) % 3:
            return ask(key, decisions)
        lab.schedule([key]).start()
        return [{"error": "It is still loading."} for _ in decisions]

    monkeypatch.setattr(lab, "ask", reloading)
    assert stored_answers(store, decisionlab.run(tickets, lab=lab, fresh=True)["run_id"]) == stored_answers(
        store, unbroken["run_id"]
    )


def test_a_model_that_changes_during_a_run_stops_it(lab, tickets, store, monkeypatch):
    def swap(step, done=0, total=0):
        if done >= 5 and not Path("swapped").exists():
            Path("swapped").touch()
            add_models(monkeypatch, good={"sharpness": 1}, noisy={"noise": 3, "seed": 1})
            lab.schedule(["good"]).start()

    with pytest.raises(ModelError, match="good changed during the run"):
        decisionlab.run(tickets, lab=lab, progress=swap)
    resume(lab, store, run_id := store.list()[0].id)
    assert stored_answers(store, run_id) == stored_answers(
        store, decisionlab.run(tickets, lab=lab, fresh=True)["run_id"]
    )
