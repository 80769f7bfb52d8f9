"""Every study through a remote model that answers under another name than it was asked by."""

import itertools
import json
import re

import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.backends.remote import rate_limit
from decisionlab.decisions import Limits, parse_decision
from decisionlab.errors import ModelError
from decisionlab.studies.batches import GIVE_UP_AFTER, ask_all
from decisionlab.studies.jobs import silent
from decisionlab.studies.model_set import local_models, plan_calls
from decisionlab.studies.survey import Survey, build_survey
from decisionlab.web.app import create_app
from decisionlab.web.context import Context
from support.asking import QUESTIONS, STATE, trusting_lab
from support.checkpoints import keyword_model
from support.cli import cli
from support.helpdesk import DESCRIBED, tickets, write_csv
from support.mock_http import Reply, mock_server, running
from support.providers import RateLimited, gemini_limit, jev, list_server, openai, openai_error
from support.server import client, wait_until
from support.tickets import write_tickets

REFUSING = openai_error(429, "You exceeded your current quota.", "insufficient_quota")


@pytest.fixture(params=["systemone", "chat"])
def server(request):
    with mock_server({"systemone": jev, "chat": openai}[request.param]) as mock:
        list_server(mock.url, request.param, 'model = "latest"')
        yield mock


@pytest.fixture
def hosted():
    with mock_server(jev) as mock:
        list_server(mock.url)
        yield mock


def bodies(server):
    """What was sent after the greeting."""
    return [json.dumps(request.body) for request in server.requests[1:]]


def test_a_run_makes_one_call_a_row(server):
    report = decisionlab.run(write_tickets(count=150), "far")
    assert report["verdict"]["model"] == "far"
    assert len(bodies(server)) == len(set(bodies(server))) == 150


@pytest.mark.parametrize(
    "refuse",
    [gemini_limit, lambda left: Reply({}, 429, {"retry-after-ms": left * 1000}), lambda _: Reply({}, 429)],
    ids=["in the body", "in a header", "not said"],
)
def test_a_run_waits_for_a_rate_limit_and_says_so(hosted, monkeypatch, refuse):
    monkeypatch.setattr(rate_limit, "DECISION_WAIT_SECONDS", 0.1)
    monkeypatch.setattr(rate_limit, "FIRST_PAUSE_SECONDS", 0.05)
    limited = hosted.respond = RateLimited(jev, 60, 0.6, refuse)
    steps = []
    report = decisionlab.run(write_tickets(count=150), "far", progress=lambda step, *_: steps.append(step))
    assert report["verdict"]["model"] == "far"
    assert report["models"]["far"]["failed"] == 0
    assert len(limited.answered) == len(set(limited.answered)) == 1 + 150
    assert not limited.refused or any("for the rate limit of 127.0.0.1" in step for step in steps)


def test_a_limit_that_never_ends_does_not_hold_a_run_for_ever(hosted, monkeypatch):
    monkeypatch.setattr(rate_limit, "STUDY_WAIT_SECONDS", 0.3)
    monkeypatch.setattr(rate_limit, "FIRST_PAUSE_SECONDS", 0.05)
    model_set = local_models(Lab(), ["far"])
    hosted.respond = lambda _: Reply({}, 429)
    results = ask_all(model_set, [parse_decision(STATE, QUESTIONS, Limits())] * 500, silent)["far"]
    assert all("limiting the rate" in result["error"] for result in results)
    assert sum(result.get("calls", 0) for result in results) == len(bodies(hosted)) <= GIVE_UP_AFTER


def test_the_plan_and_the_results_count_what_the_server_saw(server):
    model_set = local_models(Lab(), ["far"])
    decisions = [parse_decision(f"{STATE} {number}", QUESTIONS, Limits()) for number in range(4)]
    plan = plan_calls(model_set, {"far": decisions})
    results = ask_all(model_set, decisions, silent)["far"]
    calls = len(bodies(server))
    assert plan.sentence == f"This sends {calls} calls to {server.url.removeprefix('http://')}."
    spent = [sum(result[name] for result in results) for name in ("calls", "tokens", "output_tokens")]
    assert spent in ([4, 4 * 88, 4 * 3], [12, 12 * 9, 12])
    assert plan_calls(model_set, {"far": []}).sentence == ""


