import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.checkpoints import keyword_model
from support.decisions import DECISION, QUESTIONS
from support.server import wait_until


def decide(http, **fields):
    return http.post("/api/decide", json=DECISION | fields)


def cards(http):
    return http.get("/api/status").json()["models"]


def test_status_lists_the_models_in_comparison_order(http):
    status = http.get("/api/status").json()
    assert status["order"] == [
        *("lightdec_arthur", "lightdec_v2", "reflux_laya", "laya", "nli_base", "nli_xsmall", "embed"),
        *("good", "picky"),
    ]
    assert status["models"]["good"]["status"] == "ready"
    assert status["models"]["laya"]["skipped"] and "LOAD_ORDER" in status["models"]["laya"]["error"]
    assert Path(status["env"]["models_dir"]).name == "models"
    assert http.get("/api/health").json() == {"ok": True}


def test_a_decision_keeps_option_order_and_every_model_gets_a_result(http):
    results = decide(http).json()["results"]
    answers = results["good"]["answers"]
    assert [answer["choice"] for answer in answers.values()] == ["3", "1", "true"]
    assert list(answers["team"]["probs"]) == ["20", "3", "1"]
    assert results.keys() == cards(http).keys() and list(results["laya"]) == ["error"]


def test_a_repeated_key_runs_once_and_an_unknown_one_is_refused(http):
    lines = http.post("/api/stream", json={"decisions": [DECISION], "models": ["good", "good"]}).text.splitlines()
    assert len(lines) == 1
    refused = decide(http, models=["god"])
    assert (refused.status_code, refused.json()) == (
        422,
        {"error": "Unknown model 'god'. Did you mean 'good'?", "place": ["models"]},
    )


def test_a_model_that_throws_spoils_only_its_own_answer(http):
    results = decide(http, state="boom", models=["picky", "good"]).json()["results"]
    assert "error" in results["picky"] and "answers" in results["good"]
    assert "answers" in decide(http, models=["picky"]).json()["results"]["picky"]


def test_a_state_cut_short_is_flagged(http):
    results = decide(http, state="word " * 30, models=["picky", "good"]).json()["results"]
    assert [flag["kind"] for flag in results["picky"]["answers"]["team"]["flags"]] == ["state"]
    assert results["good"]["answers"]["team"]["flags"] == []


def test_a_broken_folder_gets_an_error_card_and_loads_once_mended(http, tmp_path):
    code = keyword_model(tmp_path / "models/New One") / "arthur_modeling.py"
    trusted = code.read_bytes()
    code.write_bytes(trusted + b"# changed\n")
    assert http.post("/api/reload/new_one").status_code == 200
    wait_until(lambda: cards(http)["new_one"]["status"] == "error")
    assert "TRUSTED_MODELING_SHA256" in cards(http)["new_one"]["remedy"]
    code.write_bytes(trusted)
    http.post("/api/reload/new_one")
    wait_until(lambda: cards(http)["new_one"]["status"] == "ready")
    assert cards(http)["good"]["status"] == "ready"


def test_a_card_follows_its_folder(make_client, tmp_path, monkeypatch):
    monkeypatch.setattr("decisionlab.backends.handle._COPYING_SECONDS", 0)
    http, folder = make_client(), tmp_path / "models/good"

    def settled(key):
        return wait_until(lambda: (status := cards(http)[key]["status"]) != "loading" and status)

    (folder / "model.safetensors").rename(tmp_path / "aside")
    assert settled("good") == "error"
    (tmp_path / "aside").rename(folder / "model.safetensors")
    assert settled("good") == "ready"
    folder.rename(tmp_path / "models/better")
    assert "good" not in cards(http) and "better" in cards(http)
    shutil.rmtree(tmp_path / "models/picky")
    assert "picky" not in cards(http)


def test_demos_and_groups_agree(http):
    groups = http.get("/api/groups").json()
    for group in groups:
        demos = http.get("/api/demos", params={"group": group["id"]}).json()
        assert (len(demos), sum(len(demo["questions"]) for demo in demos)) == (group["demos"], group["questions"])
    demos = http.get("/api/demos").json()
    assert len(demos) == sum(group["demos"] for group in groups)
    assert demos[0].keys() == {"id", "group", "title", "state", "questions", "references", "high_stakes"}


def test_the_stream_gives_a_line_for_each_answer_then_the_intervals(http):
    demos = [{"demo": demo["id"]} for demo in http.get("/api/demos?group=triage").json()]
    reply = http.post("/api/stream", json={"decisions": [*demos, DECISION], "models": ["good"], "score": True})
    *answers, last = map(json.loads, reply.text.splitlines())
    assert [line["index"] for line in answers] == list(range(7))
    assert answers[-1]["result"]["answers"] == decide(http).json()["results"]["good"]["answers"]
    assert len(last["summary"]["measures"]["top_prob"]["intervals"]["good"]) == 101


def test_work_past_the_time_limit_stops(make_client, tmp_path):
    keyword_model(tmp_path / "models/good", delay=0.1)
    results = decide(make_client(max_decide_seconds=0.05), models=["good", "picky"]).json()["results"]
    assert results["picky"] == {"error": "Stopped at the time limit of 0.05 s."}


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "/api/decide", "{", 422),
        ("POST", "/api/decide", "[]", 422),
        ("POST", "/api/decide", json.dumps({"questions": QUESTIONS}), 422),
        ("POST", "/api/decide", json.dumps(DECISION | {"models": [1]}), 422),
        ("POST", "/api/decide", json.dumps(DECISION | {"models": ["../models/good"]}), 422),
        ("POST", "/api/stream", json.dumps({"decisions": [DECISION] * 201}), 422),
        ("POST", "/api/stream", json.dumps({"decisions": [{"demo": "none"}]}), 404),
        ("POST", "/api/reload/none", "", 404),
        ("GET", "/api/demos?group=none", "", 404),
        ("GET", "/api/jobs/none", "", 404),
        ("GET", "/api/decide", "", 405),
        ("GET", "/static/%2e%2e/lab.py", "", 404),
        ("GET", "/static/%00", "", 404),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_error_has_one_shape(http, method, path, body, status):
    reply = http.request(method, path, content=body)
    assert (reply.status_code, reply.json().keys() - {"place"}) == (status, {"error"})


FIELDS = st.sampled_from(
    "state questions models decisions demo run case score type criteria upload name env task policies seeds limit "  # noqa: SIM905
    "action episode_id mock personas base64 model threshold max_error good choice noul debugml".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | FIELDS | st.just(QUESTIONS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(body=st.dictionaries(FIELDS, VALUES, max_size=5), name=st.sampled_from(["debugml", "0", "%00", "-1"]))
def test_no_body_gives_a_server_error_on_any_route(http, routes, body, name):
    for method, template in routes:
        path = "/".join(name if part.startswith("{") else part for part in template.split("/"))
        assert http.request(method, path, content=json.dumps(body)).status_code < 500, (method, path)
