"""Counts, audits, feedback, the alarm and shift warnings, on a model whose answers are written in the states."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

import decisionlab
from decisionlab import Lab
from decisionlab.analysis.alarm import find_breach
from decisionlab.cli import app
from decisionlab.errors import InputError
from decisionlab.serving import retention, traffic
from decisionlab.serving.audits import Audits
from decisionlab.serving.labels import Feedback
from decisionlab.serving.store import PolicyStore
from decisionlab.serving.upkeep import tell_webhook
from support.mock_http import Reply, mock_server
from support.scripted import question, row, scripted_lab, sure_rows
from support.server import client
from support.watching import call, deployed, label_truly, stop, stored_bytes


@pytest.fixture
def lab(monkeypatch):
    return scripted_lab(monkeypatch)


def test_the_state_alone_is_enough_and_a_deferred_answer_has_no_value(lab):
    policy, http = deployed(lab), client(lab)
    sure, unsure = policy.decide(call()), policy.decide(call(confidence=0.6))
    assert (sure.value, sure.action, sure["q"].confidence, sure.reason) == ("yes", "act", 0.99, None)
    assert (unsure.value, unsure.action, "under the threshold" in unsure.reason) == (None, "defer", True)
    served = http.post("/api/policies/desk/decide", json={"state": call(confidence=0.6)}).json()
    assert served["answers"]["q"] == {
        "value": None,
        "action": "defer",
        "confidence": 0.6,
        "reason": unsure.reason,
        "model": "scripted",
    }
    assert len({sure.id, unsure.id, served["id"]}) == 3
    for body in {}, {"state": 3}, {"state": "a", "questions": {}}, []:
        assert http.post("/api/policies/desk/decide", json=body).status_code == 422
    assert http.post("/api/policies/scripted/decide", json={"state": "a"}).status_code == 404


def test_metrics_count_every_process_and_no_caller_can_add_a_series(lab):
    name = 'a"b\\c'
    policy, http = (
        deployed(lab, [row(one["state"], **{name: one["expected"]["q"]}) for one in sure_rows(200)]),
        client(lab),
    )
    policy.decide_many([call(), call(), call(answer="no", confidence=0.6)])
    assert policy.activity().hours[0].acted == 2
    for n in range(3):
        body = {"model": "desk", "state": f"all=own{n}:1", "questions": {f"q{n}": question("all", (f"own{n}", "b"))}}
        assert http.post("/v1/systemone", json=body).json()["x_id"]
    families = {each.name: each.samples for each in text_string_to_metric_families(http.get("/metrics").text)}
    series = {
        tuple(each.labels[k] for k in ("question", "label", "action")): each.value
        for each in families["decisionlab_answers"]
    }
    assert series == {(name, "yes", "act"): 2, (name, "no", "defer"): 1, ("(other)", "", "defer"): 3}
    assert families["decisionlab_policy_acting"][0].value == 1
    assert policy.activity().kept_texts == 3
    assert client(Lab(dlab_bind="0.0.0.0", dlab_open="policies")).get("/metrics").status_code == 403


def test_the_audit_sample_is_drawn_at_its_rate_whatever_the_answer(lab):
    policy = deployed(lab, audit_rate=0.1)
    policy.decide_many([call(confidence=confidence) for confidence in (0.99, 0.6) * 1500])
    rows = policy.traffic.db.rows("SELECT kind, state LIKE '%0.99%', count(*) FROM calls GROUP BY 1, 2")
    kept = {(kind, bool(acted)): n for kind, acted, n in rows}
    assert kept.keys() == {("audit", True), ("audit", False), ("deferred", False)}
    assert 90 < kept["audit", True] < 210 and 90 < kept["audit", False] < 210 and 500 < kept["deferred", False] < 700


@pytest.mark.parametrize("none", [{"audit_rate": 0}, {"audit_days": 0}])
def test_zero_keeps_no_text_not_even_of_feedback(lab, none):
    policy = deployed(lab, **none)
    answered = policy.decide_many([call(), call(confidence=0.6)])
    assert not policy.feedback(answered[0].id, label="no", state=call())
    assert (policy.audits(), policy.health().versions[0].acted, b"secret" in stored_bytes()) == ([], 1, False)
    assert decisionlab.deploy(policy.current.run_id, "desk", replace=True)["keeping"].items() >= {
        (name.removeprefix("audit_"), 0) for name in none
    }


@pytest.mark.parametrize("way", ["time", "setting", "deleting", "limit"])
def test_texts_are_really_deleted_and_the_evidence_stays(lab, monkeypatch, way):
    policy, states = deployed(lab, audit_days=2), [call() for _ in range(40)]
    policy.feedback(policy.decide_many(states)[0].id, label="no")
    label_truly(policy, 5)
    assert b"secret" in stored_bytes()
    if way == "deleting":
        policy.delete()
    elif way == "setting":
        policy.keep(audit_rate=0)
    else:
        later = time.time() + 3 * traffic.DAY * (way == "time")
        monkeypatch.setattr(time, "time", lambda: later)
        monkeypatch.setattr(retention, "MOST_KEPT", 10)
        retention.sweep(policy.traffic)
    left = [state for state in states if state.encode() in stored_bytes()]
    assert left == (states[:1] + states[-15:] if way == "limit" else [])
    assert way == "deleting" or policy.activity().audits[0].audits == 5


def test_an_alarm_stops_every_way_of_calling_until_it_is_resumed(lab):
    policy = deployed(lab)
    policy.decide_many([call() for _ in range(100)])
    assert label_truly(policy).alarm is None
    assert "wrong on" in stop(policy).reason

    def actions():
        http, body = client(Lab()), {"model": "desk", "state": call(), "questions": {"q": question("q")}}
        Path("new.csv").write_text(f"text\n{call()}\n", encoding="utf-8")
        return {
            decisionlab.policy("desk").decide(call()).action,
            http.post("/api/policies/desk/decide", json={"state": call()}).json()["answers"]["q"]["action"],
            http.post("/v1/systemone", json=body).json()["answers"]["q"]["x_action"],
            "act" if decisionlab.apply("desk", "new.csv", "out.csv", lab=lab).acted else "defer",
        }

    assert (actions(), policy.health().condition) == ({"defer"}, "stopped")
    policy.resume()
    assert actions() == {"act"}
    assert label_truly(policy).alarm is None  # the mistakes from before do not raise it again
    assert stop(policy)


def test_neither_a_roll_back_nor_the_same_verdict_nor_a_move_ends_an_alarm(lab):
    deployed(lab, sure_rows(200, 0, 0.8))
    policy = deployed(lab, replace=True)
    stop(policy)
    assert policy.roll_back().alarm
    assert deployed(lab, replace=True).current.alarm
    policy.export("desk.zip")
    assert decisionlab.import_policy("desk.zip", "moved", lab=lab).decide(call()).action == "defer"
    assert deployed(lab, sure_rows(200, 0, 0.7), replace=True).decide(call()).action == "act"
    assert policy.roll_back(2).alarm


def test_skipping_the_mistakes_does_not_hide_them(lab):
    policy = deployed(lab)
    policy.decide_many([call(truth) for truth in ("yes", "no") * 20])
    audits = [
        {"id": one.id, **({"label": "yes"} if "truly yes" in one.state else {"skip": True})}
        for one in policy.audits(40)
    ]
    assert "skipped" in policy.audit(audits).alarm.reason
    [tally] = policy.activity().audits
    assert (tally.audits, tally.wrong, tally.unknown, tally.interval[1] > 0.5) == (20, 0, 20, True)


def test_passing_over_the_mistakes_does_not_hide_them(lab, monkeypatch):
    policy = deployed(lab)
    policy.decide_many([call(truth) for truth in ("yes", "no") * 20])
    right = [{"id": one.id, "label": "yes"} for one in policy.audits(40) if "truly yes" in one.state]
    assert not policy.audit(right).alarm
    assert policy.activity().audits[0].unknown == 20
    assert all("truly no" in one.state for one in policy.audits())
    tomorrow = time.time() + traffic.DAY + 1
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert policy.audit(right[:1]).alarm


def test_audits_that_were_only_looked_at_before_they_expired_are_no_mistakes(lab, monkeypatch):
    policy = deployed(lab, audit_days=2)
    policy.decide_many([call() for _ in range(40)])
    passed_over, first = policy.audits(30)[:2]
    policy.audit([{"id": first.id, "label": "yes"}])
    later = time.time() + 3 * traffic.DAY
    monkeypatch.setattr(time, "time", lambda: later)
    retention.sweep(policy.traffic)
    policy.decide_many([call() for _ in range(3)])
    assert label_truly(policy).alarm is None
    assert [(tally.audits, tally.unknown) for tally in policy.activity().audits] == [(4, 1)]
    assert policy.audit([{"id": passed_over.id, "label": "yes"}]).counted == 1


def test_chosen_labels_by_id_cannot_dilute_the_audits_that_the_lab_hands_out(lab):
    policy = deployed(lab)
    states = [call(truth) for truth in ["yes"] * 1500 + ["yes", "yes", "no"] * 30]
    pleased = [one.id for state, one in zip(states, policy.decide_many(states), strict=True) if "truly yes" in state]
    assert not policy.audit({"id": one, "label": "yes"} for one in pleased).alarm
    assert [(tally.source, tally.unknown) for tally in policy.activity().audits] == [("sent by id", 29)]
    assert label_truly(policy, 30).alarm
    assert {tally.source: tally.audits for tally in policy.activity().audits}["handed out"] == 88


def test_feedback_is_never_an_audit_and_nor_is_a_label_for_a_call_that_was_not_drawn(lab):
    policy = deployed(lab, audit_rate=0.5)
    http = client(Lab(dlab_key="owner", dlab_policy_key="client"))
    ids = [one.id for one in policy.decide_many([call("no") for _ in range(80)])]
    drawn = policy.health().audits_waiting

    def post(route, key, body):
        return http.post(f"/api/policies/desk/{route}", json=body, headers={"Authorization": f"Bearer {key}"})

    kept = [post("feedback", "client", {"id": one, "label": "no"}).json()["kept"] for one in ids]
    assert (sum(kept), policy.activity().audits, policy.current.alarm) == (drawn, [], None)
    assert post("feedback", "client", {"id": ids[kept.index(False)], "label": "no", "state": "a"}).json()["kept"]
    audits = {"audits": [{"id": one, "label": "no"} for one in ids]}
    assert post("audits", "client", audits).status_code == 403
    receipt = post("audits", "owner", audits).json()
    assert (receipt["counted"], len(receipt["not_drawn"]), bool(receipt["alarm"])) == (drawn, 80 - drawn, True)


def test_an_audit_shows_nothing_of_the_answer_and_a_bad_label_stores_nothing(lab):
    policy, http = deployed(lab), client(lab)
    policy.decide_many([call(), call()])
    policy.health()
    first, second = http.get("/api/policies/desk/audits").json()["audits"]
    assert first.keys() == {"id", "state", "questions"}
    assert first["questions"] == {"q": {"instructions": "q", "labels": ["yes", "no"], "open_ended": True}}
    for bad in {"labels": {"r": "yes"}}, {}, {"label": ""}, {"label": " "}, {"lable": "yes"}:
        with pytest.raises(InputError):
            policy.audit([{"id": first["id"], "label": "yes"}, {"id": second["id"], **bad}])
    assert policy.health().audits_waiting == 2
    policy.audit([{"id": first["id"], "label": " YES"}, {"id": second["id"], "label": None}])
    assert [(tally.audits, tally.wrong) for tally in policy.activity().audits] == [(2, 1)]


def test_a_missed_protected_label_raises_the_alarm_while_the_error_is_within_the_bound(lab):
    policy = deployed(lab, sure_rows(400), protect="no")
    policy.decide_many([call("no" if at % 50 == 0 else "yes") for at in range(500)])
    assert "right answer to “q” is “no”" in label_truly(policy).alarm.reason
    assert [(tally.audits, tally.wrong) for tally in policy.activity().audits] == [(500, 10), (10, 10)]


def test_the_webhook_is_told_once_of_figures_alone_and_again_after_a_failure(lab, monkeypatch):
    with (
        mock_server(lambda _: Reply()) as elsewhere,
        mock_server(lambda _: Reply(b"", 307, {"Location": elsewhere.url})) as hook,
    ):
        monkeypatch.setenv("ALARM_WEBHOOK", f"{hook.url}/token")
        policy = deployed(lab := Lab())
        stop(policy)
        hook.respond = lambda _: Reply()
        for _ in range(2):
            tell_webhook(PolicyStore(lab.settings))
    assert ([request.path for request in hook.requests], elsewhere.requests) == (["/token"] * 2, [])
    body = hook.requests[1].body
    assert body.keys() == {"event", "policy", "version", "raised", "audits", "wrong", "limit", "text"}
    assert body["policy"] == "desk" and not any(word in str(body) for word in ("secret", "yes", "“q”"))


def test_a_shift_shows_with_no_labels_and_goes_when_the_traffic_is_back(lab):
    policy = deployed(lab, audit_rate=0)

    def warnings_after(**calls):
        policy.decide_many([call(answer=answer, **calls.get("how", {})) for answer in calls["answers"] * 250])
        return " ".join(policy.health().warnings)

    assert warnings_after(answers=("yes", "no")) == ""
    assert "mix of answers" in warnings_after(answers=("yes", "yes"))
    assert "were deferred" in warnings_after(answers=("yes", "no"), how={"confidence": 0.6})
    assert warnings_after(answers=("yes", "no")) == ""


def test_a_policy_answers_although_its_counts_cannot_be_written(lab, caplog):
    policy = deployed(lab)
    policy.decide(call())
    with closing(sqlite3.connect(policy.traffic.db.path)) as other:
        other.execute("DROP TABLE calls")
    assert policy.decide(call()).action == "act"
    with pytest.raises(decisionlab.LabError, match="counts and audits"):
        policy.health()
    assert "not being counted" in caplog.text


def test_the_alarm_is_quick_after_a_good_stretch_and_rarely_false():
    random = np.random.default_rng(0)

    def stop_at(errors, bound=0.05):
        breach = find_breach(np.ones(len(errors)), random.random(len(errors)) < errors, bound)
        return breach.stop if breach else np.inf

    for error, delay in (0.1, 250), (0.15, 90), (0.25, 40):
        assert np.median([stop_at(np.repeat([0.03, error], 500)) for _ in range(400)]) - 500 <= delay
    for bound in 0.01, 0.05, 0.2:
        assert np.mean([stop_at(np.full(1000, bound), bound) < np.inf for _ in range(600)]) <= 0.05
    wrong = random.random(1000) < 0.15  # five answers a case that are all right or all wrong are worth no more than one
    assert find_breach([5] * 1000, 5 * wrong, 0.05, most=5) == find_breach([1] * 1000, wrong, 0.05)
    assert find_breach([1] * 1000, wrong, 0.05)


def test_the_commands_audit_stop_resume_and_roll_back(lab):
    def command(*arguments, typed=""):
        done = CliRunner().invoke(app, ["policies", *arguments], input=typed, catch_exceptions=False)
        return done.exit_code, done.output

    deployed(lab)
    policy = deployed(lab, replace=True)
    policy.decide_many([call("no") for _ in range(8)])
    policy.health()
    said = command("audit", "desk", typed="?\nno\n-\n!\nno\nno\nno\nno\n\n")[1]
    assert all(part in said for part in ("yes, no", "now defers everything", "Labelled 7; 1 are waiting"))
    assert command("status", "desk")[0] == 1 and "stopped" in command("list")[1]
    assert "does not act" in command("rollback", "desk")[1]
    assert "acts again" in command("resume", "desk")[1]
    assert "keeps no text" in command("keep", "desk", "--audit-days", "0")[1]
    assert command("export", "desk")[0] == command("import", "desk.policy.zip", "--name", "twin")[0] == 0
    assert [each["health"]["condition"] for each in json.loads(command("list", "--json")[1])] == ["acting"] * 2


def test_a_mistyped_audit_counts_only_if_it_is_confirmed(lab):
    policy = deployed(lab)
    policy.decide_many([call(), call()])
    policy.health()
    said = CliRunner().invoke(app, ["policies", "audit", "desk"], input="yse\n\nYES\nmaybe\ny\n").output
    [tally] = policy.activity().audits
    assert (said.count("new label?"), tally.audits, tally.wrong) == (2, 2, 1)


def test_feedback_that_overtakes_its_call_does_not_displace_the_audit(lab):
    policy, elsewhere = deployed(lab), Audits(traffic.Traffic(PolicyStore(lab.settings)))
    elsewhere.feedback("desk", Feedback(id=policy.decide(state := call()).id, label="no", state="another text"))
    assert [each.state for each in policy.audits()] == [state]
