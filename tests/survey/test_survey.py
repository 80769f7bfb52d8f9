import base64
import io
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pytest import approx

from decisionlab import Lab
from decisionlab.datasets import read_table
from decisionlab.errors import InputError, ModelError
from decisionlab.studies.survey import Survey, audit_probes, build_survey, probe_survey, read_personas, read_scenarios
from support.checkpoints import TRUSTED, keyword_model
from support.cli import cli
from support.messages import message_encoder
from support.server import client, wait_until

HEADER = "ctx_token_kind,ctx_owner_status,ctx_peer_alignment"
STATES = f"tick,persona,{HEADER},value\n" + "".join(
    f"{tick * 10},persona_baseline,Alpha,owned,aligned,{1 + tick % 7}\n" for tick in range(10)
)


def table(text, encoding="utf-8"):
    return read_table(text.encode(encoding), "file.csv")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    keyword_model(tmp_path / "models/steady")
    keyword_model(tmp_path / "models/fragile", throws_on="contrarian")
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    return Lab(load_order="steady,fragile")


def bundle_bytes(lab, root, **options):
    manifest = build_survey(lab, Survey(runs_root=Path(root), **options))["manifest"]
    return [Path(root, manifest["stamp"], path).read_bytes() for path in manifest["paths"].values()]


def test_the_same_seed_gives_the_same_tables(lab):
    assert bundle_bytes(lab, "a", models="steady") == bundle_bytes(lab, "b", models="steady")
    first, again, other = (bundle_bytes(lab, "c", mock=True, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_bundle_has_its_tables_and_says_who_was_left_out(lab):
    manifest = build_survey(lab, Survey(runs_root=Path("out"), repeats=2, survey_id="pilot"))["manifest"]
    folder = Path("out", manifest["stamp"])
    assert json.loads((folder / "manifest.json").read_text()) == manifest
    assert (manifest["mode"], list(manifest["failures"])) == ("local", ["fragile"])
    assert manifest["models"]["steady"]["revision"] == lab.facts("steady").revision
    assert manifest["row_counts"] == {"tidy": 120, "policy": 60}

    tidy = pq.read_table(folder / "tidy/tidy_pilot.parquet")
    assert tidy.column_names[6:] == ["persona", "model", "question", "answer", "prompt_hash", "source"]
    assert str(tidy.schema.field("answer").type) == "int64"
    assert set(tidy["answer"].to_pylist()) <= set(range(1, 8))
    assert len(set(tidy["prompt_hash"].to_pylist())) == 60
    for row in pq.read_table(folder / "policies/policy_pilot.parquet").to_pylist():
        assert (row["n"], row["value_sd"]) == (2, 0)
        assert 1 < row["distribution_mean"] < 7 and 0 < row["distribution_sd"] < 3


def test_no_persona_is_blamed_when_a_model_cannot_judge_scores(tmp_path):
    message_encoder(tmp_path / "models/names")
    with pytest.raises(ModelError, match="only once it has been trained") as refusal:
        build_survey(Lab(load_order="names"), Survey(runs_root=Path("out")))
    assert "Persona" not in str(refusal.value)


def test_a_failed_survey_leaves_its_error_in_a_manifest(lab):
    with pytest.raises(ModelError, match="fragile"):
        build_survey(lab, Survey("fragile", runs_root=Path("out")))
    [manifest] = Path("out").glob("*/manifest.json")
    assert "fragile" in json.loads(manifest.read_text())["error"]


def test_scenarios_as_people_save_them():
    clean = read_scenarios(table(f"{HEADER}\nBeta,not_owned,misaligned\n"), "")
    assert clean[0]["ctx_recent_affect"] == "negative"
    header = "CTX_Token_Kind;ctx owner status;ctx_peer_alignment"
    messy = f"My scenarios;;\r\n\r\n{header}\r\n;;\r\nbeta;Not owned; MISALIGNED\r\n"
    assert read_scenarios(table(messy, "utf-16"), "") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ctx_token_kind,ctx_owner_status\nAlpha,owned\n", "ctx_peer_alignment"),
        (f"{HEADER}\nAlpha,owned,aligned\nAlpha,ownd,aligned\n", "row 3: .*Did you mean 'owned'"),
    ],
)
def test_bad_scenarios_name_the_place(text, message):
    with pytest.raises(InputError, match=message):
        read_scenarios(table(text), "file.csv")


