"""Plays, through the runner, the store, the command and the page's routes."""

import os
import re
import signal
import subprocess
import threading

import pytest

from decisionlab import Lab
from decisionlab.decisions import Reading, normalise
from decisionlab.envs import make, names
from decisionlab.envs.policies import built_in, from_model
from decisionlab.envs.runner import episodes_as_they_end, log_lines, run_episodes
from decisionlab.errors import InputError
from decisionlab.store import open_store
from decisionlab.studies.play import play, resume_play
from decisionlab.studies.play.plan import SWEEP
from support.checkpoints import TRUSTED, keyword_model
from support.cli import COMMAND, cli
from support.mock_http import mock_server
from support.providers import jev, list_server
from support.server import client, wait_until


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models" / "kw", sharpness=0.5, noise=1.0)
    return tmp_path / "models"


@pytest.mark.parametrize("name", names())
def test_a_sweep_equals_playing_each_threshold_alone_and_asks_nothing_twice(models, name):
    lab, env, asked = Lab(), make(name), []
    lab.require("kw")
    policy = from_model(lambda key, batch: asked.append(batch) or lab.ask(key, batch), "kw")
    starts = [(list(env.rules.tasks)[-2], seed) for seed in range(4)]
    forks = run_episodes(env, policy, starts, SWEEP)
    assert len(starts) < len(forks) < len(starts) * len(SWEEP)
    for threshold in SWEEP:
        shared = [fork | {"thresholds": [threshold]} for fork in forks if threshold in fork["thresholds"]]
        assert shared == run_episodes(env, policy, starts, [threshold])
    texts = [str(decision.wire()) for batch in asked for decision in batch]
    assert len(set(texts)) == len(texts)
    assert len(asked[0]) == len(starts)


def test_steps_below_the_threshold_are_the_oracles_and_are_counted():
    never, always = (play("model_release", "random,oracle", seeds=3, threshold=at)["policies"] for at in (None, 0.9))
    assert never["random"]["handoffs"] == always["oracle"]["handoffs"] == 0
    assert never["random"]["score"] < 0.5
    assert [always["random"][figure] for figure in ("score", "success_rate", "steps", "handoffs")] == [1, 1, 8, 8]


def test_a_failed_call_fails_its_own_episode_even_with_a_person_at_hand(models):
    keyword_model(models / "fragile", throws_on="tree")
    result = play("debugml", "fragile", task="fix_basics", seeds=9, threshold=1.0)
    failed = [record for record in result["records"] if record["error"]]
    assert 0 < len(failed) == result["policies"]["fragile"]["failed"] < 9
    assert all((record["score"], record["success"], record["handoffs"]) == (0, False, 0) for record in failed)


def test_an_answer_on_a_state_cut_short_is_never_acted_on(models):
    keyword_model(models / "narrow", window=3)
    alone, helped = (play("debugml", "narrow", seeds=1, threshold=at)["policies"]["narrow"] for at in (None, 0.0))
    assert (alone["failed"], alone["cut_short"], alone["score"]) == (4, 4, 0)
    assert helped["handoffs"] == helped["steps"]


def test_an_answer_without_confidence_plays_alone_but_passes_no_threshold():
    def ask(key, decisions):
        reading = Reading([1, 0, 0, 0, 0], [{"kind": "no_confidence", "message": "No log-probabilities."}])
        return [{"answers": {"action": normalise(one.questions["action"], reading)}} for one in decisions]

    forks = run_episodes(make("debugml"), from_model(ask, "chat"), [("fix_basics", 0)], [None, 0.0])
    handed = {fork["thresholds"][0]: {step["handed_off"] for step in fork["steps"]} for fork in forks}
    assert handed == {None: {False}, 0.0: {True}}
    assert not any(fork["failure"] for fork in forks)


def test_log_lines():
    env = make("ceo_brief")
    [episode] = run_episodes(env, built_in(env)["naive"], [("hard_brief", 0)])
    [failed] = run_episodes(env, lambda episodes: [{"error": "No\nanswer."}], [("hard_brief", 0)])
    assert [*log_lines(episode, env.name, "naive"), *log_lines(failed, env.name, "dead")] == [
        "[START] task=hard_brief env=ceo_brief model=naive",
        "[STEP] step=1 action=consult_analyst reward=0.08 done=false error=null",
        "[STEP] step=2 action=submit reward=0.24 done=true error=null",
        "[END] success=false steps=2 score=0.26 rewards=0.08,0.24",
        "[START] task=hard_brief env=ceo_brief model=dead",
        "[STEP] step=1 action=null reward=0.00 done=true error=No answer.",
        "[END] success=false steps=1 score=0.00 rewards=0.00",
    ]


