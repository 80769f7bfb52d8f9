"""Keys, visitors and reverse proxies."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.errors import InputError
from decisionlab.web import access
from support.checkpoints import TRUSTED, keyword_model
from support.decisions import DECISION
from support.helpdesk import DESCRIBED
from support.server import client, wait_until
from support.tickets import ticket_rows, write_tickets

KEY, POLICY_KEY = "the-owners-own-key", "the-key-for-policies"
KEYS = {"dlab_key": KEY, "dlab_policy_key": POLICY_KEY}
CALL = {"state": "refund my invoice", "questions": {"team": DESCRIBED}}
FIXTURES = Path(__file__).parent.parent / "fixtures"


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture
def run_id(tmp_path, monkeypatch):
    """A lab's folders, where everything that visitors must not see is named "secret"."""
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models/good")
    shutil.copytree(FIXTURES / "arthur-v1", tmp_path / "models/secret_trained")
    (tmp_path / "models/secret_broken").mkdir()
    Path("models.toml").write_text(
        '[secret_remote]\ntype = "systemone"\nurl = "http://secret.invalid"\n[secret_typo]\n'
    )
    monkeypatch.setenv("LAYA_REPO", str(tmp_path / "models/secret_broken"))
    file = write_tickets(rows=ticket_rows(300)).rename("secret.csv")
    run_id = decisionlab.run(file, models=["good"])["run_id"]
    decisionlab.deploy(run_id, "secret-desk")
    return run_id


def lab_client(**settings):
    lab = Lab(**{"dlab_bind": "0.0.0.0"} | settings)
    lab.load("good,laya,secret_trained,secret_broken")
    return client(lab)


@pytest.mark.parametrize(
    ("settings", "headers", "is_owner"),
    [
        ({}, {}, True),
        ({}, bearer("unneeded"), True),
        ({}, {"x-forwarded-for": "192.0.2.7"}, False),
        ({}, {"forwarded": "for=192.0.2.7"}, False),
        ({"dlab_hosts": "lab.example"}, {}, False),  # a proxy may send Host: localhost, and no other trace
        ({"dlab_bind": "0.0.0.0"}, {}, False),
        ({"space_id": "someone/lab"}, {}, False),
        ({"dlab_listen": "0.0.0.0"}, {}, True),  # the container, published on loopback
        ({"dlab_key": KEY}, {}, False),
        ({"dlab_key": KEY}, {"authorization": f"Basic {KEY}"}, False),
        ({"dlab_key": KEY, "dlab_bind": "0.0.0.0"}, {"authorization": f"bearer {KEY}", "via": "1.1 proxy"}, True),
        ({"dlab_policy_key": POLICY_KEY}, {}, True),
    ],
)
def test_who_is_the_owner(settings, headers, is_owner):
    http = client(Lab(**settings))
    assert http.get("/api/status", headers=headers).json()["env"]["shared"] is not is_owner
    assert (http.get("/api/openapi.json", headers=headers).status_code == 200) is is_owner


def test_a_route_is_closed_unless_it_is_listed(routes):
    http = client(Lab(**KEYS))
    for headers, listed, refusal in (({}, access.VISITOR_ROUTES, 401), (bearer(POLICY_KEY), access.CLIENT_ROUTES, 403)):
        for method, path in [*routes, ("GET", "/api/added-later")]:
            is_listed = re.sub(r"{\w+}", "", f"{method} {path}") in re.sub(r"{\w+}", "", listed).splitlines()
            if not is_listed and not (path.startswith("/envs/") and not headers):
                assert http.request(method, path, headers=headers).status_code == refusal, (method, path)


def test_a_wrong_key_is_refused_and_not_taken_for_a_visitor():
    http = client(Lab(**KEYS))
    for key in ("", KEY[:-1], f"{KEY}x"):
        reply = http.post("/api/runs", headers=bearer(key), json={"upload": "example"})
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
    for headers in ({}, bearer("wrong")):
        assert http.post("/v1/systemone", headers=headers).json()["detail"]["error_type"] == "authentication_error"


def test_nothing_that_a_visitor_gets_names_what_is_private(run_id, routes, tmp_path):
    http = lab_client(default_model="secret-desk")
    near = ["secret", "secret_traine", "secret-des", "secret_remot", "nothing like it"]
    replies = [http.request(method, path, json=DECISION) for method, path in routes if "{" not in path]
    replies += [http.post("/api/decide", json=DECISION | {"models": [name]}) for name in [*near, "laya"]]
    replies += [http.post("/v1/systemone", json=CALL | {"model": name}) for name in [*near, "laya", "jev-latest"]]
    replies += [http.post("/api/runs", json={"upload": "example", "models": [name]}) for name in [*near, "laya"]]
    replies += [http.post(f"/api/reload/{name}") for name in [*near, "laya"]]
    for reply in replies:
        shown = reply.text
        for name in near:
            shown = shown.replace(f"'{name}'", "")
        assert "secret" not in shown.lower() or reply.url.path == "/api/demos", reply.url
        assert str(tmp_path) not in shown and run_id not in shown
    for name in ("secret_trained", "secret_remote", "secret-desk"):
        assert http.post("/api/decide", json=DECISION | {"models": [name]}).status_code == 422
        assert http.post("/v1/systemone", json=CALL | {"model": name}).status_code == 404
    assert http.get(f"/api/runs/{run_id}").status_code == 404
    assert http.post("/api/stream", json={"decisions": [{"run": run_id, "case": 0}]}).status_code == 404
    assert "answers" in http.post("/api/decide", json=DECISION).json()["results"]["good"]
    assert http.post("/v1/systemone", json=CALL | {"model": "good"}).status_code == 200


