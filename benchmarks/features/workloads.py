"""For each feature: given the size of the input, the same job through each interface that offers it."""

import base64
import json
from collections.abc import Callable
from itertools import count
from typing import NamedTuple
from urllib.parse import quote

import decisionlab
from decisionlab.datasets import read_dataset
from decisionlab.store import open_store
from decisionlab.studies.runs import export as exporting
from decisionlab.studies.runs import probes as probing
from decisionlab.studies.runs.report import report
from decisionlab.studies.survey import Survey, build_survey, read_personas

from .bench import ARTHUR, NLI, Bench, cli
from .inputs import labelled_file, messages, personas_file

Calls = dict[str, Callable[[], object]]
UNSEEN = 2  # the seed of the rows that Arthur did not learn from


def _stored_run(bench: Bench, rows: int) -> str:
    return str(decisionlab.run(labelled_file(bench.folder, rows, UNSEEN), ARTHUR, lab=bench.lab)["run_id"])


def _choose_file(bench: Bench, rows: int) -> None:
    bench.visit("data").get_by_label("File", exact=True).set_input_files(labelled_file(bench.folder, rows, UNSEEN))
    bench.page.get_by_role("button", name="Run", exact=True).wait_for()


def decide(bench: Bench, sentences: int) -> Calls:
    state = ". ".join(text for text, _ in messages(sentences, UNSEEN))
    questions, file = bench.questions, bench.folder / "questions.json"
    file.write_text(json.dumps(questions), encoding="utf-8")
    address = f"decision?json={quote(json.dumps({'state': state, 'questions': questions}))}"

    def page() -> None:
        bench.visit(address, ARTHUR).locator(".answer").first.wait_for()

    return {
        "Python": lambda: bench.lab.decide(state, questions, ARTHUR),
        "HTTP": lambda: bench.post("/api/decide", state=state, questions=questions, models=[ARTHUR]),
        "Gradio": lambda: bench.gradio.predict(state, json.dumps(questions), ARTHUR, api_name="/decide"),
        "CLI": lambda: cli("decide", state, "--questions", file, "--models", ARTHUR),
        "Page": page,
    }


def read(bench: Bench, rows: int) -> Calls:
    file = labelled_file(bench.folder, rows, UNSEEN)
    return {
        "Python": lambda: read_dataset(file),
        "HTTP": lambda: bench.post("/api/preview", upload=bench.upload(file)),
        "Page": lambda: _choose_file(bench, rows),
    }


def run(bench: Bench, rows: int) -> Calls:
    file = labelled_file(bench.folder, rows, UNSEEN)

    def page() -> None:
        _choose_file(bench, rows)
        bench.tick_only(ARTHUR)
        bench.press("Run")
        bench.page.locator(".verdict-headline").wait_for()

    return {
        "Python": lambda: decisionlab.run(file, ARTHUR, lab=bench.lab),
        "HTTP": lambda: bench.job("/api/runs", upload=bench.upload(file), models=[ARTHUR]),
        "CLI": lambda: cli("run", file, "--models", ARTHUR),
        "Page": page,
    }


def rerun(bench: Bench, rows: int) -> Calls:
    _stored_run(bench, rows)
    return run(bench, rows)


def compare(bench: Bench, rows: int) -> Calls:
    a, b = (_stored_run(bench, rows) for _ in "ab")
    return {
        "Python": lambda: decisionlab.compare_runs(a, b),
        "HTTP": lambda: bench.http.get(f"/api/runs/{a}/compare/{b}").raise_for_status(),
        "CLI": lambda: cli("runs", "compare", a, b),
        "Page": lambda: bench.visit(f"runs/{a}/compare/{b}").get_by_text("common answers").first.wait_for(),
    }


def verdict(bench: Bench, rows: int) -> Calls:
    run_id, store = _stored_run(bench, rows), open_store(bench.lab.settings)
    return {
        "Python": lambda: report(store, run_id),
        "HTTP": lambda: bench.http.get(f"/api/runs/{run_id}").raise_for_status(),
        "CLI": lambda: cli("runs", "show", run_id),
        "Page": lambda: bench.visit(f"runs/{run_id}").locator(".verdict-headline").wait_for(),
    }


def export(bench: Bench, rows: int) -> Calls:
    """The report and the answers, one after the other."""
    run_id, store = _stored_run(bench, rows), open_store(bench.lab.settings)
    path, formats = f"/api/runs/{run_id}/export", ("html", "csv")

    def page() -> None:
        bench.visit(f"runs/{run_id}")
        for label in ("Export the report", "Answers as CSV"):
            with bench.page.expect_download() as download:
                bench.page.get_by_role("link", name=label).click()
            download.value.path()

    return {
        "Python": lambda: [list(exporting.export(store, run_id, form, None)) for form in formats],
        "HTTP": lambda: [bench.http.get(path, params={"format": form}).raise_for_status() for form in formats],
        "CLI": lambda: [cli("runs", "export", run_id, "-o", bench.folder / f"out.{form}") for form in formats],
        "Page": page,
    }


def probes(bench: Bench, cases: int) -> Calls:
    run_id, store = _stored_run(bench, 1000), open_store(bench.lab.settings)

    def page() -> None:
        bench.visit(f"runs/{run_id}")
        bench.press("Run the probes")
        bench.page.get_by_role("button", name="Run the probes", disabled=False).wait_for()

    return {
        "Python": lambda: probing.probe_run(bench.lab, store, run_id, cases),
        "HTTP": lambda: bench.job(f"/api/runs/{run_id}/probes", limit=cases),
        "CLI": lambda: cli("runs", "probe", run_id, "--limit", cases),
        **({"Page": page} if cases == probing.USUAL_SAMPLE else {}),
    }


