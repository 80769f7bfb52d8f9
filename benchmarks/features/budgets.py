"""Single figures that the lab holds itself to."""

import subprocess
import sys
import time
from collections.abc import Iterator

import psutil

import decisionlab
from decisionlab.decisions import Result

from ..timing import interleave
from .bench import ARTHUR, NLI, Bench, cli, server
from .inputs import labelled_file, messages

REQUESTS = 10_000
MB = 2**20


def budgets(bench: Bench, rounds: int) -> Iterator[tuple[str, str]]:
    starts = interleave(
        {
            "`decisionlab --help`": lambda: cli("--help"),
            "`from decisionlab import Lab`": lambda: _python("from decisionlab import Lab"),
            "Start until the page is served": _start_server,
        },
        rounds,
    )
    yield from ((name, f"{timing.median:.2f} s") for name, timing in starts.items())
    yield f"Share of a run inside `{NLI}`, on the example", _share_inside(bench, "example", NLI)
    yield (
        "Share of a run inside Arthur, 10,000 rows",
        _share_inside(bench, labelled_file(bench.folder, 10_000, 2), ARTHUR),
    )
    peaks = (f"{_peak_memory(bench, rows) / MB:.0f} MB" for rows in (1000, 10_000, 100_000))
    yield "Peak memory of `run` with Arthur: 1,000, 10,000, 100,000 rows", ", ".join(peaks)
    yield f"Server's memory before and after {REQUESTS:,} requests", _memory_over_requests(bench)


def _python(code: str) -> None:
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


def _start_server() -> None:
    with server(NLI):
        pass


def _share_inside(bench: Bench, file: object, key: str) -> str:
    """From the file to the report, with the model loaded."""
    spent = []

    class Timed(decisionlab.Lab):
        def ask(self, *arguments: object) -> list[Result]:
            results = super().ask(*arguments)
            spent.extend(result["ms"] for result in results)
            return results

    lab = Timed()
    lab.require(key)
    started = time.perf_counter()
    decisionlab.run(file, key, lab=lab, fresh=True)
    return f"{sum(spent) / 1000 / (time.perf_counter() - started):.0%}"


def _peak_memory(bench: Bench, rows: int) -> int:
    command = [sys.executable, "-m", "decisionlab", "run", labelled_file(bench.folder, rows, 2), "--models", ARTHUR]
    command.append("--fresh")
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    return peak


def _memory_over_requests(bench: Bench) -> str:
    """Each request has a new state and a new question, so that an unbounded cache would show."""
    resident = []
    for seed, count in enumerate((REQUESTS // 10, REQUESTS)):
        for number, (text, _) in enumerate(messages(count, seed)):
            questions = {"new": {"type": "noul", "instructions": text}}
            bench.post("/api/decide", state=text, questions=questions, models=[ARTHUR if number % 20 else NLI])
        resident.append(psutil.Process(bench.server_pid).memory_info().rss)
    return ", ".join(f"{size / MB:.0f} MB" for size in resident)
