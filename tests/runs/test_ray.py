import contextlib

import psutil
import pytest

import decisionlab
from decisionlab.errors import InputError, LabError
from support.ray_cluster import LOOPBACK_ONLY, ray_cluster
from support.server import free_port
from support.tickets import add_models, stored_answers, ticket_rows, write_tickets


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    for name, value in LOOPBACK_ONLY.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # in case Ray was imported earlier


def workers():
    """The actors of this test's own cluster."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] if " ".join(child.cmdline()).startswith("ray::_Worker.ask") else []
    return found


def test_a_cluster_gives_the_local_answers_and_a_killed_worker_loses_and_repeats_nothing(monkeypatch, store):
    add_models(monkeypatch, slow={"delay": 0.01, "noise": 1, "throws_on": "oddity"})
    tickets, killed = write_tickets(rows=[("An oddity", "login"), *ticket_rows(199)]), []

    def kill_one_at_work(step, done=0, total=0):
        if done >= 10 and not killed and (busy := workers()):
            busy[0].kill()
            killed.append(busy[0].pid)

    with ray_cluster() as address:
        spread = decisionlab.run(tickets, "slow", ray=address, progress=kill_one_at_work)
    local = decisionlab.run(tickets)
    assert killed
    assert stored_answers(store, spread["run_id"]) == stored_answers(store, local["run_id"])
    assert sum(batch.cases for batch in store.answers(spread["run_id"]).batches("slow")) == 199
    assert spread["verdict"] == local["verdict"]
    assert spread["models"]["slow"]["identity"] == local["models"]["slow"]["identity"]


def test_an_address_with_no_cluster_is_refused_at_once(lab, tickets, store):
    with pytest.raises(LabError, match="No Ray cluster answers"):
        decisionlab.run(tickets, lab=lab, ray=f"127.0.0.1:{free_port()}")
    for address in ("local", "127.0.0.1:port"):
        with pytest.raises(InputError, match="is no Ray address"):
            decisionlab.run(tickets, lab=lab, ray=address)
    assert store.list() == []
