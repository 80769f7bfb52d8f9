"""Whole jobs: from Python, by replay, by a model, in the terminal and over HTTP, through to a served policy."""

import csv
import io
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import decisionlab
from decisionlab import Lab
from decisionlab.cli import app
from decisionlab.errors import InputError
from decisionlab.settings import load_settings
from decisionlab.store import open_store
from decisionlab.studies.labelling import SKIP, LabellingJob, jobs, label, write_labelled
from decisionlab.studies.runs.report import report
from support.messages import TOPICS, messages, topic_of, write_messages
from support.mock_http import Reply, mock_server
from support.providers import jev, list_server
from support.server import client, wait_until
from support.tickets import add_models


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def unlabelled(count=400):
    return write_messages([row[:1] for row in messages(count)], header=["text"])


def test_a_replay_ends_in_a_run_whose_policy_serves_the_very_model_that_was_proved(encoder, lab, store):
    file = write_messages(messages(400))
    found = label(file, replay="team", budget=90, max_error=0.1, encoder=encoder, out="out.csv", lab=lab)
    run_id, verdict = found["run_id"], found["verdict"]
    assert (found["labels_used"] <= 90, verdict["coverage"] > 0.9) == (True, True)
    assert [run.id for run in store.list()] == [run_id]

    policy = decisionlab.deploy(run_id, "desk")
    [rule], proved = policy["rules"], found["proof"]["questions"]["team"]["steps"]
    assert (rule["steps"], rule["coverage"]) == (list(proved.values()), verdict["coverage"])
    served = Lab()
    served.require([verdict["model"]])
    http, written = client(served), {row["text"]: row for row in read_csv(Path("out.csv").read_text("utf-8"))}
    exported = read_csv(http.get(f"/api/runs/{run_id}/export?format=csv").text)
    for row in [*exported[:10], *sorted(exported, key=lambda row: float(row["confidence"]))[:10]]:
        body = {"model": "desk", "state": row["text"], "questions": {"team": rule["questions"][0]["question"]}}
        answer = http.post("/v1/systemone", json=body).json()["answers"]["team"]
        assert answer["x_action"] == row["action"] == written[row["text"]]["team (action)"]
        assert answer["probabilities"] == pytest.approx(json.loads(row["probabilities"]), abs=1e-4)
    assert sum(row["team (given by)"] == "replay" for row in written.values()) == found["labels_used"]

    with pytest.raises(InputError, match="fixed before its rows were labelled"):
        report(store, run_id, 0.2)
    for path in ("export?max_error=0.2", "cases/0?max_error=0.2", "cascade?max_error=0.2"):
        assert "fixed before" in http.get(f"/api/runs/{run_id}/{path}").json()["error"]
    assert [(part["cascade"], part["points"]) for part in decisionlab.cascade(run_id)["parts"]] == [(None, [])]


def test_a_function_labels_a_choice_a_yes_and_a_score(encoder, lab):
    questions = {
        "team": {"type": "choice", "criteria": list(TOPICS)},
        "money": {"type": "noul", "instructions": "Is it about money?"},
        "urgency": {"type": "score", "criteria": [1, 2, 3]},
    }

    def labeller(state, name, question):
        topic = topic_of(state)
        return {"team": topic.upper(), "money": topic == "billing", "urgency": list(TOPICS).index(topic) + 1}[name]

    found = label(unlabelled(), labeller, questions=questions, max_error=0.2, protect="none", encoder=encoder, lab=lab)
    assert [part["coverage"] > 0.8 for part in found["verdict"]["parts"]] == [True] * 3


def test_skips_cannot_flatter_a_proof_and_a_wrong_word_is_named(encoder, lab):
    def labeller(state, name, question):
        return SKIP if "mona" in state or "kabo" in state or "liti" in state else topic_of(state)

    found = label(unlabelled(), labeller, options=TOPICS, budget=120, encoder=encoder, lab=lab)
    assert (found["verdict"]["qualifies"], found["proof"]["skipped"] > 0) == (False, True)
    with pytest.raises(InputError, match=r"Unknown label 'biling'. Did you mean 'billing'"):
        label(unlabelled(), lambda *_: "biling", options=TOPICS, encoder=encoder, lab=lab)


def test_a_model_as_the_labeller_bounds_disagreement_and_says_so(encoder, monkeypatch):
    add_models(monkeypatch, good={}, other={})
    file = write_messages([(f"{topic} {text}",) for text, topic in messages(400)], header=["text"])
    how = {"options": TOPICS, "max_error": 0.1, "encoder": encoder}
    with pytest.raises(InputError, match="its own labels"):
        label(file, "good", budget=90, models="good", **how)
    found = label(file, "good", budget=90, models="other", **how)
    assert "disagrees with good on at most 10%" in found["verdict"]["headline"]
    assert "not error" in found["verdict"]["caveat"]
    assert found["verdict"]["parts"][0]["models"]["other"]["coverage"] > 0.9
    assert decisionlab.deploy(found["run_id"], "desk")["labeller"] == "good"


