"""`python -m benchmarks.engine`: the lab and its peers, interleaved, as Markdown tables."""

import argparse
import multiprocessing
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial

import torch

from decisionlab.engine.hardware import cpu_name, has_native_bf16, usable_cores

from ..timing import interleave
from . import contenders, report
from .contenders import CONTENDERS, Outcome, Setup
from .standin import KEY, standin
from .workloads import WORKLOADS, Workload

MODELS = (KEY, "nli_base")
PEERS = [name for name in CONTENDERS if name not in report.OURS]
Workers = dict[str, ProcessPoolExecutor]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.engine", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--engines", nargs="*", choices=report.OURS[1:], default=report.OURS[1:], help="beside exact")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=5, help="of each single decision; the best counts")
    parser.add_argument("--long-rounds", type=int, default=1, help="of the scoreboard and the batch")
    parser.add_argument("--cases", type=int, default=500, help="in the batch")
    return parser.parse_args()


def main() -> None:
    asked = options()
    print(f"{cpu_name()}, {usable_cores()} cores, torch {torch.__version__}\n")
    folder = standin()
    for model in asked.models:
        print(f"### {model}\n")
        with ExitStack() as stack:
            measure(enter(stack, ["exact", *asked.engines, *asked.peers], Setup(model, folder)), model, asked)


def enter(stack: ExitStack, names: Sequence[str], setup: Setup) -> Workers:
    """A warm process for each contender that can run this model here."""
    workers: Workers = {}
    for name in names:
        entry = CONTENDERS[name]
        if setup.model not in entry.models:
            continue
        if entry.needs_bf16 and not has_native_bf16():
            print(f"{name} is skipped: this CPU has no native bf16.\n")
            continue
        print(f"Starting {name}", file=sys.stderr)
        worker = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        worker.submit(contenders.start, name, setup).result()
        worker.submit(contenders.run, WORKLOADS["three"](0)).result()
        workers[name] = worker
    if "auto" in workers and (card := workers["auto"].submit(contenders.about).result())["engine"] == "exact":
        print(f"auto is exact here, so it is timed once. Its card says: {card['engine_note']}\n")
        workers.pop("auto").shutdown()
    return workers


def measure(workers: Workers, model: str, asked: argparse.Namespace) -> None:
    workloads = {name: WORKLOADS[name](asked.cases) for name in asked.workloads}
    best = {}
    for name, workload in workloads.items():
        print(f"Timing {name}", file=sys.stderr)
        best[name] = race(workers, workload, asked.long_rounds if workload.long else asked.rounds)
    cards = {name: workers[name].submit(contenders.about).result() for name in report.OURS if name in workers}
    print(
        report.times(best),
        report.drifts(best),
        report.ratios(best),
        report.engines(best, workloads, cards, model),
        sep="\n\n",
        end="\n\n",
        flush=True,
    )


def race(workers: Workers, workload: Workload, rounds: int) -> dict[str, Outcome]:
    """Each contender's best round, by its own clock, which leaves out the hand-over between processes."""
    outcomes: dict[str, list[Outcome]] = {name: [] for name in workers}

    def turn(name: str) -> None:
        outcomes[name].append(workers[name].submit(contenders.run, workload).result())

    interleave({name: partial(turn, name) for name in workers}, rounds, warm_ups=0)
    return {name: min(each, key=lambda outcome: outcome.seconds) for name, each in outcomes.items()}


if __name__ == "__main__":
    main()
