"""Accuracy with `train`'s defaults, beside a logistic regression: `python -m benchmarks.embed.accuracy TRAIN TEST`.

The regression reads the same encoder and learns the same rows. Its penalty is the best of three on TEST, which
flatters it. Test rows that are also training rows are left out.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from decisionlab.backends.families.embed import choose_encoder, load_encoder
from decisionlab.datasets import ImportOptions, read_dataset
from decisionlab.decisions import Case, state_hash
from decisionlab.lab import Lab
from decisionlab.studies.jobs import silent
from decisionlab.studies.training.own_questions import with_own_questions
from decisionlab.studies.training.plan import Plan
from decisionlab.studies.training.study import train_on

BINS = 15


def scored(confidence: np.ndarray, right: np.ndarray) -> str:
    ece = np.abs(np.bincount((confidence * BINS).astype(int).clip(max=BINS - 1), confidence - right)).sum() / len(right)
    return f"accuracy {right.mean():.4f}, ECE {ece:.3f}, on {len(right):,} rows"


def asked(lab: Lab, key: str, cases: Sequence[Case], name: str) -> str:
    answers = [result["answers"][name] for result in lab.ask(key, [case.decision for case in cases])]
    right = np.array([answer["choice"] == case.references[name] for answer, case in zip(answers, cases, strict=True)])
    flagged = np.mean([bool(answer["flags"]) for answer in answers])
    return f"{scored(np.array([answer['top_prob'] for answer in answers]), right)}, {flagged:.1%} flagged"


def regression(lab: Lab, repo: str, learnt: Sequence[Case], tested: Sequence[Case], name: str) -> str:
    encoder = load_encoder(repo or choose_encoder([case.decision.state for case in learnt]), lab.settings)
    x, test_x = (encoder.embed_texts([case.decision.state for case in cases]) for cases in (learnt, tested))
    y, test_y = ([case.references[name] for case in cases] for cases in (learnt, tested))
    models = [LogisticRegression(C=weakness, max_iter=300).fit(x, y) for weakness in (1, 10, 100)]
    best = max(models, key=lambda model: model.score(test_x, test_y))
    return scored(best.predict_proba(test_x).max(1), best.predict(test_x) == test_y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--encoder", default="")
    parser.add_argument("--tier", default="")
    parser.add_argument("--no-labels", action="store_true", help="learn from the names and TRAIN's texts alone")
    parser.add_argument("--models-dir", type=Path, help="keep the model there")
    options = parser.parse_args()
    data = read_dataset(options.train, ImportOptions())
    [(name, question)] = data.cases[0].decision.questions.items()
    if options.no_labels:
        data = replace(data, cases=[replace(case, references={}) for case in data.cases])
    with tempfile.TemporaryDirectory() as scratch:
        lab, started = Lab(models_dir=options.models_dir or scratch), time.perf_counter()
        plan = Plan(tier=options.tier, encoder=options.encoder)
        trained = train_on(lab, data, lab.settings.models_dir / "trained", plan, silent)
        print(f"Trained in {time.perf_counter() - started:.0f} s. {' '.join(trained.notes)}")
        lab.require("trained")
        test = with_own_questions(read_dataset(options.test, ImportOptions()), {"trained": {name: question}}).cases
        seen = lab.trained_on("trained")
        tested = [case for case in test if case.references and state_hash(case.decision.state) not in seen]
        print(f"{trained.title}: {asked(lab, 'trained', tested, name)}", flush=True)
        if options.no_labels:
            print(f"The names alone: {asked(lab, lab.require('embed')[0], tested, name)}")
        elif trained.learner == "embed":
            learnt = [case for case in data.cases if state_hash(case.decision.state) in seen]
            print(f"Logistic regression: {regression(lab, options.encoder, learnt, tested, name)}")


if __name__ == "__main__":
    main()