def test_the_owners_runs_go_to_disk_and_a_visitors_to_memory_and_neither_sees_the_others_job(run_id):
    http = lab_client(**KEYS)
    owner, started = bearer(KEY), []
    for own, other in ((owner, {}), ({}, owner)):
        upload = http.post("/api/uploads?name=a.csv", content=Path("secret.csv").read_bytes(), headers=own).json()
        asked = {"upload": upload["upload"], "models": ["good"], "limit": 5}
        assert http.post("/api/runs", json=asked, headers=other).status_code == 404
        job = http.post("/api/runs", json=asked, headers=own).json()
        assert http.post(f"/api/jobs/{job['id']}/cancel", headers=other).status_code == 404
        wait_until(lambda: http.get(f"/api/jobs/{job['id']}", headers=own).json()["status"] == "done")  # noqa: B023
        started.append(job["run_id"])
    assert [client(Lab()).get(f"/api/runs/{one}").status_code for one in started] == [200, 404]
    assert http.post("/api/policies", json={"run_id": run_id, "name": "second"}, headers=owner).status_code == 201


def test_the_second_key_only_calls_policies(run_id):
    http = lab_client(**KEYS)
    http.headers.update(bearer(POLICY_KEY))
    statuses = [http.post("/v1/systemone", json=CALL | {"model": name}).status_code for name in ("secret-desk", "good")]
    assert statuses == [200, 404]
    [listed] = http.get("/v1/models").json()["models"]
    assert listed["name"] == "secret-desk" and "csv" not in listed["description"]
    assert http.post("/api/session", json={"key": POLICY_KEY}).status_code == 403


def test_the_owner_can_open_each_part(run_id):
    def models(opened):
        return {key for key in lab_client(dlab_open=opened).get("/api/status").json()["order"] if "secret" in key}

    assert models("remote") == {"secret_remote"}
    assert models("Models") == {"secret_trained", "secret_broken", "secret_typo"}
    http = lab_client(dlab_open="policies, runs", **KEYS)
    assert http.post("/v1/systemone", json=CALL | {"model": "secret-desk"}).status_code == 200
    assert http.post("/api/stream", json={"decisions": [{"run": run_id, "case": 0}]}).status_code == 200
    assert http.delete(f"/api/runs/{run_id}").status_code == 404
    assert http.delete("/api/policies/secret-desk").status_code == 401


def test_the_page_signs_in_once_with_a_cookie_that_expires(monkeypatch):
    http = client(Lab(**KEYS))

    def is_owner(other=http):
        return not other.get("/api/status").json()["env"]["shared"]

    assert [http.post("/api/session", json={"key": key}).status_code for key in ("wröng", POLICY_KEY)] == [401, 403]
    cookie = http.post("/api/session", json={"key": f" {KEY} "}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and KEY not in cookie and is_owner()
    assert http.get("/api/status", headers={"origin": "http://localhost:3000"}).status_code == 403
    [(name, session)] = http.cookies.items()
    for key, sent, expected in ((KEY, session, True), (KEY, f"9{session}", False), ("a new key", session, False)):
        restarted = client(Lab(dlab_key=key))
        restarted.cookies.set(name, sent)
        assert is_owner(restarted) is expected
    http.delete("/api/session")
    assert not is_owner()
    http.headers["cookie"] = f"{name}={session}"
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + access.SESSION_SECONDS + 1)
    assert not is_owner()


@pytest.mark.parametrize("settings", [{"dlab_key": " "}, {"dlab_key": "schlüssel"}, KEYS | {"dlab_policy_key": KEY}])
def test_a_key_that_cannot_work_is_refused_without_being_shown(settings):
    with pytest.raises(InputError, match=r"DLAB_(POLICY_)?KEY is not valid") as refusal:
        Lab(**settings)
    assert KEY not in str(refusal.value)


def test_the_description_of_the_api_has_typed_bodies_and_one_error_shape():
    described = client(Lab()).get("/api/openapi.json").json()
    stream = described["paths"]["/api/stream"]["post"]
    assert "Batch" in json.dumps(stream["requestBody"]) and "ErrorReply" in json.dumps(stream["responses"]["4XX"])
    assert "HTTPValidationError" not in described["components"]["schemas"]