def test_a_run_that_ran_out_of_credit_says_so_first_and_resumes_without_asking_twice(hosted):
    spent = RateLimited(jev, 1 + 40, 3600, lambda _: REFUSING)
    hosted.respond = spent
    stopped = cli("run", write_tickets(count=150), "--models", "far")
    assert f"This sends 150 calls to {hosted.url.removeprefix('http://')}." in stopped.err
    assert stopped.out.startswith("This run is incomplete") and "credit or quota is spent" in stopped.out
    assert f"far took {len(bodies(hosted))} calls, with {40 * 88:,} tokens in and {40 * 3} out." in stopped.out

    topped_up = hosted.respond = RateLimited(jev, 1000, 3600)
    resumed = cli("runs", "resume", re.search(r"runs resume (\w+)", stopped.out)[1])
    assert "This sends 110 calls" in resumed.err and resumed.out.startswith("Use far at")
    answered = spent.answered[1:] + topped_up.answered[1:]
    assert len(answered) == len(set(answered)) == 150


def test_a_server_that_refuses_every_call_is_left_out_of_a_runs_comparisons(hosted, tmp_path):
    keyword_model(tmp_path / "models/near")
    hosted.respond = lambda request: REFUSING if hosted.requests[1:] else jev(request)
    report = decisionlab.run(write_tickets(count=150), "near,far", lab=trusting_lab())
    assert (report["verdict"]["model"], report["pairs"], report["models"]["far"]["accuracy"]) == ("near", [], None)
    assert len(bodies(hosted)) <= 2 * GIVE_UP_AFTER


def test_stored_answers_are_reused_until_the_alias_moves(hosted):
    def calls_of_a_run():
        hosted.requests.clear()
        decisionlab.run(write_tickets(count=30), "far")
        return len(bodies(hosted))

    assert [calls_of_a_run(), calls_of_a_run()] == [30, 0]
    hosted.respond = lambda request: jev(request, "jev-2")
    assert calls_of_a_run() == 30


def test_a_router_stops_a_run_unless_it_is_listed_as_one(hosted):
    names = itertools.count()
    hosted.respond = lambda request: jev(request, f"model-{next(names)}")
    with pytest.raises(ModelError, match="changed during the run") as stopped:
        decisionlab.run(write_tickets(count=150), "far")
    assert "router = true" in stopped.value.remedy and len(hosted.requests) < 20
    list_server(hosted.url, extra="router = true", key="auto")
    assert decisionlab.run("tickets.csv", "auto")["verdict"]["model"] == "auto"


def test_nothing_is_sent_to_a_remote_model_that_is_not_named(hosted, monkeypatch, tmp_path):
    monkeypatch.setenv("API_BASE_URL", hosted.url)
    monkeypatch.setenv("MODEL_NAME", "meant-for-another-program")
    keyword_model(tmp_path / "models/near")
    lab = trusting_lab()
    lab.schedule(lab.order).run()
    http, decision = client(lab), {"state": STATE, "questions": QUESTIONS}
    assert not {"far", "chat"} & lab.decide(STATE, QUESTIONS)["results"].keys()
    assert not {"far", "chat"} & http.post("/api/decide", json=decision).json()["results"].keys()
    assert http.post("/api/stream", json={"decisions": [decision]}).status_code == 200
    assert http.post("/v1/systemone", json=decision).json()["model"] == "near"
    assert decisionlab.run(write_tickets(count=30), lab=lab)["cases"] == 30
    decisionlab.probe(STATE, QUESTIONS, lab=lab), decisionlab.play("debugml", seeds=1, lab=lab)
    assert not hosted.requests and http.get("/api/status").json()["models"]["far"]["connected"] is False

    assert "answers" in http.post("/api/decide", json=decision | {"models": ["far"]}).json()["results"]["far"]
    assert "answers" in trusting_lab(load_order="near,far").decide(STATE, QUESTIONS)["results"]["far"]


def test_probes(server):
    assert decisionlab.probe(STATE, QUESTIONS, "far")["probes"]
    lab = Lab()
    run_id = decisionlab.run(write_tickets(count=12), "far", lab=lab)["run_id"]
    http, sent = client(lab), len(server.requests)
    job = http.post(f"/api/runs/{run_id}/probes", json={}).json()
    wait_until(lambda: http.get(f"/api/jobs/{job['id']}").json()["status"] != "running")
    assert http.get(f"/api/jobs/{job['id']}").json()["result"]["cases"] == 12
    assert len(server.requests) > sent


