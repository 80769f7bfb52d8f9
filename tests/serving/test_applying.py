"""A policy on a file: `apply`, and the gate."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import decisionlab
from decisionlab.cli import app
from decisionlab.datasets import read_table
from decisionlab.errors import InputError
from decisionlab.studies.policies import applying
from support.asking import trusting_lab
from support.checkpoints import keyword_model
from support.helpdesk import tickets, write_csv
from support.mock_http import Reply, mock_server
from support.providers import jev, list_server
from support.ray_cluster import LOOPBACK_ONLY, ray_cluster
from support.scripted import row, scripted_lab, sure_rows, write_rows
from support.server import client, wait_until
from support.tickets import write_tickets


@pytest.fixture
def lab(monkeypatch):
    lab = scripted_lab(monkeypatch)
    decisionlab.deploy(decisionlab.run(write_rows(sure_rows(200)), lab=lab)["run_id"], "desk", audit_rate=1)
    return lab


def write(rows, path="in.csv"):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def read(path):
    return read_table(Path(path).read_bytes(), path)


def many(count):
    return write([["text"], *([f"row {n} of many all=yes:0.{99 - n % 2 * 40}"] for n in range(count))])


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
def test_the_table_comes_back_whole_with_the_answers(lab, ending):
    rows = [
        ["007", "it is so all=yes:0.99"],
        ["008", ""],
        ["009", "not so sure all=no:0.6"],
        ["010", "no script at all"],
    ]
    applied = decisionlab.apply("desk", write([["zip", "text"], *rows]), f"out.{ending}", lab=lab)
    table = read(f"out.{ending}")
    assert table.columns == ["zip", "text", "answer", "confidence", "action", "reason"]
    assert [cells[:2] for cells in table.rows] == rows
    assert [(cells[2] or None, cells[4]) for cells in table.rows] == [("yes", "act"), *[(None, "defer")] * 3]
    assert [str(cells[5])[:12] for cells in table.rows[1:]] == ["The row has ", "Its top_prob", "It could not"]
    assert (applied.acted, applied.deferred, applied.failed) == (1, 3, 1)


def test_fields_come_from_the_columns_of_their_names_and_each_question_gets_its_columns(lab):
    cases = [
        row({"Subject": f"s {n}", "body": one["state"]}, a=one["expected"]["q"], b=one["expected"]["q"])
        for n, one in enumerate(sure_rows(200))
    ]
    decisionlab.deploy(decisionlab.run(write_rows(cases), lab=lab)["run_id"], "two")
    file = write([["BODY", "id", "subject"], ["a=yes:0.99 b=no:0.6", "1", "hello"]])
    decisionlab.apply("two", file, "out.jsonl", lab=lab)
    [found] = read("out.jsonl").records()
    assert (found["a answer"], found["b answer"], found["b action"]) == ("yes", None, "defer")
    with pytest.raises(InputError, match="several questions"):
        _ = decisionlab.policy("two", lab=lab).decide({"Subject": "s", "body": "all=yes:1"}).value


def test_it_carries_on_after_a_stop_and_a_torn_journal_without_counting_twice(lab, monkeypatch):
    monkeypatch.setattr(applying, "MAX_BATCH", 10)

    def interrupt(_step, done=0, _total=0):
        if done >= 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        decisionlab.apply("desk", many(100), "out.csv", lab=lab, progress=interrupt)
    [journal] = Path("data").rglob("*.jsonl")
    assert not Path("out.csv").exists() and b"many" not in journal.read_bytes()
    journal.write_bytes(journal.read_bytes() + b'[["yes",0.9')
    assert decisionlab.apply("desk", "in.csv", "out.csv", lab=lab).resumed_after == 54
    assert decisionlab.apply("desk", "in.csv", "again.csv", lab=lab, watch=False).resumed_after == 0
    assert Path("out.csv").read_bytes() == Path("again.csv").read_bytes()
    [version] = decisionlab.policy("desk").health().versions
    assert (version.acted, version.deferred) == (50, 50)


def test_an_alarm_in_the_middle_leaves_no_row_acted_on(lab, monkeypatch):
    monkeypatch.setattr(applying, "MAX_BATCH", 10)
    policy = decisionlab.policy("desk", lab=lab)
    ids = [one.id for one in policy.decide_many(["all=yes:1"] * 10)]

    def audit(_step, done=0, _total=0):
        if done >= 20:
            policy.audit({"id": one, "label": "no"} for one in ids)

    applied = decisionlab.apply("desk", many(60), "out.csv", lab=lab, progress=audit)
    assert (applied.acted, "wrong on" in applied.warning) == (0, True)


def test_bad_requests_are_refused_before_any_work(lab):
    write([["subject", "body"], ["a subject of some words", "a body of some more words"]])
    for out, named in (
        ("in.csv", "file that is read"),
        ("no/out.csv", "folder"),
        ("o.txt", "must end"),
        ("o.csv", "one text"),
    ):
        with pytest.raises(InputError, match=named):
            decisionlab.apply("desk", "in.csv", out, lab=lab)


def test_the_page_applies_in_a_job_and_writes_no_file(lab):
    http = client(lab)
    upload = http.post("/api/uploads", params={"name": 'é"x.csv'}, content=Path(many(9)).read_bytes()).json()["upload"]
    job = http.post("/api/policies/desk/apply", json={"upload": upload, "format": "jsonl", "watch": False}).json()
    result = wait_until(lambda: http.get(f"/api/jobs/{job['id']}").json().get("result"))
    reply = http.get(result["address"])
    assert [json.loads(line)["answer"] for line in reply.text.splitlines()[:2]] == ["yes", None]
    assert reply.headers["content-disposition"].endswith("%C3%A9%22x-desk.jsonl")
    assert not any(b"of many" in path.read_bytes() for path in Path("data").rglob("*") if path.is_file())


def test_a_cluster_gives_the_same_table_from_the_policy_s_own_copy_and_learnt_rows_are_no_audits(monkeypatch):
    for name, value in LOOPBACK_ONLY.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # in case Ray was imported earlier
    file = write_csv("all.csv", tickets(400))
    decisionlab.train(file, "models/router", learner="arthur", hold_back=200)
    decisionlab.deploy(decisionlab.run(file, "router")["run_id"], "router-policy", audit_rate=1)
    shutil.rmtree("models/router")
    with ray_cluster() as address:
        done = CliRunner().invoke(app, ["apply", "router-policy", str(file), "--out", "spread.csv", "--ray", address])
    assert done.exit_code == 0, done.output
    local = decisionlab.apply("router-policy", file, "local.csv", watch=False)
    assert local.acted > 300 and Path("spread.csv").read_bytes() == Path("local.csv").read_bytes()
    policy = decisionlab.policy("router-policy")
    assert (policy.health().versions[0].acted, policy.activity().kept_texts) == (local.acted, 200)


def test_the_gate_takes_a_policy(lab):
    def gate(labels):
        file = write([["text", "q"], *([f"row {n} all=yes:0.99", label] for n, label in enumerate(labels))])
        done = CliRunner().invoke(app, ["run", file, "--gate", "--policy", "desk", "--json"])
        return done.exit_code, " ".join(json.loads(done.stdout)["gate"]["models"]["desk"]["reasons"])

    assert gate(["yes"] * 99) == (0, "")
    assert gate(["yes"] * 90 + ["something new"] * 10) == (
        1,
        "It is wrong on 10 of the 100 answers (10.0%) it acts on; the limit is 5%.",
    )
    policy = decisionlab.policy("desk", lab=lab)
    policy.audit({"id": one.id, "label": "no"} for one in policy.decide_many(["all=yes:1"] * 10))
    assert "defers everything" in gate(["yes"] * 99)[1]


def test_a_cascade_s_server_that_is_down_holds_up_only_what_reaches_it(tmp_path):
    keyword_model(tmp_path / "models/near", window=4)
    easy = [(f"{team} ticket {n}", team) for n in range(100) for team in ("billing", "login")]
    hard = [(f"this long ticket {n} is about {team}", team) for n in range(100) for team in ("billing", "login")]
    with mock_server(jev) as hosted:
        list_server(hosted.url)
        run_id = decisionlab.run(write_tickets(rows=easy + hard), "near,far", lab=trusting_lab())["run_id"]
        decisionlab.deploy(run_id, "desk", cascade=True)
        file = write([["text"], ["login ticket 900"], ["this long ticket 900 is about login"]])
        assert decisionlab.apply("desk", file, "out.csv", lab=trusting_lab()).acted == 2
        hosted.respond = lambda _: Reply({}, 401)
        http, local = client(trusting_lab()), decisionlab.policy("desk", lab=trusting_lab())
        for [state], action in zip(read(file).rows, ("act", "defer"), strict=True):
            [served] = http.post("/api/policies/desk/decide", json={"state": state}).json()["answers"].values()
            assert served["action"] == local.decide(state).action == action
