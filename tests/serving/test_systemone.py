import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from decisionlab import Lab
from decisionlab.decisions import parse_questions, read_json
from decisionlab.web.repeated_questions import RepeatedQuestions
from decisionlab.web.systemone import _REPEATED, LIMITS, zstd
from support.checkpoints import TRUSTED, keyword_model
from support.helpdesk import DESCRIBED
from support.server import client

CALL = {"model": "jev-latest", "state": "my parcel and its tracking", "questions": {"team": DESCRIBED}}


@pytest.fixture
def lab_with(tmp_path):
    keyword_model(tmp_path / "models/first", throws_on="boom", window=20)
    keyword_model(tmp_path / "models/second")

    def lab_with(loaded="first,second", **settings):
        lab = Lab(trusted_modeling_sha256=TRUSTED, **settings)
        if loaded:
            lab.load(loaded)
        return lab

    return lab_with


@pytest.fixture
def http(lab_with):
    return client(lab_with())


def call(http, **changes):
    return http.post("/v1/systemone", json=CALL | changes)


def test_answers_have_the_protocols_shape_and_confidence(http):
    harm = {"type": "score", "criteria": ["none", {"lost": "parcel"}, "tracking parcel"]}
    late = {"type": "noul", "instructions": "parcel tracking"}
    reply = call(http, state="parcel", questions={"team": DESCRIBED, "harm": harm, "late": late})
    team, harm, late = reply.json()["answers"].values()
    assert reply.json()["usage"] == {"input_tokens": 1, "output_tokens": 0}
    assert reply.headers["x-typesafe-request-id"]
    assert list(team["probabilities"]) == ["billing", "delivery", "account"]
    assert (team["choice"], team["x_action"], team["x_model"], team["x_bound"]) == ("delivery", "act", "first", None)
    assert team["confidence"] == pytest.approx((0.909443 - 1 / 3) * 1.5, abs=1e-5)
    assert harm["legend"] == {"0": "none", "1": {"lost": "parcel"}, "2": "tracking parcel"}
    assert (harm["score"], harm["confidence"]) == pytest.approx((1.463567, 1 - 0.512144 * 1.5), abs=1e-5)
    assert (late["noul"], late["x_choice"], late["x_action"]) == (pytest.approx(0.574443), "true", "defer")


def test_a_bare_model_acts_at_the_callers_threshold_but_never_on_a_state_that_it_cut(http):
    assert call(http, x_threshold=1).json()["answers"]["team"]["x_action"] == "defer"
    cut = call(http, state="parcel " * 30, x_threshold=0).json()["answers"]["team"]
    assert (cut["x_action"], cut["x_flags"][0]["kind"]) == ("defer", "state")
    assert cut["x_reason"] == cut["x_flags"][0]["message"]


def test_the_default_is_unknown_while_an_earlier_model_loads_and_then_never_changes(lab_with):
    lab = lab_with("second")
    http, loader = client(lab), lab.schedule(["first"])
    assert (call(http).status_code, call(http).headers["retry-after"]) == (503, "1")
    assert [model["name"] for model in http.get("/v1/models").json()["models"]] == ["second"]
    loader.run()
    assert call(http).json()["model"] == "first"
    lab.schedule(["first"])
    assert call(http).status_code == 503


def test_a_model_that_loads_later_does_not_take_the_default(lab_with):
    lab = lab_with("second")
    http = client(lab)
    assert call(http).json()["model"] == "second"
    lab.load("first")
    assert call(http).json()["model"] == "second"


def test_the_revision_changes_with_the_model(lab_with, tmp_path):
    lab = lab_with()
    http = client(lab)
    before = call(http).json()["x_revision"]
    assert call(http).json()["x_revision"] == before
    keyword_model(tmp_path / "models/first", window=21)
    lab.schedule(["first"]).run()
    assert call(http).json()["x_revision"] != before


def test_the_default_can_be_set(lab_with):
    assert call(client(lab_with(default_model="Second"))).json()["model"] == "second"
    misspelt = call(client(lab_with(default_model="secnod")))
    assert (misspelt.status_code, "DEFAULT_MODEL" in misspelt.json()["detail"]["message"]) == (503, True)


