"""`python -m benchmarks.engine.drift`: how far each precision moves a model's answers from fp32."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from decisionlab import Lab
from decisionlab.datasets import ImportOptions, demo_dataset, read_dataset, sample
from decisionlab.decisions import Decision
from decisionlab.process import tune_process

from .report import DRIFT, drift, table
from .standin import CACHE, KEY, standin

PRECISIONS = ("bf16", "bf16+fp32", "int8", "int8, 7-bit weights")


def answers(model: str, precision: str, decisions: Sequence[Decision]) -> list[list[float]]:
    """In that precision, whatever its drift."""
    lab = Lab(engine="auto", precision=precision, device="cpu", models_dir=standin().parent, dlab_data=CACHE / "data")
    results = lab.ask(lab.require([model])[0], decisions)
    return [list(answer["probs"].values()) for result in results for answer in result["answers"].values()]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.engine.drift", description=__doc__)
    parser.add_argument("--model", default=KEY)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--file", type=Path, help="of cases, in place of the demos")
    parser.add_argument("--cases", type=int, help="a sample of this many; all by default")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    asked = parser.parse_args()
    tune_process()
    dataset = read_dataset(asked.file, ImportOptions()) if asked.file else demo_dataset()
    decisions = [case.decision for case in sample(dataset.cases, asked.cases, asked.seed)]
    expected = answers(asked.model, "fp32", decisions)
    rows = [[name, *drift(answers(asked.model, name, decisions), expected)] for name in asked.precisions]
    print(table(["Against fp32", *DRIFT], rows))


if __name__ == "__main__":
    main()
