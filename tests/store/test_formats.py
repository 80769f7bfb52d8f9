"""Every later version must open these databases. Never write one again: add a migration, and a fixture beside it."""

import shutil
from pathlib import Path

import pytest

from decisionlab import Lab
from decisionlab.store import FORMAT, Store
from decisionlab.studies.runs import browse
from decisionlab.studies.runs.export import export
from decisionlab.studies.runs.report import report
from decisionlab.studies.runs.resume import resume
from support.tickets import add_models

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def store(tmp_path):
    with Store(Path(shutil.copy(FIXTURES / "runs-v1.db", tmp_path))) as store:
        yield store


def test_every_format_has_a_fixture():
    assert all((FIXTURES / f"runs-v{number}.db").exists() for number in range(1, FORMAT + 1))


def test_format_1_gives_its_report(store):
    play, stopped, done = store.list()
    assert [(run.kind, run.status) for run in (play, stopped)] == [("play", "done"), ("compare", "stopped")]
    found = report(store, done.id)
    assert (found["title"], found["versions"]["format"], found["terms"]["max_error"]) == ("größe.jsonl", 1, 0.2)
    assert [(part["model"], part["coverage"]) for part in found["verdict"]["parts"]] == [("good", 0.8), ("good", 1)]
    figures = [
        [model[name] for name in ("accuracy", "failed", "truncated", "mae")] for model in found["models"].values()
    ]
    assert figures == [pytest.approx([56 / 60, 0, 0, 0.0474], abs=1e-4), [0.35, 24, 66, 0.5]]
    assert ([tag["name"] for tag in found["tags"]], found["probes"]["cases"]) == (["even", "odd"], 3)
    assert report(store, play.id)["policies"]["oracle"]["score"] == 1
    assert all("".join(export(store, run.id, form)) for run in store.list() for form in ("html", "csv"))


def test_format_1_gives_its_cases_and_answers(store):
    case = browse.case(store, store.list()[-1].id, 1).model_dump()
    assert (case["id"], case["state"]) == ("t1", {"text": "Ticket 1: a billing matter", "size": "large"})
    probs = case["results"]["good"]["answers"]["team"]["probs"]
    assert list(probs.items()) == [("shipping", 0.045279), ("login", 0.045279), ("billing", 0.909443)]


def test_a_run_that_stopped_in_format_1_resumes(store, monkeypatch):
    add_models(monkeypatch, good={})
    run_id = store.list()[1].id
    resume(Lab(), store, run_id)
    assert report(store, run_id)["models"]["good"]["answered"] == 12
