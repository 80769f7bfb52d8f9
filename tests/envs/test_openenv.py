"""The OpenEnv contract: its makers' validator and client against the real server, then limits and fuzzing."""

import json
from random import Random

import pytest
from starlette.websockets import WebSocketDisconnect

from decisionlab import Lab
from decisionlab.envs import make, names
from decisionlab.web import openenv
from support.server import client, serving, wait_until

SOCKET = "ws://localhost/envs/{}/ws"
STOP = {"action_type": "stop"}


@pytest.fixture
def http():
    with client(Lab()) as http:
        yield http


def test_openenvs_validator_passes_and_its_client_plays_each_environment():
    from openenv.cli._validation import validate_running_environment
    from openenv.core.generic_client import GenericEnvClient

    with serving() as url:
        for name in names():
            report = validate_running_environment(f"{url}/envs/{name}", timeout_s=60)
            assert (report["passed"], report["mode"]) == (True, "simulation"), report
            twin = make(name)
            task = list(twin.rules.tasks)[-2]
            twin.reset(task, 7)
            with GenericEnvClient(base_url=f"{url}/envs/{name}").sync() as remote:
                result = remote.reset(task=task, seed=7)
                while not result.done:
                    action = twin.right_actions()[0]
                    result = remote.step(result.metadata["actions"][action.label])
                    assert result.observation == twin.step(action).model_dump()
                assert result.observation["grade"]["success"]
                assert remote.state()["step_count"] == twin.state.step_count
                with pytest.raises(RuntimeError, match="episode is over"):
                    remote.step(action)


def test_episodes_over_http_are_kept_apart_by_their_ids(http):
    first = http.post("/envs/ceo_brief/reset", json={"task": "hard_brief", "seed": 1, "use_rag": True}).json()
    second = http.post("/envs/ceo_brief/reset").json()
    action = {"action_type": "consult", "expert": "hr", "metadata": {}}
    stepped = http.post("/envs/ceo_brief/step", json={"episode_id": first["episode_id"], "action": action}).json()
    assert (stepped["reward"], stepped["done"]) == (0.08, False)
    assert stepped["observation"]["reports"]["hr"]["citations"]
    states = [http.get("/envs/ceo_brief/state", params={"episode_id": one["episode_id"]}) for one in (first, second)]
    assert [state.json()["step_count"] for state in states] == [1, 0]
    assert "episode_id" in http.post("/envs/ceo_brief/step", json={"action": action}).json()["error"]
    assert http.post("/envs/debugml/step", json={"episode_id": first["episode_id"], "action": STOP}).status_code == 404


def known(http, name):
    return http.get("/envs/debugml/state", params={"episode_id": name}).status_code == 200


def test_episodes_are_bounded_by_last_use(http, monkeypatch):
    monkeypatch.setattr(openenv, "MAX_EPISODES", 2)
    for name in "abc":
        http.post("/envs/debugml/reset", json={"episode_id": name})
        assert known(http, "a")
    assert [known(http, name) for name in "abc"] == [True, False, True]


def test_an_idle_episode_expires(http, monkeypatch):
    monkeypatch.setattr(openenv, "IDLE_SECONDS", 0)
    assert http.post("/envs/debugml/reset", json={"episode_id": "a"}).is_success
    assert not known(http, "a")


def test_connections_are_bounded_and_an_idle_one_gives_up_its_place(http, monkeypatch):
    def first_reply():
        with http.websocket_connect(SOCKET.format("ceo_brief")) as socket:
            socket.send_json({"type": "reset"})
            return socket.receive_json()

    monkeypatch.setattr(openenv, "MAX_CONNECTIONS", 1)
    with monkeypatch.context() as patch:
        patch.setattr(openenv, "IDLE_SECONDS", 0)
        with http.websocket_connect(SOCKET.format("debugml")) as idle:
            assert idle.receive_json()["data"]["code"] == "SESSION_ERROR"
            assert idle.receive()["type"] == "websocket.close"
            patch.undo()
            wait_until(lambda: first_reply()["type"] == "observation")
    with http.websocket_connect(SOCKET.format("debugml")):
        assert first_reply()["data"]["code"] == "CAPACITY_REACHED"


def test_a_page_from_another_origin_cannot_play(http):
    foreign = {"Origin": "https://elsewhere.example"}
    assert http.post("/envs/debugml/reset", headers=foreign).status_code == 403
    with pytest.raises(WebSocketDisconnect), http.websocket_connect(SOCKET.format("debugml"), headers=foreign):
        pass


