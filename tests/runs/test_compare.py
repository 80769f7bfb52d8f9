import json
from pathlib import Path

import pytest

import decisionlab
from decisionlab import Lab
from decisionlab.decisions import state_hash
from decisionlab.errors import InputError, ModelError
from decisionlab.studies.runs.report import report
from decisionlab.studies.runs.resume import resume
from support.tickets import add_models, stored_answers, ticket_rows, write_tickets

TEAM = {"team": {"type": "choice", "criteria": ["billing", "shipping", "login"]}}


def texts_of(store, found):
    return [case.decision.state for case in store.cases(found["run_id"])]


def test_a_file_ends_in_a_verdict_that_the_store_gives_again(lab, tickets, store):
    found = decisionlab.run(tickets, lab=lab)
    assert (found["verdict"]["model"], found["verdict"]["coverage"]) == ("good", 0.8)
    assert found["headline"].startswith("Use good at 0.")
    good = found["models"]["good"]
    assert (good["answered"], good["accuracy"]) == (150, pytest.approx(130 / 150))
    assert good["identity"] == lab.facts("good").identity
    assert good["ms_alone"] > 0 and good["per_second"] > 0
    assert report(store, found["run_id"]) == found
    assert store.get(found["run_id"]).headline == found["headline"]


def test_stored_answers_are_those_of_a_single_decision(lab, tickets, store):
    run_id = decisionlab.run(tickets, lab=lab, limit=12)["run_id"]
    for case, results in zip(store.cases(run_id), stored_answers(store, run_id), strict=True):
        alone = lab.decide(**case.decision.wire(), models="good,noisy")["results"]
        assert results == {key: {**result, "ms": 0} for key, result in alone.items()}


def test_a_limit_is_a_seeded_sample(lab, tickets, store):
    first, again, other = (decisionlab.run(tickets, "good", lab=lab, limit=30, seed=seed) for seed in (1, 1, 2))
    assert texts_of(store, first) == texts_of(store, again) != texts_of(store, other)
    assert first["run_id"] != again["run_id"]
    assert first["baseline"] < 0.6  # the first 30 rows all have one label
    assert "This is a random sample of 30 of 150 rows." in first["data"]["notes"]


def test_rows_that_one_model_was_trained_on_are_left_out_for_all_before_sampling(lab, tickets, store, monkeypatch):
    seen = [text for text, _ in ticket_rows(150)[::2]]
    hashes = frozenset(state_hash(f" {text.upper()}") for text in seen)
    monkeypatch.setattr(lab, "trained_on", lambda key: hashes if key == "noisy" else frozenset())
    found = decisionlab.run(tickets, lab=lab, limit=60)
    assert [model["answered"] for model in found["models"].values()] == [60, 60]
    assert not set(seen) & set(texts_of(store, found))
    assert found["data"]["left_out"] == 75
    assert "75 of 150 rows were left out for every model" in " ".join(found["data"]["notes"])
    assert decisionlab.run(tickets, "good", lab=lab)["cases"] == 150
    with pytest.raises(InputError, match=r"Every row of seen\.csv was used to train noisy"):
        decisionlab.run(write_tickets("seen.csv", rows=ticket_rows(150)[::2]), lab=lab)


def test_rows_without_labels_get_answers_and_agreement(lab):
    Path("plain.csv").write_text("text\n" + "\n".join(text for text, _ in ticket_rows(20)), encoding="utf-8")
    found = decisionlab.run("plain.csv", questions=TEAM, lab=lab)
    assert not found["verdict"]["qualifies"]
    assert (found["models"]["good"]["answered"], found["models"]["good"]["accuracy"]) == (20, None)
    assert 0 < found["agreement"] < 1


def test_the_whole_file_is_checked_before_a_model_loads(lab, store):
    with pytest.raises(InputError, match="row 152"):
        decisionlab.run(write_tickets(rows=[*ticket_rows(150), ("Hi", "sales")]), lab=lab, limit=5, questions=TEAM)
    assert lab.status()["models"]["good"]["skipped"]
    assert store.list() == []


def test_the_demos_are_timed_one_by_one_and_get_the_agentic_use_score(lab, store):
    found = decisionlab.run("demos", "good", lab=lab)
    assert (found["cases"], found["items"], found["labelled"]) == (47, 88, 54)
    assert 0 < found["models"]["good"]["agentic_use"]["score"] < 100
    assert [batch.cases for batch in store.answers(found["run_id"]).batches("good")] == [1] * 47


def test_a_question_takes_255_options_in_their_order(lab, store):
    labels = [str(number) for number in range(255, 0, -1)]
    case = {"state": "seven is 7", "questions": {"n": {"type": "choice", "criteria": labels}}, "expected": {"n": "7"}}
    Path("wide.jsonl").write_text(json.dumps(case), encoding="utf-8")
    [results] = stored_answers(store, decisionlab.run("wide.jsonl", "good", lab=lab)["run_id"])
    assert list(results["good"]["answers"]["n"]["probs"]) == labels


def test_failed_and_truncated_answers_are_counted_and_deferred(monkeypatch, tickets):
    add_models(monkeypatch, fragile={"throws_on": "login"}, short={"window": 4})
    found = decisionlab.run(tickets, max_error=0.1)
    fragile, short = found["models"].values()
    assert (fragile["failed"], fragile["answered"]) == (40, 110)
    assert "login" in fragile["first_error"]
    assert short["truncated"] == 150 and short["accuracy"] > 0.8
    assert [model["acted"] for model in found["verdict"]["parts"][0]["models"].values()] == [80, 0]


def test_resuming_a_finished_run_asks_only_its_failures(lab, tickets, store, monkeypatch):
    ask, asked = lab.ask, []

    def flaky(key, decisions):
        results = zip(decisions, ask(key, decisions), strict=True)
        return [{"error": "The server is down."} if "login" in one.state else result for one, result in results]

    monkeypatch.setattr(lab, "ask", flaky)
    run_id = decisionlab.run(tickets, "good", lab=lab)["run_id"]
    monkeypatch.setattr(lab, "ask", lambda key, decisions: asked.extend(decisions) or ask(key, decisions))
    for _ in range(2):
        resume(lab, store, run_id)
        assert len(asked) == 40
    assert report(store, run_id)["models"]["good"]["answered"] == 150


def test_a_finished_run_is_never_overwritten_by_a_changed_model(monkeypatch, tickets, store):
    add_models(monkeypatch, model={"throws_on": "login"})
    before = decisionlab.run(tickets)
    add_models(monkeypatch, model={})
    with pytest.raises(ModelError, match="model has changed since this run finished"):
        resume(Lab(), store, before["run_id"])
    assert report(store, before["run_id"]) == before
