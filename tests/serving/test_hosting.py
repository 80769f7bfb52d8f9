"""A policy inside someone's own service: with forked workers, or on a read-only data folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import decisionlab
from decisionlab.errors import LabError
from support.checkpoints import tiny_encoder
from support.helpdesk import FILLER, TOPICS, tickets, write_csv
from support.scripted import scripted_lab
from support.server import client
from support.watching import call, deployed, stop, stored_bytes

FORKING = """
import faulthandler, multiprocessing
import decisionlab, torch

desk, text = decisionlab.policy("desk"), "refund invoice please today my help"
torch.ones(4_000_000).exp().sum()  # as a larger model would, this starts OpenMP's threads
desk.decide_many([text] * 100)
desk.lab.on_device(lambda: None)

def work(number):
    faulthandler.dump_traceback_later(100, exit=True)
    torch.nn.modules.module.register_module_forward_hook(lambda *_: torch.ones(4_000_000).exp().sum() and None)
    desk.decide_many([text] * 10)
    desk.lab.schedule([pin.key for pin in desk.lab.pins])  # as when a new version is deployed
    decisionlab.apply("desk", f"{number}.csv", f"{number}.out.csv", lab=desk.lab)
    desk.decide(text)  # and the worker ends at once

workers = [multiprocessing.get_context("fork").Process(target=work, args=[number]) for number in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
assert [worker.exitcode for worker in workers] == [0, 0]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely")
def test_forked_workers_answer_and_apply_and_every_call_counts_once(tmp_path):
    encoder = tiny_encoder(tmp_path / "encoder", [*FILLER, *(word for words in TOPICS.values() for word in words)])
    file = write_csv("all.csv", tickets(300))
    decisionlab.train(file, tmp_path / "models/near", learner="embed", encoder=str(encoder), hold_back=150)
    decisionlab.deploy(decisionlab.run(file, "near", max_error=0.2)["run_id"], "desk", audit_rate=1)
    for number in range(2):
        write_csv(f"{number}.csv", tickets(5, seed=number + 1))
    done = subprocess.run([sys.executable, "-c", FORKING], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=False)
    desk = decisionlab.policy("desk")
    [version] = desk.health().versions
    assert (done.returncode, version.acted + version.deferred, desk.activity().kept_texts) == (0, 132, 132)


@pytest.fixture
def read_only(monkeypatch):
    """Returns what makes the data folder read-only. Root may write anyway, so `os.access` goes by the mode."""
    access, data = os.access, Path(os.environ["DLAB_DATA"])
    monkeypatch.setattr(
        os, "access", lambda path, mode: access(path, mode) and (mode != os.W_OK or Path(path).stat().st_mode & 0o200)
    )

    def set_modes(allowed):
        for path in [data, *data.rglob("*")]:
            path.chmod(allowed & (0o700 if path.is_dir() else 0o600))

    yield lambda: set_modes(0o500)
    set_modes(0o700)


def test_a_read_only_policy_answers_and_applies_and_says_that_nothing_watches_it(monkeypatch, read_only, caplog):
    lab = scripted_lab(monkeypatch)
    deployed(lab)
    stop(deployed(lab, name="stopped"))
    read_only()
    policy = decisionlab.policy("desk", lab=lab)
    Path("in.csv").write_text(f"text\n{call()}\n", encoding="utf-8")
    assert decisionlab.apply("desk", "in.csv", "out.csv", lab=lab).acted == 1
    answered = policy.decide(call() + " unheard")
    assert answered.action == "act"
    assert decisionlab.policy("stopped", lab=lab).decide(call()).action == "defer"
    assert (policy.health().versions[0].acted, policy.activity().kept_texts) == (1, 0)
    assert "read-only" in caplog.text and "no alarm" in caplog.text
    assert not policy.feedback(answered.id, label="no", state=call())
    with pytest.raises(LabError, match="read-only"):
        policy.audit([{"id": answered.id, "label": "no"}])
    assert "read-only" in client(lab).get("/api/policies/desk/audits").json()["error"]
    assert b"unheard" not in stored_bytes() and not list(Path("data").rglob("applying"))
