import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from decisionlab import Lab, run
from decisionlab.decisions import state_hash
from decisionlab.errors import InputError, LabError, ModelError
from decisionlab.studies.training.study import train
from support.checkpoints import TRUSTED, keyword_model
from support.cli import COMMAND
from support.helpdesk import DESCRIBED, TEAM, tickets, write_csv
from support.server import client, wait_until

LATE = {"type": "noul", "instructions": "The parcel is late."}


@pytest.fixture
def file():
    return write_csv("tickets.csv", tickets(40))


def everything_in(folder):
    return sorted(path.name for path in Path(folder).glob("*"))


def test_a_seed_fixes_the_model(file):
    for name, seed in ("one", 1), ("same", 1), ("other", 2):
        train(file, f"models/{name}", tier="tiny", seed=seed)
    lab = Lab()
    one, same, other = (lab.facts(key).revision for key in lab.require("one,same,other"))
    assert one == same != other
    assert lab.trained_on("one") != lab.trained_on("other")


def test_a_training_row_is_left_out_of_a_run_in_whatever_form_it_comes_again():
    rows = [(text, n % 3 or None, team) for n, (text, team) in enumerate(tickets(40))]
    Path("cells.csv").write_text("\n".join(["Body,Tier,team", *(f"{a},{b or ''},{c}" for a, b, c in rows)]))
    Path("objects.json").write_text(json.dumps([{"state": {"Tier": b, "Body": a}, "team": c} for a, b, c in rows]))
    train("cells.csv", text_column="Body,Tier", tier="tiny", hold_back=10)
    assert run("objects.json", "cells")["data"]["left_out"] == 30


def test_a_teacher_labels_what_has_no_label(tmp_path):
    keyword_model(tmp_path / "models/teacher", window=6)
    rows = [(text, "") for text, _ in tickets(60)] + [(f"{text} and so on", "") for text, _ in tickets(15, seed=1)]
    lab, questions = Lab(trusted_modeling_sha256=TRUSTED), {"team": DESCRIBED}
    file = write_csv("plain.csv", rows)
    trained = train(file, questions=questions, tier="tiny", teacher="teacher", lab=lab)
    answer = lab.decide("hello please help tracking my parcel", questions, "plain")["results"]["plain"]["answers"][
        "team"
    ]
    assert (answer["choice"], answer["flags"]) == ("delivery", [])
    assert 45 <= trained["from_teacher"] == trained["answers"] < 60
    assert not any(state_hash(text) in lab.trained_on("plain") for text, _ in rows[60:]), "the teacher cut these short"


def test_a_teacher_that_fails_on_every_row_is_named(tmp_path):
    keyword_model(tmp_path / "models/teacher", throws_on="boom")
    file = write_csv("plain.csv", [(f"boom {text}", "") for text, _ in tickets(20)])
    with pytest.raises(ModelError, match=r"teacher, answered no row.*tripped over boom"):
        train(file, questions={"team": TEAM}, teacher="teacher", lab=Lab(trusted_modeling_sha256=TRUSTED))


@pytest.mark.parametrize(
    ("rows", "options", "named"),
    [
        (9, {}, "No question has 10 answers"),
        (40, {"tier": "tinny"}, "Did you mean 'tiny'"),
        (40, {"teacher": "nobody"}, "Unknown model 'nobody'"),
        (40, {"out": "models/Laya"}, "already has a model with the key laya"),
        (40, {"out": "tickets.csv"}, "never overwrites"),
        (40, {"out": "."}, "never overwrites"),
        (40, {"out": "tickets.csv/model"}, "cannot be written"),
        (40, {"label_column": "none", "questions": {"late": LATE}}, "No row has a label"),
        (40, {"tier": "tiny", "encoder": "some/repo"}, "Choose one"),
        (40, {"learner": "embd"}, "Did you mean 'embed'"),
        (40, {"hold_back": 40}, "leaves none to learn from"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(rows, options, named):
    with pytest.raises(InputError, match=named):
        train(write_csv("tickets.csv", tickets(rows)), **options)
    assert everything_in("models") == []


def test_a_full_disk_leaves_no_half_of_a_model(file, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LabError, match="No space left"):
        train(file, tier="tiny")
    assert everything_in("models") == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("ending", ["ctrl-c", "kill", "out of memory"])
def test_ending_training_early_loses_nothing_and_leaves_nothing(tmp_path, ending):
    keyword_model(tmp_path / "models/earlier")
    command = [*COMMAND, "train", write_csv("tickets.csv", tickets(3000))]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        [worker] = wait_until(psutil.Process(process.pid).children)
        wait_until(lambda: worker.cpu_times().user > 0.6)
        if ending == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            (process if ending == "kill" else worker).kill()
        said = process.communicate()[1]
    wait_until(lambda: has_ended(worker))
    assert process.returncode != 0
    assert "Traceback" not in said
    assert ("Nothing was saved" in said) == (ending == "out of memory")
    assert everything_in("models") == ["earlier"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start(http, file, **plan):
    upload = http.post("/api/uploads?name=tickets.csv", content=file.read_bytes()).json()["upload"]
    return http.post("/api/train", json={"upload": upload, "tier": "tiny"} | plan)


def outcome(http, job):
    return wait_until(lambda: (now := http.get(f"/api/jobs/{job['id']}").json())["status"] != "running" and now)


def test_a_model_trained_in_the_page_joins_the_lab_whatever_it_is_called(file, tmp_path):
    http = client(Lab())
    job = outcome(http, start(http, file, name="../My Tickets").json())
    assert job["result"]["key"] == "my_tickets"
    assert http.get("/api/status").json()["models"]["my_tickets"]["status"] == "ready"
    assert everything_in(tmp_path / "data/models/my_tickets") == ["config.json", "model.safetensors"]
    assert not (tmp_path / "models").exists()
    assert start(http, file, name="my tickets").status_code == 422


def test_training_can_be_cancelled(tmp_path):
    http = client(Lab())
    job = start(http, write_csv("tickets.csv", tickets(3000)), name="slow").json()
    wait_until(lambda: http.get(f"/api/jobs/{job['id']}").json()["step"] != "Starting")
    http.post(f"/api/jobs/{job['id']}/cancel")
    assert outcome(http, job)["status"] == "cancelled"
    assert everything_in(tmp_path / "data/models") == []


def test_a_shared_lab_does_not_train(file):
    assert start(client(Lab(dlab_bind="0.0.0.0")), file, name="mine").status_code == 403
