"""Training in the test's own process, and asking the result."""

import tempfile
from pathlib import Path

from decisionlab import Lab
from decisionlab.backends.base import Unwatched
from decisionlab.backends.loading.loaders import load_folder
from decisionlab.decisions import RUN_LIMITS, Case, normalise, parse_decision
from decisionlab.studies.jobs import silent
from decisionlab.studies.training.examples import prepare
from decisionlab.studies.training.folders import save_model
from decisionlab.studies.training.plan import Plan
from decisionlab.studies.training.selection import learn
from decisionlab.studies.training.split import split_rows


def cases_of(rows):
    """Rows are (state, questions, references)."""
    return [Case("", parse_decision(state, asked, RUN_LIMITS), references) for state, asked, references in rows]


def trained_backend(rows, **plan):
    """It learns from every row, and is saved and loaded again."""
    cases, lab = cases_of(rows), Lab()
    data = prepare(cases, split_rows(cases, 0, hold_back=0), 0).data
    with tempfile.TemporaryDirectory() as scratch:
        save_model(lab, learn(data, Plan(**plan), lab.settings, silent).model, Path(scratch, "model"))
        return load_folder(Path(scratch, "model"), lab.settings, Unwatched())


def ask(model, state, question):
    decision = parse_decision(state, {"q": question}, RUN_LIMITS)
    return normalise(decision.questions["q"], model.predict([decision])[0]["q"])
