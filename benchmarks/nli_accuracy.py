"""How often the NLI models are right, by question type: `python -m benchmarks.nli_accuracy CASES.jsonl`.

A seeded shuffle splits the cases in two. The wording of hypotheses is tuned on the first half; this reads the second.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from decisionlab.datasets import load_cases
from decisionlab.decisions import Case, Result
from decisionlab.lab import Lab

SEED = 0


def held_out(path: Path) -> list[Case]:
    cases = list(load_cases(path.read_bytes(), path.name).cases)
    random.Random(SEED).shuffle(cases)
    return [_labelled_only(case) for case in cases[len(cases) // 2 :] if case.references]


def _labelled_only(case: Case) -> Case:
    questions = {name: question for name, question in case.decision.questions.items() if name in case.references}
    return replace(case, decision=replace(case.decision, questions=questions))


def accuracy(cases: Sequence[Case], results: Sequence[Result]) -> str:
    right = defaultdict(list)
    for case, result in zip(cases, results, strict=True):
        for name, answer in result["answers"].items():
            for group in ("all", answer["type"]):
                right[group].append(answer["choice"] == case.references[name])
    return ", ".join(f"{group} {sum(hits) / len(hits):.3f} of {len(hits)}" for group, hits in sorted(right.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--models", default="nli_base,nli_xsmall")
    parser.add_argument("--limit", type=int, help="use only this many of the held-out cases")
    options = parser.parse_args()
    cases, lab = held_out(options.file)[: options.limit], Lab(engine="exact")
    for key in lab.require(options.models):
        print(f"{key}: {accuracy(cases, lab.ask(key, [case.decision for case in cases]))}")


if __name__ == "__main__":
    main()