def episodes(bench: Bench, seeds: int) -> Calls:
    env, task, policies = "ceo_brief", "hard_brief", ["naive", "oracle"]

    def page() -> None:
        bench.visit(f"environments?env={env}&task={task}").get_by_label("Seeds").fill(str(seeds))
        bench.tick_only(None)
        bench.press("Play")
        bench.page.locator(".headline").wait_for()

    return {
        "Python": lambda: decisionlab.play(env, policies, task=task, seeds=seeds, lab=bench.lab),
        "HTTP": lambda: bench.job("/api/plays", env=env, tasks=[task], policies=policies, seeds=seeds),
        "CLI": lambda: cli("play", env, "--task", task, "--policy", ",".join(policies), "--seeds", seeds),
        "Page": page,
    }


def survey(bench: Bench, personas: int) -> Calls:
    file = personas_file(bench.folder, personas)
    design = Survey(NLI, personas=read_personas(file.read_bytes(), file.name), runs_root=bench.folder / "surveys")
    sent = {"name": file.name, "base64": base64.b64encode(file.read_bytes()).decode()}

    def page() -> None:
        bench.visit("survey", NLI).get_by_text("Your own personas and scenarios").click()
        bench.page.get_by_label("Personas", exact=True).set_input_files(file)
        bench.press("Run the survey")
        bench.page.wait_for_url("**bundle=*")

    return {
        "Python": lambda: build_survey(bench.lab, design),
        "HTTP": lambda: bench.job("/api/surveys", models=[NLI], personas=sent),
        "CLI": lambda: cli("survey", "build", "--models", NLI, "--personas", file),
        "Page": page,
    }


def train(bench: Bench, rows: int) -> Calls:
    file, names = labelled_file(bench.folder, rows, UNSEEN), (f"model_{rows}_{number}" for number in count())

    def page() -> None:
        _choose_file(bench, rows)
        bench.page.get_by_label("Model name").fill(next(names))
        bench.page.get_by_label("Learner").select_option("arthur base")
        bench.press("Train")
        bench.page.locator(".notice.good").wait_for()

    return {
        "Python": lambda: decisionlab.train(file, bench.folder / next(names), tier="base", lab=bench.lab),
        "HTTP": lambda: bench.job("/api/train", upload=bench.upload(file), name=next(names), tier="base"),
        "CLI": lambda: cli("train", file, "--out", bench.folder / next(names), "--tier", "base"),
        "Page": page,
    }


def label(bench: Bench, budget: int) -> Calls:
    """A whole job by replay. The page and HTTP wait for a person, so benchmarks.labelling times their keys."""
    file = labelled_file(bench.folder, 2000, UNSEEN)
    return {
        "Python": lambda: decisionlab.label(file, replay="label", budget=budget, lab=bench.lab),
        "CLI": lambda: cli("label", file, "--replay", "label", "--budget", budget),
    }


def _deployed(bench: Bench) -> str:
    return str(decisionlab.deploy(_stored_run(bench, 2000), "desk", replace=True)["name"])


def apply(bench: Bench, rows: int) -> Calls:
    policy, file, out = _deployed(bench), labelled_file(bench.folder, rows, seed=3), bench.folder / "applied.csv"

    def page() -> None:
        bench.visit(f"policies/{policy}").get_by_label("File to answer").set_input_files(file)
        bench.press("Apply")
        bench.page.get_by_role("link", name="Download the table").wait_for()

    return {
        "Python": lambda: decisionlab.apply(policy, file, out, lab=bench.lab),
        "HTTP": lambda: bench.job(f"/api/policies/{policy}/apply", upload=bench.upload(file)),
        "CLI": lambda: cli("apply", policy, file, "--out", out),
        "Page": page,
    }


def serve(bench: Bench, calls: int) -> Calls:
    name, texts = _deployed(bench), [text for text, _ in messages(calls, seed=3)]
    policy = decisionlab.policy(name, lab=bench.lab)
    return {
        "Python": lambda: [policy.decide(text) for text in texts],
        "HTTP": lambda: [bench.post(f"/api/policies/{name}/decide", state=text) for text in texts],
    }


class Workload(NamedTuple):
    calls: Callable[[Bench, int], Calls]
    usual: int
    unit: str
    afresh: bool = False  # stored predictions would spare it the work


WORKLOADS = {
    "decide": Workload(decide, 1, "sentences"),
    "read": Workload(read, 10_000, "rows"),
    "run": Workload(run, 10_000, "rows", afresh=True),
    "rerun": Workload(rerun, 10_000, "rows"),
    "verdict": Workload(verdict, 10_000, "answers"),
    "compare": Workload(compare, 10_000, "answers"),
    "export": Workload(export, 10_000, "answers"),
    "probes": Workload(probes, 50, "cases"),
    "episodes": Workload(episodes, 20, "seeds"),
    "survey": Workload(survey, 1, "personas"),
    "train": Workload(train, 2_000, "rows"),
    "label": Workload(label, 100, "labels", afresh=True),
    "apply": Workload(apply, 10_000, "rows"),
    "serve": Workload(serve, 100, "calls"),
}
