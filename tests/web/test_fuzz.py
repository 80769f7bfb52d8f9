"""The routes of the OpenAPI description, with odd values in requests that are otherwise right, for each caller.

FUZZ_ROUNDS and FUZZ_SEED make a longer search.
"""

import json
import os
import random
from collections import defaultdict
from itertools import product
from pathlib import Path
from urllib.parse import quote

import decisionlab
from decisionlab import Lab
from decisionlab.store import open_store
from support.checkpoints import TRUSTED, keyword_model
from support.helpdesk import DESCRIBED, tickets, write_csv
from support.messages import message_encoder
from support.scripted import scripted_lab
from support.server import client, wait_until
from support.watching import deployed, renewed, stop

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 3)), int(os.environ.get("FUZZ_SEED", 0))
KEYS = {"owner": "the-owners-own-key", "client": "the-key-for-policies", "visitor": ""}
NUMBERS = [0, -1, 1, 0.5, 1e-300, 1e308, 2**31, 2**63, -(2**70), float("nan"), float("inf")]
TEXTS = ["", " ", "\x00", "\ud800", "..", "../x", "a" * 300, "é\n<b>", "%s{0}", "²", "none", "latest", "x:int8", "a,a"]
ODD = [*NUMBERS, *TEXTS, None, True, [], {}, [[]], [None], {"": None}, {"a": {"b": []}}, *([text] for text in TEXTS)]
DECISION = {"properties": {"state": {}, "questions": {}, "models": {}}, "required": ["state", "questions"]}
NOT_FUZZED = ("/envs/", "/api/surveys", "/api/plays", "/api/session")  # long work, or a change of caller


class Caller:
    """`right` holds a value, or a tuple of values, that works for each name of a field or parameter."""

    def __init__(self, http, role, spec, dice):
        self.http, self.role, self.schemas, self.dice = http, role, spec["components"]["schemas"], dice
        self.headers = {"authorization": f"Bearer {KEYS[role]}"} if KEYS[role] else {}
        self.right, self.statuses = {}, defaultdict(set)

    def send(self, method, path, **request):
        return self.http.request(method, path, headers=self.headers, **request)

    def value(self, name, schema, oddness):
        dice = self.dice
        schema = self.schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        if dice.random() < oddness:
            alike = {"string": TEXTS, "integer": NUMBERS, "number": NUMBERS}.get(schema.get("type"), ODD)
            return dice.choice(dice.choice([alike, alike, ODD]))
        if name in self.right:
            return dice.choice(right) if isinstance(right := self.right[name], tuple) else right
        if "anyOf" in schema:
            return self.value(name, schema["anyOf"][0], 0.5)
        if fields := schema.get("properties"):
            wanted = [*schema.get("required", ()), *self.right.keys() & {"models", "label"}, dice.choice([*fields])]
            return {key: self.value(key, fields[key], 0.15) for key in wanted if key in fields}
        if "items" in schema:
            return [self.value("", schema["items"], 0.2) for _ in range(dice.randrange(3))]
        return dice.choice(schema.get("enum") or {"string": TEXTS, "boolean": [True]}.get(schema.get("type"), NUMBERS))

    def fuzz(self, method, path, operation):
        query, template = [], path
        for one in operation.get("parameters", ()):
            name = "labelling" if "labelling" in path and one["name"] == "job_id" else one["name"]
            text = quote(str(self.value(name, one["schema"], 0.15)), safe="", errors="surrogatepass")
            if one["in"] == "path":
                path = path.replace(f"{{{one['name']}}}", text)
            elif self.dice.random() < 1.5 / len(operation["parameters"]):
                query.append(f"{name}={text}")
        path = path.replace("{name}", self.right["name"])
        schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
        body = json.dumps(self.value("", schema or DECISION, 0.05)) if method == "POST" else None
        sent = f"{self.role}: {method} {path}?{'&'.join(query)} {body}"
        try:
            reply = self.send(method, f"{path}?{'&'.join(query)}", content=body)
        except Exception as error:
            return f"{sent} raised {error!r}"
        if reply.status_code == 202:
            self.send("POST", f"/api/jobs/{reply.json()['id']}/cancel")
            wait_until(lambda: self.send("GET", f"/api/jobs/{reply.json()['id']}").json()["status"] != "running")
        self.statuses[method, template].add(reply.status_code)
        private = [word for word in ("hushhush", str(Path.cwd())) if word in reply.text and word not in sent]
        if reply.status_code == 500 or (private and self.role == "visitor"):
            return f"{sent} gave {reply.status_code} {reply.text[:300]}"