def test_the_mlp_learns_the_hard_tasks_and_when_to_stop():
    hard = play("ceo_brief", "mlp", task="hard_brief,crisis_brief", seeds=5)["by_task"]
    assert all(policies["mlp"]["score"] >= 0.85 for policies in hard.values())
    assert re.match(
        r"mlp .* ahead of roundrobin", play("ceo_brief", "mlp,roundrobin", task="mixed_brief", seeds=60)["headline"]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policies": "oracel"}, "Did you mean 'oracle'"),
        ({"policies": "mlp"}, "Unknown policy for debugml"),
        ({"task": "basics"}, "Did you mean 'fix_basics'"),
        ({"seeds": 0}, "seeds"),
        ({"threshold": 80}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
        ({"use_rag": True}, "Unknown option of debugml"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_stored(arguments, message):
    with pytest.raises(InputError, match=message):
        play("debugml", **arguments)
    with open_store(Lab().settings) as store:
        assert store.list() == []


def test_a_model_named_like_a_built_in_policy_is_not_mistaken_for_it(models):
    keyword_model(models / "mlp")
    with pytest.raises(InputError, match="both a built-in policy and a model"):
        play("ceo_brief", "mlp")


def test_the_command_prints_the_log_and_a_table_and_stores_the_play(models):
    done = cli(
        "play", "ceo_brief", "--task", "easy_brief", "--policy", "kw,oracle", "--seeds", 3, "--option", "use_rag=yes"
    )
    assert done.code == 0
    assert done.out.count("[START]") == done.out.count("[END]") == 6
    assert re.search(r"oracle +0\.93 \(0\.\d\d to 0\.\d\d\) +100% \(", done.out)
    stored = cli("runs", "show", re.search(r"Stored as run (\w+)", done.out)[1], "--json").json
    assert {"score", "success_rate", "steps", "handoffs"} <= set(stored["policies"]["kw"])
    assert stored["options"]["use_rag"] is True


@pytest.mark.parametrize("how", ["kill -9", *(["Ctrl-C"] if os.name == "posix" else [])])
def test_a_play_that_is_broken_off_resumes_to_the_same_result(how):
    held, released = threading.Event(), threading.Event()

    def answer_until_an_episode_is_stored(request):
        if any(store.kept(run.id, "far") for run in store.list()):
            held.set()
            released.wait(180)
        return jev(request)

    arguments = "play", "debugml", "--task", "full_pipeline_optimization", "--policy", "far", "--seeds", "24"
    with mock_server(answer_until_an_episode_is_stored) as server, open_store(Lab().settings) as store:
        list_server(server.url)
        with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
            assert held.wait(180)
            process.kill() if how == "kill -9" else process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate()[1]
        server.respond = jev
        released.set()
        [run] = store.list()
        assert run.status == "stopped" and 0 < len(store.kept(run.id, "far")) < 24
        resumed = resume_play(lab := Lab(), store, run.id)
        unbroken = play("debugml", "far", task="full_pipeline_optimization", seeds=24, lab=lab)
    assert resumed.model_dump() == unbroken | {"run_id": run.id}


def test_a_model_that_changed_since_the_break_plays_everything_again(models):
    def break_off(step, done=0, total=0):
        if done >= 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        play("debugml", "kw", seeds=8, progress=break_off)
    keyword_model(models / "kw", noise=9.0, seed=1)
    with open_store((lab := Lab()).settings) as store:
        [run] = store.list()
        assert resume_play(lab, store, run.id).model_dump()["records"] == play("debugml", "kw", seeds=8)["records"]


def finished(http, plan):
    job = http.post("/api/plays", json=plan).json()
    ended = wait_until(lambda: (state := http.get(f"/api/jobs/{job['id']}").json())["status"] != "running" and state)
    return ended["result"]["run_id"]


def test_the_page_starts_a_play_and_watches_it(models):
    http = client(Lab())
    run_id = finished(http, {"env": "model_release", "policies": ["kw", "oracle"], "seeds": 2, "sweep": True})
    result = http.get(f"/api/runs/{run_id}").json()
    assert [point["threshold"] for point in result["sweep"]] == list(SWEEP)
    assert result["sweep"][-1]["policies"]["kw"]["score"] == 1
    [oracle] = http.get(f"/api/plays/{run_id}/launch_gate_hard/1").json()["oracle"]
    assert [len(frame["observation"]["critical_gaps"]) for frame in oracle["frames"]] == [4, 4, 4, 4, 3, 2, 1, 0, 0]
    assert http.get(f"/api/plays/{run_id}/launch_gate_hard/2").status_code == 404
    assert http.post("/api/plays", json={"env": "ceo_brief", "seeds": 10_000}).status_code == 422


def test_a_shared_lab_keeps_a_play_in_memory_only(tmp_path):
    http = client(Lab(dlab_bind="0.0.0.0"))
    run_id = finished(http, {"env": "debugml", "seeds": 2})
    assert http.get(f"/api/runs/{run_id}").json()["policies"]["oracle"]["score"] == 1
    assert http.get("/api/runs").json() == []
    assert not list(tmp_path.rglob("runs.db"))


def test_an_episode_is_handed_over_as_it_ends_while_others_go_on():
    env, rounds = make("debugml"), []
    starts = [("fix_basics", 0), ("stability_optimization", 0)]
    place, [episode] = next(
        episodes_as_they_end(env, built_in(env)["oracle"], starts, [None], "top_prob", rounds.append)
    )
    assert (place, episode["success"], rounds) == (1, True, [0])