def test_a_new_folder_is_served_without_a_restart_unless_load_order_leaves_it_out(lab_with, tmp_path):
    open_to_all, choosy = client(lab_with()), client(lab_with(load_order="first"))
    keyword_model(tmp_path / "models/third")
    assert call(open_to_all, model="third").json()["model"] == "third"
    assert "LOAD_ORDER" in call(choosy, model="third").json()["detail"]["message"]


def test_a_caller_who_runs_out_of_time_does_not_spoil_the_load_that_it_began(lab_with, tmp_path):
    keyword_model(tmp_path / "models/slow", delay=0.3)
    lab = lab_with(max_decide_seconds=1e-6)
    assert call(client(lab), model="slow").status_code == 503
    assert lab.load("slow") == ["slow"]


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"state": None}, ["state"]),
        ({"model": 7}, ["model"]),
        ({"x_threshold": 2}, ["x_threshold"]),
        ({"questions": {"q": {"type": "box"}}}, ["questions", "q", "type"]),
        ({"questions": {"q": {"type": "choice", "criteria": list(range(256))}}}, ["questions", "q", "criteria"]),
    ],
)
def test_an_invalid_call_names_its_place(http, changes, place):
    reply = call(http, **changes)
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["body", *place])


@pytest.mark.parametrize(
    ("changes", "status", "named"),
    [({"model": "frist"}, 404, "'first'"), ({"model": "../x"}, 404, "Unknown"), ({"state": "boom"}, 409, "tripped")],
)
def test_other_errors_have_a_type_and_a_message(http, changes, status, named):
    reply = call(http, **changes)
    assert (reply.status_code, set(reply.json()["detail"])) == (status, {"error_type", "message"})
    assert named in reply.json()["detail"]["message"]


BODY = json.dumps(CALL).encode()


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [
        ("zstd", zstd.compress(BODY), 200),
        ("zstd", zstd.compress(BODY[:9]) + zstd.compress(BODY[9:]), 200),
        ("zstd", zstd.compress(BODY)[:-4], 422),
        ("zstd", BODY, 422),
        ("zstd", zstd.compress(b" " * 2**20) * 10_000, 413),
        ("gzip", gzip.compress(BODY), 415),
    ],
    ids=["whole", "two frames", "cut short", "not compressed", "ten gigabytes", "gzip"],
)
def test_compressed_bodies(http, encoding, body, status):
    assert http.post("/v1/systemone", content=body, headers={"content-encoding": encoding}).status_code == status


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["noul", "score", "choice"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(field=st.sampled_from([*CALL, "x_threshold", *DESCRIBED]), value=ANY_JSON)
def test_no_value_in_any_field_gives_a_server_error(http, field, value):
    body = CALL | ({"questions": {"team": DESCRIBED | {field: value}}} if field in DESCRIBED else {field: value})
    assert http.post("/v1/systemone", content=json.dumps(body)).status_code in (200, 404, 422)


ASKED, OTHER = json.dumps({"team": DESCRIBED}), json.dumps({"late": {"type": "noul", "instructions": "läte"}})
PARTS = st.sampled_from(
    [
        *(f'"questions" : {ASKED}', f'"questions":{OTHER}', f'"questions": {ASKED}1', f'"\\u0071uestions": {OTHER}'),
        *(f'"state": {{"questions": {ASKED}}}', f'"state": {json.dumps(ASKED)}', f'"a\\"questions": {ASKED}'),
        *('"state": "a"', '"questions": {}', '"questions": 7', '"x": NaN'),
    ]
)


@settings(max_examples=200)
@given(st.lists(PARTS, max_size=3))
def test_remembered_questions_are_the_ones_that_a_plain_parse_finds(parts):
    text = f"{{{', '.join(parts)}}}".encode()
    found = [RepeatedQuestions(LIMITS).split(text), _REPEATED.split(text), _REPEATED.split(text)]
    if any(found):
        plain = read_json(text, "The body")
        for fields, questions in found:
            assert questions == parse_questions(plain["questions"], LIMITS)
            assert fields | {"questions": None} == plain | {"questions": None}
    assert all(found) or parts not in ([f'"questions":{OTHER}'], ['"state": "a"', f'"questions" : {ASKED}'])
