"""A policy's own copy of its model, its engine, export and import, and deleting what it rests on."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.errors import InputError, LabError, TooLarge
from decisionlab.serving import PolicyStore
from support.checkpoints import tiny_encoder
from support.helpdesk import DESCRIBED, FILLER, TEAM, TOPICS, tickets, write_csv
from support.scripted import scripted_lab, sure_rows, write_rows
from support.server import client

PARCEL = "hello parcel courier please help today"
FIXTURES = Path(__file__).parents[1] / "fixtures"


def arthur(name="triage", rows=None):
    shutil.rmtree(f"models/{name}", ignore_errors=True)
    file = write_csv("tickets.csv", rows or tickets(300))
    decisionlab.train(file, f"models/{name}", learner="arthur", tier="tiny", hold_back=100)
    return decisionlab.run(file, name)["run_id"]


@pytest.fixture
def desk():
    decisionlab.deploy(arthur(), "desk")
    return decisionlab.policy("desk")


def conditions(lab=None):
    return {
        each["name"]: each["condition"] for each in client(lab or Lab()).get("/api/policy-health").json()["policies"]
    }


def test_it_outlives_retraining_and_its_model_s_folder(desk):
    run_id = desk.current.run_id
    arthur(rows=tickets(300, seed=1))
    with pytest.raises(LabError, match="triage has been changed"):
        decisionlab.deploy(run_id, "other")
    for lab in Lab(), Lab(models_dir="elsewhere"):
        http = client(lab)
        assert http.post("/api/policies/desk/decide", json={"state": PARCEL}).json()["answers"]["team"]["value"]
        assert conditions(lab) == {"desk": "acting"}
        assert not any("@" in key for key in http.get("/api/status").json()["order"])
        assert lab.for_visitors().ready_facts(lab.pins[0].key) is None


def test_an_old_policy_gets_its_copy_and_keeps_no_text():
    shutil.copytree(FIXTURES / "arthur-v1", "models/stored")
    Path("data/policies").mkdir(parents=True)
    shutil.copy(FIXTURES / "policy-v1.json", "data/policies")
    assert not decisionlab.policy("v1").current.keeping.any
    shutil.rmtree("models/stored")
    policy = decisionlab.policy("v1", audit_rate=1)
    assert (policy.decide(PARCEL).value, policy.activity().kept_texts) == ("delivery", 0)


def test_the_list_tells_each_true_state_and_a_roll_back_mends_a_damaged_version(desk, monkeypatch):
    decisionlab.deploy(desk.current.run_id, "torn")
    decisionlab.deploy(desk.current.run_id, "desk", replace=True)
    decisionlab.deploy(decisionlab.run(write_rows(sure_rows(99)), lab=scripted_lab(monkeypatch))["run_id"], "orphan")
    monkeypatch.delenv("LOAD_ORDER")
    shutil.rmtree("models/scripted")
    Path("data/policies/policy-desk.d/2.json").write_text("{", encoding="utf-8")
    next(Path("data/policies/policy-torn.d").glob("models/*/model.safetensors")).write_bytes(b"torn")
    assert conditions() == {"desk": "damaged", "orphan": "unusable", "torn": "unusable"}
    assert client(Lab()).post("/api/policies/desk/rollback", json={}).json()["in_use"] == 1
    decisionlab.deploy(desk.current.run_id, "torn", replace=True)
    assert conditions() == {"desk": "acting", "orphan": "unusable", "torn": "acting"}


def test_a_client_with_an_earlier_version_s_questions_is_still_answered(desk):
    more = [
        (f"{text} lawyer contract".replace("invoice", "").replace("refund", ""), "legal") for text, _ in tickets(99, 5)
    ]
    decisionlab.deploy(arthur("second", tickets(300) + more), "desk", replace=True)
    http = client(Lab())

    def ask(state, question=TEAM):
        body = {"model": "desk", "state": state, "questions": {"mine": question}}
        return http.post("/v1/systemone", json=body).json()["answers"]["mine"]

    known, new = ask(PARCEL), ask(more[0][0])
    assert (known["x_action"], known["choice"], known["x_model"]) == ("act", "delivery", "second")
    assert (new["x_action"], "'legal'" in new["x_reason"], new["probabilities"].keys()) == (
        "defer",
        True,
        TOPICS.keys(),
    )
    assert ask(PARCEL, TEAM | {"instructions": "Who must not get it?"})["x_action"] == "defer"
    newer = desk.current.rules[0].questions[0].question
    desk.roll_back()
    assert (ask(PARCEL, newer)["x_action"], ask(PARCEL, newer)["probabilities"]["legal"]) == ("act", 0)


def test_it_runs_the_engine_that_it_was_certified_with_and_moves_with_its_encoder_s_digest(tmp_path):
    encoder = tiny_encoder(tmp_path / "models/words", [*FILLER, *(word for words in TOPICS.values() for word in words)])
    file = write_csv("tickets.csv", tickets(400))
    decisionlab.train(file, "models/taught", encoder=str(encoder), hold_back=150)
    decisionlab.deploy(decisionlab.run(file, "taught")["run_id"], "desk")
    decisionlab.deploy(decisionlab.run(file, "words", max_error=0.5, questions={"team": DESCRIBED})["run_id"], "names")
    for name in "desk", "names":
        policy = decisionlab.policy(name, engine="reference")
        assert "act" in [each.action for each in policy.decide_many([text for text, _ in tickets(20)])]
        assert [policy.lab.facts(pin.key).engine for pin in policy.lab.pins] == ["exact"]
    named = " ".join(client(Lab()).get("/api/models/words/dependents").json()["dependents"])
    assert all(each in named for each in ("policy desk", "policy names", "model taught"))

    decisionlab.policy("desk").export("desk.zip")
    assert str(tmp_path).encode() not in b"".join(members("desk.zip").values())
    with pytest.raises(InputError, match="needs the encoder 'words'"):
        decisionlab.import_policy("desk.zip", lab=Lab(dlab_data="other", models_dir="other/models"))
    shutil.move(encoder, "other/encoders/renamed")
    moved = decisionlab.import_policy("desk.zip", lab=Lab(dlab_data="other", models_dir="other/encoders"))
    assert moved.decide(PARCEL).value == "delivery"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def test_an_imported_file_is_untrusted(desk, tmp_path):
    Path("desk.zip").write_bytes(client(Lab()).get("/api/policies/desk/export").content)
    good, other = members("desk.zip"), Lab(dlab_data="other", models_dir="none", audit_rate=0)

    def policy_with(**fields):
        return good | {"policy.json": json.dumps(json.loads(good["policy.json"]) | fields)}

    def bring(files):
        Path("in.zip").write_bytes(files if isinstance(files, bytes) else packed(files))
        return decisionlab.import_policy("in.zip", lab=other)

    weights = "models/0/model.safetensors"
    for bad in (
        b"not a zip",
        packed(good)[:-40],
        {name: data for name, data in good.items() if name != weights},
        good | {weights: good[weights][:-1] + b"\x01"},
        good | {"models/0/config.json": "[]"},
        good | {"manifest.json": '{"format": 2}'},
        good | {"manifest.json": '{"format": 1, "models": ["../../x"]}'},
        policy_with(name="../../up"),
        policy_with(rules=[]),
        policy_with(disputed_states=["no number"]),
    ):
        with pytest.raises(InputError):
            bring(bad)
    with pytest.raises(TooLarge):
        bring(good | {"policy.json": b" " * 20_000_000})
    assert PolicyStore(other.settings).names() == []
    strays = {"../stray": "x", "models/0/arthur_modeling.py": "raise SystemExit"}
    imported = bring(policy_with(keeping={"rate": 1, "days": 9}, copies={"triage": "/"}) | strays)
    assert (imported.decide(PARCEL).value, imported.current.keeping.any) == ("delivery", False)
    assert not [path for path in tmp_path.rglob("*") if path.name in ("stray", "arthur_modeling.py")]
    assert client(other).post("/api/policies/import", content=packed(good)).json()["place"] == ["replace"]
    assert client(other).post("/api/policies/import?replace=true", content=packed(good)).json()["version"] == 2


def test_deleting_a_run_or_a_model_first_names_what_depends_on_it(desk):
    http, run_id = client(Lab()), desk.current.run_id
    for path, named in (f"/api/runs/{run_id}", "policy desk"), ("/api/models/triage", run_id):
        refused = http.delete(path)
        assert (refused.status_code, named in refused.json()["error"]) == (409, True)
    assert http.delete("/api/models/nli_base?force=true").status_code == 422
    assert client(Lab(dlab_bind="0.0.0.0")).delete("/api/models/triage?force=true").status_code == 403
    assert http.delete(f"/api/runs/{run_id}?force=true").status_code == 200
    assert http.delete("/api/models/triage").status_code == 200
    assert (list(Path("models").iterdir()), "triage" in http.get("/api/status").json()["order"]) == ([], False)
    assert decisionlab.policy("desk").decide(PARCEL).value == "delivery"
