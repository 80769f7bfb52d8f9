"""python -m benchmarks.labelling promise | replay FOLDER | latency FOLDER, where FOLDER holds Banking77's CSV files."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from . import promise

TASKS = {10: 200, 77: 1500}  # intents, and the budget for them


def show_promise(trials: int = 400) -> None:
    for name, chance in promise.SCENARIOS.items():
        certified, broken = np.sum([promise.trial(chance, seed) for seed in range(trials)], 0)
        print(f"{name}: certified in {certified} of {trials}, and broken in {broken}", flush=True)


def show_replays(folder: Path, intents: list[int], seeds: int) -> None:
    from decisionlab import Lab
    from decisionlab.backends.families.embed import choose_encoder, load_encoder

    from . import replay

    lab, (train, test) = Lab(), (replay.read_rows(folder / name) for name in ("train.csv", "test.csv"))
    encoder = load_encoder(choose_encoder([text for text, _ in train]), lab.settings)
    replay.remember_embeddings(encoder, {})
    for count in intents:
        for at_random in (False, True):
            found = [replay.replay(lab, train, test, count, TASKS[count], seed, at_random) for seed in range(seeds)]
            coverages = [round(one.coverage, 3) for one in found]
            errors = np.array([one[2:] for one in found if one.coverage], float).reshape(-1, 2)
            print(
                f"{count} intents, {'random' if at_random else 'chosen'} rows: median {np.median(coverages):.1%} from "
                f"{np.median([one.labels for one in found]):.0f} labels, of {coverages}. Error on the rows never "
                f"labelled and on the test file: {errors.round(3).tolist()}",
                flush=True,
            )


def show_latency(folder: Path, url: str, keys: int = 80) -> None:
    from playwright.sync_api import sync_playwright

    from . import latency, replay

    rows, pool = replay.read_rows(folder / "train.csv"), Path(os.environ["DLAB_DATA"], "pool.csv")
    latency.write_pool(pool, rows, 100_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{url}/#/label")
        print(f"First row: {latency.first_row(page, pool, sorted({name for _, name in rows})):.1f} s", flush=True)
        times = np.percentile(list(latency.key_times(page, keys)), [50, 95, 100])
        print("From a key to the next row: median {:.0f} ms, 95% {:.0f} ms, slowest {:.0f} ms".format(*times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["promise", "replay", "latency"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    parser.add_argument("--intents", type=int, nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=7)
    parser.add_argument("--url", default="http://localhost:9910", help="a running lab, for latency")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(DLAB_DATA=scratch, MODELS_DIR=f"{scratch}/none")
        if asked.what == "promise":
            show_promise()
        elif asked.what == "replay":
            show_replays(asked.folder, asked.intents, asked.seeds)
        else:
            show_latency(asked.folder, asked.url)


if __name__ == "__main__":
    main()
