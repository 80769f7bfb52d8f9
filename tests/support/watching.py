"""A deployed policy on the scripted model, calls whose truth is written in them, and audits of those."""

import os
import random
from itertools import count
from pathlib import Path

import decisionlab
from support.checkpoints import tiny_encoder
from support.scripted import sure_rows, write_rows

NUMBERS = count()


def deployed(lab, rows=None, name="desk", protect=(), **options):
    run_id = decisionlab.run(write_rows(rows or sure_rows(200)), lab=lab, protect=protect)["run_id"]
    decisionlab.deploy(run_id, name, **{"audit_rate": 1} | options)
    return decisionlab.policy(name, lab=lab)


def call(truth="yes", answer="yes", confidence=0.99):
    return f"secret{next(NUMBERS)} truly {truth} all={answer}:{confidence}"


def label_truly(policy, limit=1000):
    return policy.audit({"id": each.id, "label": each.state.split()[2]} for each in policy.audits(limit))


def stop(policy, limit=1000):
    policy.decide_many([call("no") for _ in range(10)])
    return label_truly(policy, limit).alarm


def renewed(policy, tmp_path, **options):
    """On calls that a tiny encoder can tell apart. One is so long that it has pages of the database to itself."""
    dice, filler = random.Random(0), [f"word{n}" for n in range(40)]
    truths = ["yes", "no"] * 250
    policy.decide_many([f"{call(one, one)} {one} {one} {one} {' '.join(dice.sample(filler, 3))}" for one in truths])
    policy.decide(call() + " secret" * 3000)
    encoder = str(tiny_encoder(tmp_path / "encoder", [*filler, "yes", "no", "truly"]))
    return decisionlab.renew("desk", lambda state, *_: state.split()[2], encoder=encoder, lab=policy.lab, **options)


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(os.environ["DLAB_DATA"]).rglob("*") if path.is_file())
