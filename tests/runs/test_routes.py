import csv
import io
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import decisionlab
from decisionlab import Lab
from support.server import client, wait_until
from support.stalling import stalling
from support.tickets import add_models, ticket_rows, write_tickets


def upload(http, path):
    reply = http.post("/api/uploads", params={"name": path.name}, content=path.read_bytes())
    assert reply.status_code == 201
    return reply.json()["upload"]


def ended(http, started):
    assert started.status_code == 202, started.text
    job = f"/api/jobs/{started.json()['id']}"
    wait_until(lambda: http.get(job).json()["status"] != "running")
    return http.get(job).json()


def finished_run(http, path, **options):
    job = ended(http, http.post("/api/runs", json={"upload": upload(http, path), **options}))
    return f"/api/runs/{job['result']['run_id']}"


def test_an_upload_is_previewed_and_run_to_the_verdict_of_python(lab, tickets):
    http = client(lab)
    preview = http.post("/api/preview", json={"upload": upload(http, tickets)}).json()
    assert (preview["text_columns"], preview["label_columns"], preview["rows"]) == (["text"], ["team"], 150)
    found = http.get(finished_run(http, tickets)).json()
    assert found["verdict"] == decisionlab.run(tickets, lab=lab)["verdict"]
    assert [run["headline"] for run in http.get("/api/runs").json()] == [found["headline"]] * 2


def test_questions_sent_as_text_keep_their_order(lab):
    http, path = client(lab), write_tickets(rows=[("It is 10", "10"), ("It is 2", "2")])
    run = finished_run(http, path, questions='{"n": {"type": "choice", "criteria": {"10": "ten", "2": "two"}}}')
    assert list(http.get(f"{run}/cases/0").json()["questions"]["n"]["criteria"]) == ["10", "2"]


def test_the_cases_behind_a_figure_come_in_pages_with_confident_mistakes_first(lab, tickets):
    http = client(lab)
    run = finished_run(http, tickets)
    wrong = round(150 * (1 - http.get(run).json()["models"]["noisy"]["accuracy"]))
    pages = [http.get(f"{run}/cases", params={"model": "noisy", "limit": 100, "offset": at}).json() for at in (0, 100)]
    answers = [row["answers"]["noisy"] for page in pages for row in page["rows"]]
    assert [answer["correct"] for answer in answers] == [False] * wrong + [True] * (150 - wrong)
    confidences = [answer["confidence"] for answer in answers[:wrong]]
    assert confidences == sorted(confidences, reverse=True)
    mixed = http.get(f"{run}/cases", params={"model": "good", "reference": "login", "choice": "billing"}).json()
    assert mixed["total"] == 10 and all("strange" in row["text"] for row in mixed["rows"])


def test_a_stored_case_runs_again_by_its_number_with_all_its_options(lab):
    http = client(lab)
    run = finished_run(http, write_tickets(rows=[(f"About topic{n}", f"topic{n}") for n in range(60)]))
    stored = http.get(f"{run}/cases/7").json()
    item = {"run": run.rpartition("/")[2], "case": 7}
    again = json.loads(http.post("/api/stream", json={"decisions": [item], "models": ["good"]}).text)
    assert again["result"]["answers"] == stored["results"]["good"]["answers"]
    assert http.post("/api/probes", json=item | {"models": "good"}).json()["probes"][0]["models"]["good"]["rate"] == 0
    for case in (60, -1, "x", "9" * 30):
        assert http.post("/api/stream", json={"decisions": [item | {"case": case}]}).status_code == 404


def test_a_run_can_be_found_again_cancelled_and_resumed_while_decisions_go_on(monkeypatch, tickets):
    add_models(monkeypatch, slow={})
    http = client(lab := Lab())
    monkeypatch.setattr(lab, "ask", stalling(lab.ask))
    started = http.post("/api/runs", json={"upload": upload(http, tickets)})
    run = f"/api/runs/{started.json()['run_id']}"
    wait_until(lambda: http.get(run).json()["progress"]["done"] == 3)
    decision = {"state": "a login matter", "questions": {"q": {"type": "choice", "criteria": ["billing", "login"]}}}
    assert http.post("/api/decide", json=decision).json()["results"]["slow"]["answers"]["q"]["choice"] == "login"
    assert (http.post(f"{run}/resume").status_code, http.delete(run).status_code) == (429, 429)
    http.post(f"/api/jobs/{http.get(run).json()['job']['id']}/cancel")
    assert ended(http, started)["status"] == "cancelled"
    assert (http.get(run).json()["status"], http.get(run).json()["verdict"]) == ("stopped", None)
    ended(http, http.post(f"{run}/resume"))
    assert http.get(run).json()["verdict"]["coverage"] == 0.8
    assert (http.delete(run).status_code, http.get(run).status_code) == (200, 404)


