"""The runner's scheduling, on models that report a time instead of taking it."""

import threading

from hypothesis import given
from hypothesis import strategies as st

from decisionlab.studies.batches import BATCH_SECONDS, GIVE_UP_AFTER, MAX_BATCH, take_turns
from decisionlab.studies.jobs import silent
from decisionlab.studies.model_set import ModelSet, RunModel


def model(key, lane="", width=1, remote=False):
    return RunModel(key, key, "Test", remote, None, frozenset(), lane, width)


def turns_of(models, ask, count, alone=0, progress=silent):
    model_set = ModelSet({one.key: one for one in models}, ask)
    return list(take_turns(model_set, range(count), dict.fromkeys(model_set.models, range(count)), progress, alone))


def taking(**ms):
    return lambda key, decisions: [{"ms": ms[key], "tokens": decision} for decision in decisions]


def test_batches_are_sized_by_time():
    turns = turns_of(map(model, ("slow", "usual", "fast")), taking(slow=5000, usual=10, fast=0.01), 3000, alone=3)
    sizes = {key: [len(turn.numbers) for turn in turns if turn.key == key] for key in ("slow", "usual", "fast")}
    assert (max(sizes["slow"]), max(sizes["fast"])) == (1, MAX_BATCH)
    assert max(sizes["usual"]) == round(BATCH_SECONDS / 0.01)
    assert [len(turn.numbers) for turn in turns if turn.alone] == [1] * 9


@given(st.integers(0, 200), st.integers(0, 5), st.integers(1, 3), st.floats(0.01, 2000))
def test_every_model_answers_every_decision_once(count, alone, width, ms):
    models = model("a"), model("b"), model("spread", "spread", width)
    reports = []
    turns = turns_of(models, taking(a=ms, b=3, spread=40), count, alone, lambda _, done, total: reports.append(done))
    for one in models:
        pairs = [pair for turn in turns if turn.key == one.key for pair in zip(turn.numbers, turn.results, strict=True)]
        assert sorted((number, result["tokens"]) for number, result in pairs) == [(n, n) for n in range(count)]
    assert reports == sorted(reports)


def test_a_server_is_asked_while_a_local_model_works():
    both = threading.Barrier(2, timeout=30)

    def ask(key, decisions):
        both.wait()
        return [{"ms": 1}]

    assert len(turns_of([model("local"), model("server", "server", remote=True)], ask, 1)) == 2


def test_a_server_that_dies_after_quick_answers_is_not_sent_a_large_batch():
    asked = []

    def ask(key, decisions):
        asked.extend(decisions)
        return [{"error": "Timed out."} if decision >= 1000 else {"ms": 1} for decision in decisions]

    turns_of([model("dying", "dying", remote=True)], ask, 3000)
    assert len(asked) <= 1000 + 2 * GIVE_UP_AFTER


def test_a_dead_server_is_given_up_and_spoils_only_its_own_answers():
    asked = []

    def ask(key, decisions):
        asked.extend(decisions if key == "dead" else ())
        return [{"error": "Timed out."} if key == "dead" else {"ms": 1} for _ in decisions]

    turns = turns_of([model("local"), model("dead", "dead", remote=True)], ask, 2000)
    errors = [(turn.key, result["error"]) for turn in turns for result in turn.results if "error" in result]
    assert GIVE_UP_AFTER <= len(asked) <= 2 * GIVE_UP_AFTER
    assert len(errors) == 2000 and {key for key, _ in errors} == {"dead"}
    assert errors[-1][1].startswith("Not asked") and errors[-1][1].endswith("Timed out.")
