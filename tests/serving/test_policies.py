import json
import shutil
from pathlib import Path

import pytest

from decisionlab import Lab
from decisionlab.errors import InputError, LabError
from decisionlab.studies.runs.compare import run
from decisionlab.studies.runs.deployment import cascade, deploy
from support.checkpoints import TRUSTED, keyword_model
from support.helpdesk import DESCRIBED, TEAM, tickets, write_csv
from support.server import client

FIXTURES = Path(__file__).parents[1] / "fixtures"
LONG = " and so on and on"


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    """Each is right on what it reads. `short` cuts long tickets, and `fussy` fails on those that say boom."""
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models/short", window=8)
    keyword_model(tmp_path / "models/fussy", throws_on="boom")


def compared(rows, models="short"):
    return run(write_csv("My tickets.csv", rows), models, questions={"team": DESCRIBED})["run_id"]


def answer(http, state, question=DESCRIBED, model="my-tickets-policy"):
    reply = http.post("/v1/systemone", json={"model": model, "state": state, "questions": {"any name": question}})
    assert reply.status_code == 200, reply.text
    return reply.json()["answers"]["any name"]


@pytest.fixture
def run_id():
    return compared(tickets(150))


def test_a_policy_acts_within_its_bound_and_defers_the_rest(run_id):
    http = client(Lab())
    deploy(run_id)
    sure, unsure = answer(http, "refund my invoice"), answer(http, "hello")
    assert (sure["x_action"], sure["x_model"], sure["choice"]) == ("act", "short", "billing")
    assert sure["x_bound"] == {"max_error": 0.05, "level": 0.95, "scope": "question"}
    assert (unsure["x_action"], "under the threshold" in unsure["x_reason"]) == ("defer", True)
    assert "my-tickets-policy" in [model["name"] for model in http.get("/v1/models").json()["models"]]


def test_the_order_of_options_may_differ_but_nothing_else(run_id):
    deploy(run_id)
    http, options = client(Lab()), list(DESCRIBED["criteria"].items())
    turned = answer(http, "refund my invoice", DESCRIBED | {"criteria": dict(options[::-1])})
    assert (turned["x_action"], list(turned["probabilities"])) == ("act", ["account", "delivery", "billing"])
    for change in {"criteria": dict(options[:2])}, {"instructions": "Which team must not get this?"}:
        other = answer(http, "refund my invoice", DESCRIBED | change)
        assert max(other["probabilities"].values()) > 0.99
        assert (other["x_action"], other["x_bound"]) == ("defer", None)


def test_a_model_that_has_changed_voids_the_bound(run_id, tmp_path):
    deploy(run_id)
    shutil.rmtree(tmp_path / "models/short")
    keyword_model(tmp_path / "models/short", window=8, sharpness=30.0)
    changed = answer(client(Lab()), "refund my invoice")
    assert (changed["x_action"], changed["x_bound"]) == ("defer", None)
    assert "The revision of short changed" in changed["x_reason"]


def test_a_cascade_passes_on_what_a_model_defers():
    rows = [(text + (LONG if at % 2 else " boom"), team) for at, (text, team) in enumerate(tickets(500))]
    run_id = compared(rows, "short,fussy")
    assert cascade(run_id)["parts"][0]["recommended"]
    assert len(deploy(run_id, "alone")["models"]) == 1
    deploy(run_id, cascade=True)
    http = client(Lab())
    answers = [answer(http, f"refund my invoice please{end}") for end in (" boom", LONG, f"{LONG} boom")]
    outcomes = [(each["x_action"], each["x_model"]) for each in answers]
    assert outcomes == [("act", "short"), ("act", "fussy"), ("defer", "short")]


def test_only_the_questions_that_were_certified_get_a_rule():
    shared = {"team": DESCRIBED, "guess": TEAM}
    varied = [DESCRIBED | {"instructions": text} for text in ("Who is it for?", "Who should read it?")]
    unlabelled = DESCRIBED | {"instructions": "Who else?"}
    rows = [
        {
            "state": text,
            "questions": shared | {"own": varied[at % 2]} | ({} if at else {"extra": unlabelled}),
            "expected": dict.fromkeys(("team", "guess", "own"), team),
        }
        for at, (text, team) in enumerate(tickets(150))
    ]
    Path("cases.json").write_text(json.dumps(rows), encoding="utf-8")
    deploy(run("cases.json", "short")["run_id"])
    http = client(Lab())
    asked = DESCRIBED, *varied, TEAM, unlabelled
    bounds = [answer(http, "refund my invoice", question, "cases-policy")["x_bound"] for question in asked]
    assert [bound and bound["scope"] for bound in bounds] == ["question", "pooled", "pooled", None, None]


def test_a_run_without_a_verdict_cannot_be_deployed(run_id):
    with pytest.raises(LabError, match=r"nothing to deploy\. None qualifies"):
        deploy(run_id, max_error=0.001)
    with pytest.raises(LabError, match="No cascade beats"):
        deploy(run_id, cascade=True)


def test_a_name_is_never_taken_from_a_model_or_from_another_policy(run_id):
    for name, named in ("short", "key of a model"), ("jev-latest", "alias"), ("../up", "cannot name a policy"):
        with pytest.raises(InputError, match=named):
            deploy(run_id, name)
    assert deploy(run_id, "My Triage")["name"] == "my-triage"
    http = client(Lab(default_model="my-triage"))
    with pytest.raises(InputError, match="exists"):
        deploy(run_id, "my-triage", max_error=0.1)
    assert answer(http, "refund", model="jev-latest")["x_bound"]["max_error"] == 0.05
    deploy(run_id, "my-triage", max_error=0.1, replace=True)
    assert answer(http, "refund", model="jev-latest")["x_bound"]["max_error"] == 0.1


def test_the_page_deploys_lists_and_deletes_but_a_shared_lab_only_serves(run_id):
    own, shared = client(Lab()), client(Lab(dlab_bind="0.0.0.0", dlab_open="policies"))
    deployed = own.post("/api/policies", json={"run_id": run_id}).json()
    assert own.get("/api/policies").json() == [deployed]
    assert answer(shared, "refund my invoice")["x_action"] == "act"
    assert shared.get("/api/policies").status_code == 403
    assert shared.post("/api/policies", json={"run_id": run_id}).status_code == 403
    assert [http.delete("/api/policies/my-tickets-policy").status_code for http in (shared, own, own)] == [
        403,
        200,
        404,
    ]


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(FIXTURES / "arthur-v1", tmp_path / "models/stored")
    (tmp_path / "data/policies").mkdir(parents=True)
    return Path(shutil.copy(FIXTURES / "policy-v1.json", tmp_path / "data/policies"))


def test_a_policy_of_format_1_still_acts(stored):
    served = answer(client(Lab()), "hello parcel courier please help today", TEAM, "v1")
    assert (served["x_action"], served["choice"], served["x_bound"]["max_error"]) == ("act", "delivery", 0.05)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"format": 1', '"format": 3'), ("{", ""), ('"choice"', '"riddle"'), ('"model": "stored"', '"model": "short"')],
)
def test_a_damaged_policy_spoils_only_itself(stored, old, new):
    stored.write_text(stored.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")
    http = client(Lab())
    reply = http.post("/v1/systemone", json={"model": "v1", "state": "parcel", "questions": {"team": TEAM}})
    assert (reply.status_code, "v1 cannot be read" in reply.json()["detail"]["message"]) == (409, True)
    assert http.get("/v1/models").status_code == 200
