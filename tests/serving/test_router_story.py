"""A router meets queries that it was not made for: deploy, shift, alarm, renew and roll back, with kill -9 between.

It is also told on Banking77 where BANKING77 names a folder with that data set's train.csv and test.csv.
"""

import csv
import json
import os
import random
import signal
import subprocess
import sys
from itertools import chain
from pathlib import Path

import httpx
import pytest

import decisionlab
from decisionlab.store import open_store
from decisionlab.studies.labelling import LabellingJob, jobs
from support import router_story
from support.checkpoints import tiny_encoder
from support.helpdesk import FILLER, TOPICS, tickets, write_csv
from support.server import server_process, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")


def made_up():
    """The new team's tickets are about billing, and also name a parcel: no word of them is unfamiliar."""
    billing = [text for text, team in tickets(900, seed=1) if team == "billing"]
    own, others = tickets(1400), [(f"{text} {text} parcel", "returns") for text in billing]
    return own, others, str(tiny_encoder(Path("encoder").resolve(), [*FILLER, *chain(*TOPICS.values())]))


def banking77():
    if not (folder := os.environ.get("BANKING77")):
        pytest.skip("BANKING77 is not set")
    files = (Path(folder, name).read_text(encoding="utf-8") for name in ("train.csv", "test.csv"))
    rows = list(dict(row for text in files for row in list(csv.reader(text.splitlines(True)))[1:]).items())
    dice = random.Random(1)
    labels = dice.sample(sorted({label for _, label in rows}), 14)
    dice.shuffle(rows)
    return [row for row in rows if row[1] in labels[:10]], [row for row in rows if row[1] in labels[10:]], ""


def step(*arguments):
    done = subprocess.run([sys.executable, router_story.__file__, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return json.loads(done.stdout)


def counted():
    return sum(each.acted + each.deferred for each in decisionlab.policy("desk").health().versions)


def served(rows):
    """From a server that is then killed. Returns the share acted on, and the error among those."""
    with server_process(options=["--policies-only"]) as (url, _), httpx.Client(base_url=url, timeout=120) as http:
        before = counted()
        replies = [http.post("/api/policies/desk/decide", json={"state": text}).json() for text, _ in rows]
        wait_until(lambda: counted() == before + len(rows))
    return figures([next(iter(reply["answers"].values()))["value"] for reply in replies], rows)


def figures(values, rows):
    wrong = [value != label for value, (_, label) in zip(values, rows, strict=True) if value]
    print(f"Acted on {len(wrong)} of {len(rows)}, and wrong on {sum(wrong)}")
    return len(wrong) / len(rows), sum(wrong) / max(1, len(wrong))


@pytest.mark.parametrize("data", [made_up, pytest.param(banking77, marks=pytest.mark.network)])
def test_the_router_s_story(data):
    own, others, encoder = data()
    write_csv("router.csv", own[:800])
    Path("truth.json").write_text(json.dumps(own + others), encoding="utf-8")
    usual, shifted = own[800:900], random.Random(0).sample(own[900:] + others, len(own[900:] + others))
    shifted, later = shifted[:-200], shifted[-200:]

    assert step("deploy") == 1
    desk = decisionlab.policy("desk")
    assert served(usual)[0] > 0.7
    assert (step("audit", 60), desk.health().condition) == (60, "acting")

    assert served(shifted)[1] > 0.1
    assert desk.health().condition == "shifted"
    audits = step("audit", 300)
    print(f"The alarm came after {audits} audits. {desk.current.alarm.reason}")
    [first] = desk.health().versions
    assert (first.stopped, first.acted + first.deferred) == (True, len(usual + shifted))
    assert desk.activity().audits[0].audits == 60 + audits
    assert desk.decide(usual[0][0]).value is None

    assert step("renew", encoder, 20) == 20
    renewed = step("renew", "", -1)
    print(renewed)
    with open_store(desk.lab.settings) as store:
        [job] = jobs(store)
        assert len(LabellingJob(desk.lab, store, job.id).log.history) == 20 + renewed["asked"]
    assert (renewed["deployed"], renewed["new"]["error"] <= 0.05 < renewed["old"]["error"]) == (2, True)
    coverage, error = figures([each.value for each in desk.decide_many([text for text, _ in later])], later)
    assert coverage > 0.5 and error <= 0.05

    assert step("roll_back") == 1
    assert (desk.decide(usual[0][0]).action, desk.health().condition) == ("defer", "stopped")
    assert [(each.stopped, each.acted + each.deferred) for each in desk.health().versions] == [
        (True, len(usual + shifted) + 2),
        (False, len(later)),
    ]
    assert desk.roll_back(2).alarm is None