def test_each_mistake_has_its_code_and_the_connection_lives_on(http):
    mistakes = {
        "{": "INVALID_JSON",
        '{"type": "rest"}': "UNKNOWN_TYPE",
        '{"type": "step", "data": {"action_type": "stop"}}': "EXECUTION_ERROR",
        '{"type": "reset", "data": {"seed": "7"}}': "VALIDATION_ERROR",
    }
    with http.websocket_connect(SOCKET.format("debugml")) as socket:
        for message, code in mistakes.items():
            socket.send_text(message)
            assert socket.receive_json()["data"]["code"] == code
    with http.websocket_connect(SOCKET.format("chess")) as socket:
        assert "Unknown environment" in socket.receive_json()["data"]["message"]


def test_mcp_offers_no_tools(http):
    call = {"jsonrpc": "2.0", "id": 3, "method": "tools/list"}
    assert http.post("/envs/debugml/mcp", json=call).json() == {"jsonrpc": "2.0", "id": 3, "result": {"tools": []}}
    assert http.post("/envs/debugml/mcp", json=call | {"method": "tools/call"}).json()["error"]["code"] == -32601


JUNK = [None, True, -1, 2**70, 1.5, "", "\0", "\ud800", "x" * 999, [], [[]], {}, {"name": 1}, "submit", "hr", "public"]
KEYS = "type", "data", "action", "task", "seed", "name", "self", "episode_id", "expert", "field", "value", "use_rag"


def spoilt(value, rng):
    """A message with a value somewhere replaced, dropped or added."""
    if not isinstance(value, dict) or rng.random() < 0.1:
        return rng.choice(JUNK)
    key = rng.choice([*value, *value, rng.choice(KEYS)])
    rest = {name: item for name, item in value.items() if name != key}
    return rest if rng.random() < 0.2 else rest | {key: spoilt(value.get(key), rng)}


def fuzzed(message, rng):
    data = json.dumps(spoilt(message, rng) if rng.random() < 0.5 else message).encode()
    cut = rng.randrange(len(data))
    return (
        data if rng.random() < 0.9 else data[:cut] + rng.choice([b"", b"\xff", b"[" * 5000, b"NaN"]) + data[cut + 1 :]
    )


@pytest.mark.parametrize("name", names())
def test_fuzzed_messages_get_a_reply_and_a_refused_one_changes_nothing(http, name, rounds=300):
    rng, actions, outcomes = Random(name), [], set()
    with http.websocket_connect(SOCKET.format(name)) as socket:

        def send(data):
            socket.send_bytes(data)
            return socket.receive_json()

        for _ in range(rounds):
            before = send(b'{"type": "state"}')
            start = {
                "type": "reset",
                "data": {"task": rng.choice(list(make(name).rules.tasks)), "seed": rng.randrange(99)},
            }
            reply = send(fuzzed({"type": "step", "data": rng.choice(actions)} if actions else start, rng))
            outcomes.add(reply["data"].get("code", reply["type"]))
            if reply["type"] == "error":
                assert 0 < len(reply["data"]["message"]) < 400
                assert send(b'{"type": "state"}') == before
            else:
                actions = list(reply["data"]["metadata"].get("actions", {}).values())
    assert outcomes >= {"observation", "INVALID_JSON", "UNKNOWN_TYPE", "VALIDATION_ERROR"}


def test_fuzzed_requests_never_fail_the_server(http, rounds=300):
    rng, statuses = Random(0), set()
    bodies = {
        "/envs/ceo_brief/reset": {"task": "mixed_brief", "seed": 1, "episode_id": "a", "eval_mode": False},
        "/envs/ceo_brief/step": {"episode_id": "a", "action": {"action_type": "consult", "expert": "hr"}},
        "/envs/ceo_brief/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        "/api/plays/preview": {"env": "debugml", "tasks": ["fix_basics"], "options": {}, "policies": ["naive"]},
    }
    for path in rng.choices(list(bodies), k=rounds):
        reply = http.post(path, content=fuzzed(bodies[path], rng))
        statuses.add(reply.status_code)
        assert reply.is_success or reply.json().keys() - {"place"} == {"error"}
    assert {200, 422} <= statuses <= {200, 202, 404, 422}