def test_a_replay_in_the_terminal_proves_a_remote_model_and_outlasts_its_outage(encoder, monkeypatch, caplog):
    def invoke(*more):
        how = ["--budget", "90", "--max-error", "0.1", "--encoder", encoder, "--out", "out.csv", "--json"]
        return CliRunner().invoke(app, ["label", str(file), "--models", "far", *how, *more])

    def failing(request):
        return (
            Reply({"error": "Out of credit."}, 400)
            if set(request.body["state"].split()) & set(TOPICS)
            else jev(request)
        )

    add_models(monkeypatch, good={})
    file = write_messages([(f"{topic} {text}", topic) for text, topic in messages(400)])
    with mock_server(failing) as server:
        list_server(server.url)
        assert "far does not answer" in str(invoke("--replay", "team").exception)
        server.respond = jev
        found = json.loads(invoke("--replay", "team").stdout)
        with open_store(load_settings()) as store:
            stopped = jobs(store)[1].id
        resumed = json.loads(invoke("--job", stopped, "--labeller", "good").stdout)
    assert f"This sends at most 200 calls to {server.url.removeprefix('http://')}." in caplog.text
    for each in found, resumed:
        assert (each["labels_used"] <= 90, each["models"]["far"]["failed"]) == (True, 0)
        assert each["verdict"]["parts"][0]["models"]["far"]["coverage"] > 0.9
    with open_store(load_settings()) as store:  # the server is gone
        write_labelled(LabellingJob(Lab(), store, stopped), written := io.BytesIO(), "csv")
    assert len(read_csv(written.getvalue().decode())) == 400


def test_the_terminal_keeps_its_labels_and_takes_them_up_again(encoder):
    def typed(*lines):
        arguments = ["label", str(unlabelled()), "--encoder", encoder, "--out", "out.csv"]
        done = CliRunner().invoke(app, arguments, input="\n".join(lines), catch_exceptions=False)
        given = [row["label (given)"] for row in read_csv(Path("out.csv").read_text("utf-8"))]
        return done.stderr, sorted(filter(None, given))

    said, given = typed("billing, shipping, login", "1", "ing", "ship", "/none", "/skip", "3", "/undo", "/finish")
    assert "Which of these? billing, shipping" in said
    assert "There is no proof" in said
    assert given == ["billing", "none of these", "shipping", "skipped"]
    _, given = typed("/rename shipping = billing", "/add spam", "spam", "/quit")
    assert given == ["billing", "billing", "none of these", "skipped", "spam"]


def test_a_shared_lab_keeps_a_job_in_memory(encoder, monkeypatch):
    monkeypatch.setattr("decisionlab.studies.labelling.tasks.choose_encoder", lambda states: encoder)
    http = client(lab := Lab(dlab_bind="0.0.0.0"))
    upload = http.post("/api/uploads?name=m.csv", content=unlabelled().read_bytes()).json()["upload"]
    assert http.post("/api/labelling", json={"upload": upload, "encoder": "/etc"}).status_code == 403
    view = http.post("/api/labelling", json={"upload": upload}).json()
    path = f"/api/labelling/{view['id']}"
    clusters = wait_until(lambda: http.get(f"{path}/clusters?count=3").json())
    assert sorted(topic_of(" ".join(cluster["words"][:1])) for cluster in clusters) == sorted(TOPICS)

    def give(count):
        for _ in range(count):
            shown = wait_until(lambda: http.get(path).json()["next"])
            http.post(f"{path}/label", json=shown | {"key": topic_of(shown["state"])}).raise_for_status()

    http.post(f"{path}/questions", json={"questions": [{"name": "team", "options": [{"label": t} for t in TOPICS]}]})
    give(15)
    http.post(f"{path}/prove", json={"max_error": 0.2})
    give(1)
    while not http.get(path).json()["proof"]["questions"][0]["coverage"]:  # the rows taught on vary with the fits' pace
        give(1)
    view = http.post(f"{path}/finish").json()
    assert (view["in_memory"], http.get(f"/api/runs/{view['run_id']}").json()["verdict"]["qualifies"]) == (True, True)
    rows = read_csv(http.get(f"{path}/file").text)
    assert (len(rows), sum(row["team (given by)"] == "person" for row in rows)) == (400, view["labels_used"])
    assert (http.get("/api/labelling").json(), list(lab.settings.dlab_data.rglob("*.*"))) == ([], [])
    http.delete(path)
    assert http.get(path).status_code == 404
