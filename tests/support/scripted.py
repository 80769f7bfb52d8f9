"""A model whose answers are written in the states, and files of such states."""

import hashlib
import json
import os
from pathlib import Path

from decisionlab import Lab
from support.checkpoints import keyword_model

_CODE = Path(__file__).with_name("scripted_modeling.py").read_bytes()


def scripted_lab(monkeypatch):
    folder = Path(os.environ["MODELS_DIR"], "scripted")
    keyword_model(folder)
    (folder / "arthur_modeling.py").write_bytes(_CODE)
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", hashlib.sha256(_CODE).hexdigest())
    monkeypatch.setenv("LOAD_ORDER", "scripted")
    return Lab()


def question(about, options=("yes", "no")):
    return {"type": "choice", "instructions": about, "criteria": list(options)}


def row(state, **labels):
    return {"state": state, "questions": {name: question(name) for name in labels}, "expected": labels}


def sure_rows(count, start=0, confidence=0.95):
    """Distinct, balanced, and answered rightly."""
    labels = (("yes", "no")[number % 2] for number in range(count))
    return [row(f"text {start + n} all={label}:{confidence}", q=label) for n, label in enumerate(labels)]


def write_rows(rows, path="cases.jsonl"):
    Path(path).write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return path
