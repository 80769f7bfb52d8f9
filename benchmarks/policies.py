"""`python -m benchmarks.policies alarm`, or `apply FOLDER [FILE]` with the folder and file of `benchmarks.serving`."""

import csv
import json
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from decisionlab.analysis.alarm import find_breach

from .serving import labs

TRIALS = 4000


def alarm() -> None:
    random = np.random.default_rng(0)

    def stops(errors: np.ndarray, bound: float) -> np.ndarray:
        found = (find_breach(np.ones(len(errors)), random.random(len(errors)) < errors, bound) for _ in range(TRIALS))
        return np.array([breach.stop if breach else np.inf for breach in found])

    for error in 0.1, 0.15, 0.25:
        delays = stops(np.repeat([0.03, error], [500, 1000]), 0.05) - 500
        print(f"From 3% to {error:.0%}, at a bound of 5%: a median delay of {np.median(delays[delays > 0]):.0f} audits")
    for bound in 0.01, 0.05, 0.2:
        share = np.isfinite(stops(np.full(1000, bound), bound)).mean()
        print(f"At a bound of {bound:.0%} exactly: a false alarm in {share:.1%} of stretches of 1,000 audits")


def apply(folder: str, file: str = "", models: str = ",".join(labs.MODELS), ending: str = "csv") -> None:
    """The whole command, from its start to its exit."""
    labs.prepare(home := Path(folder).resolve(), Path(file) if file else None)
    for model in models.split(","):
        for rows in 10_000, 100_000:
            with (home / "table.csv").open("w", newline="", encoding="utf-8") as table:
                lines = enumerate(islice(cycle(labs.texts(home)), rows))
                csv.writer(table).writerows([("id", "text"), *((at, f"{text} {at}") for at, text in lines)])
            command = ["apply", f"{model}-policy", home / "table.csv", "--out", home / f"answered.{ending}", "--json"]
            started = time.perf_counter()
            child = subprocess.Popen([sys.executable, "-m", "decisionlab", *command], stdout=subprocess.PIPE)
            applied, (_, _, usage) = json.load(child.stdout), os.wait4(child.pid, 0)
            seconds, megabytes = time.perf_counter() - started, usage.ru_maxrss / 1024
            share = applied["model_seconds"] / seconds
            print(f"{model}, {rows:,} rows: {seconds:.1f} s, {share:.0%} in the model, {megabytes:.0f} MB at most")


if __name__ == "__main__":
    {"alarm": alarm, "apply": apply}[sys.argv[1]](*sys.argv[2:])