def test_a_play_says_what_it_may_send_and_sends_no_more(server):
    steps = []
    played = decisionlab.play("debugml", "far,random", seeds=2, progress=lambda step, *_: steps.append(step))
    assert played["policies"]["far"]["failed"] == 0
    assert steps[0].startswith("This sends at most") and 0 < len(bodies(server)) <= int(steps[0].split()[4])


def test_a_server_that_refuses_every_call_is_left_out_of_a_play(hosted):
    hosted.respond = lambda request: REFUSING if hosted.requests[1:] else jev(request)
    played = decisionlab.play("debugml", "far,random", seeds=2)
    assert "far answered nothing, and is left out: The account's credit" in played["headline"]
    assert "ahead of" not in played["headline"] and "against" not in played["headline"]
    assert played["table"]["rows"][0] == ["far", "–", "–", "–", "–"]


def test_a_survey(server, tmp_path):
    manifest = build_survey(Lab(), Survey(runs_root=tmp_path / "out", models="far", repeats=1))["manifest"]
    assert (manifest["mode"], manifest["failures"]) == ("remote", {})
    assert " as " in manifest["models"]["far"]["revision"]


def test_the_page_can_ask_what_a_survey_would_send(hosted):
    plan = client(Lab()).post("/api/surveys/plan", json={"models": ["far"]}).json()
    assert plan["sentence"].startswith("This sends 60 calls to 127.0.0.1") and not bodies(hosted)


def test_a_probe_of_a_survey_says_first_what_it_sends(hosted, tmp_path):
    (tmp_path / "states.csv").write_text("tick,token_kind,owner_status,peer_alignment\n0,Alpha,owned,aligned\n")
    assert "This sends 5 calls to 127.0.0.1" in cli("survey", "probe", tmp_path / "states.csv", "--models", "far").err
    assert len(bodies(hosted)) == 5


def test_a_teacher(server):
    file = write_csv("plain.csv", [(text, "") for text, _ in tickets(40)])
    trained = decisionlab.train(file, questions={"team": DESCRIBED}, tier="tiny", teacher="far")
    assert trained["from_teacher"] > 0 and len(bodies(server)) == len(set(bodies(server))) <= 40


def test_a_served_cascade_defers_once_the_alias_moves(hosted, tmp_path):
    keyword_model(tmp_path / "models/near", window=4)
    easy = [(f"{team} ticket {n}", team) for n in range(100) for team in ("billing", "login")]
    hard = [(f"this long ticket {n} is about {team}", team) for n in range(100) for team in ("billing", "login")]
    run_id = decisionlab.run(write_tickets(rows=easy + hard), "near,far", lab=trusting_lab())["run_id"]
    decisionlab.deploy(run_id, name="desk", cascade=True)
    http, questions = client(trusting_lab()), hosted.requests[-1].body["questions"]

    def served(state):
        reply = http.post("/v1/systemone", json={"model": "desk", "state": state, "questions": questions}).json()
        [answer] = reply["answers"].values()
        return answer["x_model"], answer["x_action"]

    assert served("login ticket 900") == ("near", "act")
    assert served("this long ticket 900 is about login") == ("far", "act")
    names, sent = itertools.count(), len(hosted.requests)
    hosted.respond = lambda request: jev(request, f"jev-2.{next(names)}")
    assert served("this long ticket 901 is about login")[1] == "defer"
    assert len(hosted.requests) <= sent + 2


def test_a_run_against_a_second_lab_whose_model_then_changes(tmp_path):
    keyword_model(tmp_path / "theirs/words")
    theirs = trusting_lab(
        models_dir=tmp_path / "theirs", load_order="words", max_pending_decides=16, models_file=tmp_path / "none.toml"
    )
    theirs.load()
    with running(create_app(Context(theirs))) as url:
        list_server(url)
        lab = Lab()
        assert decisionlab.run(write_tickets(count=150), "far", lab=lab)["verdict"]["model"] == "far"
        before = lab.facts("far").identity
        keyword_model(tmp_path / "theirs/words", sharpness=1)
        theirs.schedule(["words"]).run()
        lab.decide(STATE, QUESTIONS, "far")
        assert lab.facts("far").identity != before
