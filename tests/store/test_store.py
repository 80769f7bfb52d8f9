import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisionlab.decisions import RUN_LIMITS, Case, Reading, normalise, parse_decision
from decisionlab.errors import Busy, LabError, NotFound, TooLarge
from decisionlab.store import FORMAT, Answered, Batch, Store, memory_store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


@given(st.text(), st.lists(st.floats(1e-9, 1), min_size=2, max_size=20))
def test_a_case_and_its_result_come_back_exactly(text, weights):
    labels = [str(number) for number in range(len(weights), 0, -1)]
    questions = {"z": {"type": "choice", "criteria": labels}, "a": {"type": "noul", "instructions": "Late"}}
    decision = parse_decision({"2": text, "1": [1.5, None]}, questions, RUN_LIMITS)
    case = Case(text, decision, {"z": "1"}, (text,), ("a",), {"a": text}, 1.5)
    readings = {"z": Reading(weights, [{"kind": "state", "message": text}]), "a": Reading(weights[:2])}
    result = {"answers": {name: normalise(one, readings[name]) for name, one in decision.questions.items()}, "ms": 0.1}
    with memory_store() as store:
        run_id = store.begin("compare", text, {}, {}).id
        store.use_dataset(run_id, store.add_dataset(text, [case]))
        store.answers(run_id).add("m", [Answered([0], b"", result, b"")], Batch(False, 1, 0.1))
        assert repr(store.cases(run_id).case(0)) == repr(case)
        assert repr(store.answers(run_id).results(0, [case], ["m", "other"])) == repr([{"m": result}])


def test_a_change_that_fails_half_way_leaves_nothing(path):
    with Store(path) as store:
        with pytest.raises(KeyboardInterrupt), store.together():
            store.begin("play", "half", {}, {})
            raise KeyboardInterrupt
        assert store.list() == []


def test_deleting_a_run_gives_its_room_back_and_spares_the_others(path):
    with Store(path) as store:
        large, small = (store.begin("play", title, {}, {}).id for title in ("large", "small"))
        store.keep(large, "log", dict.fromkeys(range(100), "private " * 1000))
        store.keep(small, "log", {3: "kept"})
        store.delete(large)
        assert (store.kept(small, "log"), store.record(small, "log", 3)) == ({3: "kept"}, "kept")
        with pytest.raises(NotFound):
            store.get(large)
    assert path.stat().st_size < 200_000 and b"private" not in path.read_bytes()


def test_one_worker_at_a_time(path):
    with Store(path) as first, Store(path) as second:
        run_id = first.begin("play", "", {}, {}).id
        with first.working_on(run_id):
            assert second.get(run_id).status == "running"
            with pytest.raises(Busy), second.working_on(run_id):
                pass
        assert second.get(run_id).status == "stopped"


def test_processes_can_create_and_fill_one_store_at_once(path):
    code = """
import sys, pathlib
from decisionlab.store import Store
input()
with Store(pathlib.Path(sys.argv[1])) as store:
    for _ in range(30):
        store.keep(store.begin("play", "", {}, {}).id, "log", {0: len(store.list())})
"""
    processes = [subprocess.Popen([sys.executable, "-c", code, path], stdin=subprocess.PIPE) for _ in range(3)]
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.close()
    assert [process.wait() for process in processes] == [0, 0, 0]
    with Store(path) as store:
        assert len(store.list()) == 90


def test_a_file_that_cannot_be_used_is_named_and_left_alone(path):
    path.write_bytes(b"Not a database. " * 100)
    with pytest.raises(LabError, match=r"runs\.db is damaged"):
        Store(path)
    with pytest.raises(LabError, match="DLAB_DATA sets where"):
        Store(path / "runs.db")
    assert path.read_bytes() == b"Not a database. " * 100


def test_a_newer_format_is_refused(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version={FORMAT + 1}")
    with pytest.raises(LabError, match="Update DecisionLab"):
        Store(path)


def test_memory_is_capped_by_dropping_the_oldest_runs_that_are_at_rest():
    def filled(store, size):
        run_id = store.begin("play", "", {}, {}).id
        store.keep(run_id, "log", {0: "x" * size})
        return run_id

    with memory_store(2_000_000) as store:
        busy = filled(store, 300_000)
        with store.working_on(busy):
            oldest, *_, newest = (filled(store, 300_000) for _ in range(12))
        assert store.kept(busy, "log") and store.kept(newest, "log")
        with pytest.raises(NotFound):
            store.get(oldest)
        with pytest.raises(TooLarge, match="no memory left"):
            filled(store, 2_000_000)
