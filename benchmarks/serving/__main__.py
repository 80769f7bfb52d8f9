"""python -m benchmarks.serving [FIGURE ...] times served policies. Run it on a quiet machine."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median, quantiles
from tempfile import gettempdir

import httpx

from decisionlab import Lab
from decisionlab.decisions import RUN_LIMITS, Decision, Json, parse_questions

from .callers import Load, call, request
from .labs import MODELS, NLI, prepare, questions_of, server, texts

CALLERS = 128
STEADY_CALLERS, EVERY = 10, 0.1  # 100 calls a second


class Bench:
    def __init__(self, folder: Path, rounds: int, seconds: float) -> None:
        self._folder, self._rounds, self._seconds = folder, rounds, seconds
        self._texts = texts(folder)

    def arthur(self) -> Iterator[str]:
        with _lab("arthur") as lab, server("benchmarks.serving.bare") as bare:
            _settle(lab)
            for route, requests in self._requests(lab, "arthur").items():
                yield self._against(route, lab, requests, "a bare route", lambda: self._crowd(bare, requests).rate)  # noqa: B023

    def embed(self) -> Iterator[str]:
        here = Lab()
        here.require("my_embed")
        with _lab("embed") as lab:
            _settle(lab)
            questions = parse_questions(_questions(lab, "embed"), RUN_LIMITS)
            decisions = [Decision(text, questions) for text in self._texts[:1024]]

            def batch_rate() -> float:
                started = time.perf_counter()
                here.ask("my_embed", decisions)
                return len(decisions) / (time.perf_counter() - started)

            for route, requests in self._requests(lab, "embed").items():
                yield self._against(route, lab, requests, "batches of 1,024 in process", batch_rate)

    def during_a_run(self) -> Iterator[str]:
        with _lab(*MODELS, also=NLI) as lab:
            _settle(lab)
            upload = lab.post("/api/uploads?name=rows.csv", content=(self._folder / "rows.csv").read_bytes()).json()
            job = lab.post("/api/runs", json={"upload": upload["upload"], "models": [NLI]}).raise_for_status().json()
            yield from (self._steady(lab, key) for key in MODELS)
            state = lab.get(f"/api/jobs/{job['id']}").json()
            assert state["status"] == "running" and state["done"], state
            yield f"the run of {NLI} meanwhile: {state['done']:g} decisions"

    def during_a_load(self) -> Iterator[str]:
        with _lab("arthur") as lab:
            _settle(lab)
            lab.post(f"/api/reload/{NLI}").raise_for_status()
            yield self._steady(lab, "arthur")

    def start(self) -> Iterator[str]:
        with _lab("arthur") as lab:
            body = {"model": "arthur-policy", "state": self._texts[0], "questions": _questions(lab, "arthur")}
        for options in ([], ["--policies-only"]):
            seconds = []
            for _ in range(self._rounds):
                started = time.perf_counter()
                with server("decisionlab", ["serve", *options, "--port"]) as lab:
                    lab.post("/v1/systemone", json=body).raise_for_status()
                    seconds.append(time.perf_counter() - started)
            yield f"{' '.join(['serve', *options])}: {median(seconds):.2f} s to the first answer"

    def _requests(self, lab: httpx.Client, key: str) -> dict[str, list[bytes]]:
        asked = {"model": f"{key}-policy", "questions": _questions(lab, key)}
        bodies = {f"/api/policies/{key}-policy/decide": {}, "/v1/systemone": asked}
        return {path: [request(path, body | {"state": text}) for text in self._texts] for path, body in bodies.items()}

    def _steady(self, lab: httpx.Client, key: str) -> str:
        requests = self._requests(lab, key)["/v1/systemone"]
        call(_port(lab), requests, STEADY_CALLERS, 0.1)
        load = call(_port(lab), requests, STEADY_CALLERS, self._seconds * self._rounds * 2, EVERY)
        cuts = [1000 * cut for cut in quantiles(load.latencies, n=100)]
        shown = f"median {cuts[49]:.1f} ms, 99th percentile {cuts[98]:.1f} ms"
        return f"{key}, {len(load.latencies):,} calls: {shown}, {load.refused} refused"

    def _crowd(self, http: httpx.Client, requests: list[bytes]) -> Load:
        return call(_port(http), requests, CALLERS, self._seconds)

    def _against(
        self, route: str, lab: httpx.Client, requests: list[bytes], what: str, other: Callable[[], float]
    ) -> str:
        call(_port(lab), requests, CALLERS, 0.3)
        loads, rates = zip(*((self._crowd(lab, requests), other()) for _ in range(self._rounds)), strict=True)
        share = median(load.rate / rate for load, rate in zip(loads, rates, strict=True))
        rate, refused = median(load.rate for load in loads), sum(load.refused for load in loads)
        return f"{route}: {rate:,.0f} a second, {share:.0%} of {what} ({median(rates):,.0f}), {refused} refused"


def _lab(*learners: str, also: str = "") -> AbstractContextManager[httpx.Client]:
    return server("decisionlab", ["serve", "--port"], LOAD_ORDER=",".join([*(f"my_{key}" for key in learners), also]))


def _port(http: httpx.Client) -> int:
    return http.base_url.port or 80


def _settle(lab: httpx.Client) -> None:
    """Until Gradio and every model have loaded."""
    lab.get("/config")
    while any(card["status"] == "loading" for card in lab.get("/api/status").json()["models"].values()):
        time.sleep(0.1)
    time.sleep(0.3)


def _questions(lab: httpx.Client, key: str) -> Json:
    [policy] = (one for one in lab.get("/api/policies").json() if one["name"] == f"{key}-policy")
    return questions_of(policy)


def main() -> None:
    figures = ["arthur", "embed", "during_a_run", "during_a_load", "start"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="*", default=figures, help=", ".join(figures))
    parser.add_argument("--file", type=Path, help="a CSV of texts and 77 labels; by default, made-up ones")
    parser.add_argument("--folder", type=Path, default=Path(gettempdir(), "decisionlab-serving"), help="kept for reuse")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="of each round")
    arguments = parser.parse_args()
    prepare(arguments.folder, arguments.file)
    bench = Bench(arguments.folder, arguments.rounds, arguments.seconds)
    for figure in arguments.figures:
        for line in getattr(bench, figure)() if figure in figures else ():
            print(f"{figure}: {line}", flush=True)


main()
