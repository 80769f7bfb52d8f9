"""What a renewal may prove with, and how long it keeps the texts of calls."""

import time

import pytest

from decisionlab.errors import InputError
from decisionlab.serving import retention
from decisionlab.serving.traffic import DAY
from decisionlab.store import ERASED, open_store
from decisionlab.studies.labelling import LabellingJob, jobs
from decisionlab.studies.policies.renewing import conclude, renewal_of, start_renewal
from decisionlab.studies.runs.report import report
from support.scripted import scripted_lab
from support.server import client
from support.watching import call, deployed, label_truly, renewed, stored_bytes


@pytest.fixture
def lab(monkeypatch):
    return scripted_lab(monkeypatch)


@pytest.fixture
def store(lab):
    with open_store(lab.settings) as opened:
        yield opened


@pytest.fixture
def days_pass(monkeypatch):
    now, passed = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: now() + sum(passed) * DAY)
    return passed.append


def test_only_fresh_random_calls_may_prove_a_renewal(lab):
    policy, http = deployed(lab, audit_rate=0.5), client(lab)
    policy.decide_many([f"old {call()}" for _ in range(100)])
    assert "fresh calls" in http.post("/api/policies/desk/renewal", json={}).json()["error"]
    policy.audit({"id": each.id, "label": "yes"} for each in policy.audits(100))
    answered = policy.decide_many([call("other", confidence=confidence) for confidence in (0.99, 0.6) * 250])
    for one in answered[:40]:
        policy.feedback(one.id, label="no", state="volunteered")
    assert label_truly(policy, 12).alarm
    job_id = http.post("/api/policies/desk/renewal", json={"new_labels": ["maybe"]}).json()["job_id"]
    drawn = {f"call-{one}" for (one,) in policy.traffic.db.rows("SELECT id FROM calls WHERE kind = 'audit'")}
    with open_store(lab.settings) as store:
        job = LabellingJob(lab, store, job_id)
        proving = range(job.state.traffic)
        assert job.state.parsed["q"].keys == ("yes", "no", "other", "maybe")
        assert {job.pool.cases[at].id for at in proving} < drawn
        assert sum(job.pool.cases[at].decision.state.startswith("old") for at in proving) <= 1
        assert "no" not in {given.value for (at, _), given in job.log.labels.items() if at in proving}
        assert "volunteered" in [case.decision.state for case in job.pool.cases]


@pytest.mark.parametrize("way", ["time", "setting", "deleting"])
def test_a_renewal_s_copies_of_calls_are_erased_with_them(lab, store, days_pass, tmp_path, way):
    policy = deployed(lab, audit_days=8)
    run_id = renewed(policy, tmp_path).run_id
    [job], before, http = jobs(store), report(store, run_id), client(lab)
    assert "secret" in http.get(f"/api/labelling/{job.id}/file?answers=false").text
    policy.decide_many([call() for _ in range(200)])
    start_renewal(policy, store)  # which copies the first one's rows again
    if way == "time":
        days_pass(7)
        retention.sweep(policy.traffic)
        assert not store.is_erased(job.id)
        days_pass(2)
        retention.sweep(policy.traffic)
    else:
        policy.delete() if way == "deleting" else policy.keep(audit_rate=0)
    assert b"secret" not in stored_bytes()
    assert {case.decision.state for case in store.cases(run_id)} == {ERASED}
    assert report(store, run_id) == before
    labelled = http.get(f"/api/labelling/{job.id}/file?answers=false").text
    assert "secret" not in labelled and "text 7 all=no" in labelled  # the user's own rows stay


def test_a_renewal_has_time_to_finish_and_the_next_keeps_the_labels_of_one_that_did_not(lab, store, days_pass):
    policy = deployed(lab, audit_days=8)
    for age in "stale", "old", "new":
        days_pass({"stale": 0, "old": 2, "new": 5}[age])
        policy.decide_many([f"{age} {call()}" for _ in range(200)])
    first = LabellingJob(lab, store, start_renewal(policy, store, ["maybe"]))
    assert {case.decision.state.split()[0] for case in first.pool.cases} == {"old", "new", "text"}
    labelled = {}
    while len(labelled) < 20:
        first.label(item := first.next_item(), "maybe", "person")
        labelled |= {case.id: "maybe"} if (case := first.pool.cases[item.row]).decision.state[:3] == "new" else {}
    days_pass(2)
    retention.sweep(policy.traffic)
    assert renewal_of(policy, store).job_id == first.id
    days_pass(2)
    retention.sweep(policy.traffic)
    assert renewal_of(policy, store).job_id is None and b"old secret" not in stored_bytes()
    with pytest.raises(InputError, match="Renew the policy again"):
        first.label(first.next_item(), "yes", "person")
    second = LabellingJob(lab, store, start_renewal(policy, store))
    given = {second.pool.cases[row].id: one.value for (row, _), one in second.log.labels.items()}
    assert given.items() >= labelled.items()
    assert {case.decision.state.split()[0] for case in second.pool.cases} == {"new", "text"}


def test_a_renewal_from_before_an_alarm_cannot_end_it(lab, store, tmp_path):
    policy = deployed(lab)
    run_id = renewed(policy, tmp_path, deploy=False).run_id
    assert renewal_of(policy, store).run_id == run_id
    policy.decide_many([call("no") for _ in range(10)])
    assert label_truly(policy, 10).alarm
    assert renewal_of(policy, store).job_id is None
    with pytest.raises(InputError, match="before the alarm"):
        conclude(lab, store, policy.current, run_id, deploy=True)
