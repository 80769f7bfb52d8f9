"""python -m benchmarks.features [NAME ...] prints Markdown tables. Run it on a quiet machine."""

import argparse

from ..timing import interleave
from .bench import Bench, open_bench
from .budgets import budgets
from .workloads import WORKLOADS

INTERFACES = ("Python", "HTTP", "Gradio", "CLI", "Page")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def head(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def shown(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def time_feature(bench: Bench, name: str, rounds: int) -> None:
    workload = WORKLOADS[name]
    for size, repeats, warm_ups in ((workload.usual, rounds, int(rounds > 1)), (workload.usual * 10, 1, 0)):
        reset = bench.delete_runs if workload.afresh else None
        timings = interleave(workload.calls(bench, size), repeats, warm_ups, reset)
        cells = (shown(timings[interface].median) if interface in timings else "" for interface in INTERFACES)
        row(name, f"{size:,} {workload.unit}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORKLOADS, "budgets"], help=", ".join([*WORKLOADS, "budgets"]))
    parser.add_argument("--rounds", type=int, default=3, help="of the usual input; the large one is timed once")
    arguments = parser.parse_args()
    with open_bench() as bench:
        head("Feature", "Input", *INTERFACES)
        for name in arguments.names:
            if name != "budgets":
                time_feature(bench, name, arguments.rounds)
        if "budgets" in arguments.names:
            head("Figure", "Measured")
            for figure in budgets(bench, arguments.rounds):
                row(*figure)


main()