@pytest.mark.parametrize(
    "document",
    [
        {"miser": {"thrift": 9}},
        [{"name": "miser", "traits": {"thrift": 9}}],
        {"Personas": [{"Name": " miser", "thrift": 9}]},
        {"name": "miser", "traits": {"thrift": 9}},
    ],
)
def test_personas_in_each_shape(document):
    assert read_personas(json.dumps(document).encode("utf-8-sig"), "p.json") == {"miser": {"thrift": 9}}


@pytest.mark.parametrize("document", [[], 3, [{"traits": "x"}], [{"name": "a", "traits": "x"}] * 2, ["a"]])
def test_bad_personas_name_the_file(document):
    with pytest.raises(InputError, match=r"p\.json"):
        read_personas(json.dumps(document).encode(), "p.json")


def test_probes_take_every_kth_tick_and_the_audit_gives_the_mean_absolute_error(lab):
    probes = probe_survey(lab, Survey("steady"), table(STATES), every=3)["probes"]
    assert [(row["tick"], row["value"]) for row in probes] == [(0, 1), (30, 4), (60, 7), (90, 3)]
    expected = sum(abs(probes[0]["answer"] - value) for value in (1, 4, 7, 3)) / 4
    assert audit_probes(probes) == [{"persona": "persona_baseline", "model": "steady", "mae": approx(expected), "n": 4}]
    with pytest.raises(InputError, match="row 2: the value must be a number from 1 to 7"):
        probe_survey(lab, Survey(mock=True), table(STATES.replace(",1\n", ",0.4\n")))


def test_the_four_commands():
    Path("states.csv").write_text(STATES)
    built = cli("survey", "build", "--mock", "--json").json
    assert cli("survey", "probe", "states.csv", "--mock", "--every", 5).code == 0
    shown = cli("survey", "show").out
    assert "Mock" in shown and f"{built['policy'][0]['distribution_mean']:.2f}" in shown
    assert cli("survey", "audit", "--json").json["audit"][0]["n"] == 2
    missing = cli("survey", "build", "--mock", "--scenarios", "nowhere.csv")
    assert missing.code == 2 and "nowhere.csv" in missing.err


@pytest.mark.parametrize("shared", [False, True])
def test_the_route_gives_heat_maps_and_a_shared_lab_stores_nothing(shared):
    http = client(Lab(dlab_bind="0.0.0.0" if shared else "127.0.0.1"))
    personas = {"name": "p.json", "base64": base64.b64encode(b'{"a": "kind", "b": "mean"}').decode()}
    job = http.post("/api/surveys", json={"mock": True, "personas": personas}).json()
    shown = wait_until(lambda: http.get(f"/api/jobs/{job['id']}").json().get("result"))
    assert [len(row) for row in shown["models"]["mock"]] == [12, 12]
    path = f"/api/surveys/{shown['id']}"
    assert http.get(path).json() == shown
    assert shared == (http.get(f"/api/surveys/{shown['manifest']['stamp']}").status_code == 404)
    assert pq.read_table(io.BytesIO(http.get(f"{path}/table?format=parquet").content)).num_rows == 24
    assert len(http.get("/api/surveys").json()) == len(list(Path("data").rglob("manifest.json"))) == (not shared)
    assert http.delete(path).is_success
    assert http.get(path).status_code == 404
    assert not list(Path("data").rglob("*.parquet"))


def test_a_released_bundle_opens_and_a_damaged_one_hides_no_other():
    root = shutil.copytree(Path(__file__).parents[1] / "fixtures/survey-v1", Lab().settings.surveys_dir)
    [released] = root.iterdir()
    (shutil.copytree(released, root / "damaged") / "manifest.json").write_text('{"format": 1}')
    http = client(Lab())
    manifest = json.loads((released / "manifest.json").read_text())
    assert http.get("/api/surveys").json() == [manifest | {"id": released.name}]
    assert [len(row) for row in http.get(f"/api/surveys/{released.name}").json()["models"]["mock"]] == [12]
    assert cli("survey", "show", released.name, "--json").json["manifest"] == manifest
    assert "not a survey bundle" in cli("survey", "show", "damaged").err


def test_too_many_repeats_are_refused_before_any_prompt_is_made(lab):
    assert "the limit is 100,000" in cli("survey", "build", "--models", "steady", "--repeats", 10**12).err