def test_probes_on_a_run_are_kept_with_it(lab, tickets):
    http = client(lab)
    run = finished_run(http, tickets)
    probed = ended(http, http.post(f"{run}/probes", json={"limit": 20}))["result"]
    assert probed["cases"] == 20 and http.get(run).json()["probes"] == probed


def test_a_shared_lab_stores_and_lists_nothing(lab, tickets):
    own = decisionlab.run(tickets, lab=lab, limit=5)["run_id"]
    files = {path: path.read_bytes() for path in Path(os.environ["DLAB_DATA"]).rglob("*") if path.is_file()}
    http = client(Lab(dlab_bind="0.0.0.0", dlab_open="models"))
    run = finished_run(http, tickets)
    assert len(run.rpartition("/")[2]) == 32
    assert http.get(run).json()["verdict"]["qualifies"] and http.get(f"{run}/export").status_code == 200
    assert http.get("/api/runs").json() == []
    assert [http.get(f"/api/runs/{other}").status_code for other in (own, "latest", "1")] == [404] * 3
    assert {path: path.read_bytes() for path in Path(os.environ["DLAB_DATA"]).rglob("*") if path.is_file()} == files


def test_uploads_are_capped_one_by_one_and_together(lab, tickets):
    size = tickets.stat().st_size
    http = client(Lab(max_upload_bytes=size))
    assert http.post("/api/uploads", content=b"x" * (size + 1)).status_code == 413
    ids = [upload(http, tickets) for _ in range(4)]
    assert [http.post("/api/preview", json={"upload": one}).status_code for one in ids] == [404, 200, 200, 200]
    assert http.post("/api/preview", json={"upload": str(tickets.resolve())[-90:]}).status_code == 404


def test_the_csv_holds_every_answer_and_keeps_formulas_as_text(lab):
    formulas = [
        ('=HYPERLINK("x")', "=1+1"),
        ("@SUM(A1)", "+login"),
        ("-2+3", "-1"),
        ("＝1", "007"),
        ("Größe\n2", "TRUE"),
    ]
    http = client(lab)
    run = finished_run(http, write_tickets(rows=formulas + ticket_rows(150)), models=["good"])
    reply = http.get(f"{run}/export", params={"format": "csv"})
    assert reply.content.startswith("\N{BYTE ORDER MARK}".encode())
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))
    assert [(row["text"], row["reference"]) for row in rows[:5]] == [
        ('\'=HYPERLINK("x")', "'=1+1"),
        ("'@SUM(A1)", "'+login"),
        ("'-2+3", "-1"),
        ("'＝1", "007"),
        ("Größe\n2", "TRUE"),
    ]
    found = http.get(run).json()
    assert sum(int(row["correct"]) for row in rows) / 155 == pytest.approx(
        found["models"]["good"]["accuracy"], abs=1e-5
    )
    assert sum(row["action"] == "act" for row in rows) == found["verdict"]["parts"][0]["models"]["good"]["acted"] > 0
    assert sum(json.loads(rows[0]["probabilities"]).values()) == pytest.approx(1, abs=1e-4)


VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
FIELDS = "models limit seed max_error measure text_column label_column questions model tag low only offset format case"


def test_no_request_gives_a_server_error(lab):
    http, tickets = client(lab), write_tickets(count=6)
    run, held = finished_run(http, tickets), upload(http, tickets)

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(st.sampled_from(FIELDS.split()), VALUES | st.lists(VALUES, max_size=2), max_size=2))
    def fuzz(fields):
        for path in ("/api/runs", "/api/preview", "/api/probes", f"{run}/probes"):
            assert http.post(path, json={"upload": held, "run": run[10:], **fields}).status_code < 500
        for path in (run, f"{run}/cases", f"{run}/export", f"{run}/cases/{2**70}"):
            assert http.get(path, params=fields).status_code < 500

    fuzz()