def test_no_request_crashes_the_lab_or_shows_a_visitor_what_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models/good")
    lab = Lab(dlab_key=KEYS["owner"], dlab_policy_key=KEYS["client"], load_order="good")
    private = write_csv("hushhush.csv", [(f"{text} hushhush", team) for text, team in tickets(70)])
    run_id = decisionlab.run(private, lab=lab, questions={"team": DESCRIBED})["run_id"]
    decisionlab.deploy(run_id, "desk", audit_rate=1)
    call = decisionlab.policy("desk", lab=lab).decide("refund my hushhush invoice")
    known = {"run_id": run_id, "other": run_id, "name": "desk", "model": "desk", "models": ["good"], "id": call.id}
    known |= {
        "state": "refund my invoice",
        "label": "billing",
        "question": "team",
        "row": tuple(range(20)),
        "number": 1,
    }
    form = {"name": "team", "options": [{"key": team, "label": team} for team in DESCRIBED["criteria"]]}
    known |= {"key": ("good", "billing"), "questions": ({"team": DESCRIBED}, [form]), "max_error": 0.2}
    public, encoder = write_csv("open.csv", tickets(20)).read_bytes(), message_encoder(tmp_path / "encoder")

    with client(lab) as http:
        spec = http.get("/api/openapi.json", headers={"authorization": f"Bearer {KEYS['owner']}"}).json()
        callers = {role: Caller(http, role, spec, random.Random(SEED)) for role in KEYS}
        for role, caller in callers.items():
            upload = caller.send("POST", "/api/uploads?name=open.csv", content=public).json().get("upload", "")
            job = {"upload": upload, "encoder": encoder * (role == "owner")}
            job_id = caller.send("POST", "/api/labelling", json=job).json().get("id", "none")
            caller.send("POST", f"/api/labelling/{job_id}/questions", json={"questions": [form]})
            caller.right = known | {"upload": upload, "labelling": job_id, "encoder": job["encoder"]}
        routes = [(method.upper(), path, one) for path, each in spec["paths"].items() for method, one in each.items()]
        routes = [route for route in routes if not route[1].startswith(NOT_FUZZED)]
        routes.sort(key=lambda route: route[0] == "DELETE")
        faults = [
            fault
            for route, role, _ in product(routes, reversed(KEYS), range(ROUNDS))
            if (fault := callers[role].fuzz(*route))
        ]
    assert sum(min(statuses) < 300 for statuses in callers["owner"].statuses.values()) > len(routes) / 2
    assert not faults, "\n".join(fault[:600] for fault in faults)


def test_no_request_crashes_a_renewal_a_resumed_policy_or_a_resumed_run(tmp_path, monkeypatch):
    """These routes refuse everything until a policy has calls, an alarm or a proof, so each request gets that state."""
    lab = scripted_lab(monkeypatch)
    policy = deployed(lab)
    run_id = policy.current.run_id

    with client(lab) as http, open_store(lab.settings) as store:
        spec = http.get("/api/openapi.json").json()
        caller = Caller(http, "owner", spec, random.Random(SEED))  # no key is set, so the one that it sends is ignored
        taught = b"text,q\n" + b"".join(b"another text %d,%s\n" % (n, (b"yes", b"no")[n % 2]) for n in range(10))
        upload = http.post("/api/uploads?name=more.csv", content=taught).json()["upload"]
        caller.right = {"name": "desk", "run_id": run_id, "upload": (upload, ""), "new_labels": (["maybe"], ["q:a"])}

        def fuzz(path, prepare=lambda: None):
            for _ in range(3 * ROUNDS):
                prepare()
                assert not caller.fuzz("POST", path, spec["paths"][path]["post"])
            assert min(caller.statuses["POST", path]) < 300, path

        renewed(policy, tmp_path, deploy=False)
        fuzz("/api/policies/{name}/renewal/compare")
        fuzz("/api/policies/{name}/renewal")
        fuzz("/api/policies/{name}/resume", lambda: policy.current.alarm or stop(policy, 10))
        fuzz("/api/runs/{run_id}/resume", lambda: (store.answers(run_id).discard("scripted"), store.reopen(run_id)))
