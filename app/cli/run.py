from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from .common import JsonOption, ModelsOption, print_json, progress_bar, say
from .files import FORMATS, LimitOption, SeedOption, reads_cases

if TYPE_CHECKING:
    from ..datasets import Dataset, ImportOptions
    from ..lab import Lab, Models
    from ..store import Store
    from ..studies.jobs import Progress
    from ..studies.model_set import ModelSet
    from ..studies.runs.compare import RunOptions
    from ..studies.runs.report import Report

RayOption = Annotated[str, typer.Option("--ray", metavar="ADDRESS", help="Spread the run over this Ray cluster.")]


@reads_cases
def run(
    file: Annotated[str, typer.Argument(help=f"{FORMATS}; or demos, or example.")],
    reading: "ImportOptions",
    models: ModelsOption = "",
    train: Annotated[bool, typer.Option("--train", help="Also train a model on the file, and compare it.")] = False,
    name: Annotated[str, typer.Option(help="What to call the run.", show_default="the file's name")] = "",
    limit: LimitOption = None,
    seed: SeedOption = 0,
    max_error: Annotated[float, typer.Option(help="The share of acted-on answers that may be wrong.")] = 0.05,
    measure: Annotated[str, typer.Option(help="Confidence is top_prob, entropy_conf or laya_conf.")] = "top_prob",
    protect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL[=BOUND]",
            help="Also bound the share of this label's rows that are acted on as something else. May be repeated; "
            "none declines the default for a file with one dominant label.",
        ),
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ask again where a stored prediction would do.")] = False,
    gate: Annotated[bool, typer.Option("--gate", help="Exit with 1 if a model or a policy falls short.")] = False,
    policy: Annotated[str, typer.Option(metavar="NAME", help="For --gate: a deployed policy, on its own terms.")] = "",
    threshold: Annotated[
        float | None, typer.Option(help="For --gate, and for the demos' Agentic Use Score (0.8).")
    ] = None,
    min_coverage: Annotated[float | None, typer.Option(help="For --gate: the share that must be acted on.")] = None,
    ray: RayOption = "",
    as_json: JsonOption = False,
) -> None:
    """Compare models on your data: which to use, at what threshold, and how often it is wrong."""
    from ..datasets import read_dataset
    from ..decisions.answers import USUAL_THRESHOLD
    from ..lab import Lab
    from ..store import open_store
    from ..studies.model_set import open_models
    from ..studies.runs import compare, entrants, report

    terms, lab = compare.terms_of(max_error, measure, seed, protect or ()), Lab()
    options = compare.RunOptions(terms, name, limit, fresh or gate)
    if policy:
        if not gate or models or train or protect or threshold is not None:
            raise InputError("--policy goes with --gate, and brings its own models, thresholds and protections.")
        return _gate_policy(lab, policy, file, reading, options, min_coverage, ray, as_json)
    if train and (gate or ray):
        raise InputError("--train makes a new model on this machine, so it goes with neither --gate nor --ray.")
    data = entrants.read_for_run(lab, models, partial(read_dataset, file), reading, train)
    compare.check_terms(data, terms)
    _check_gate(gate, threshold, min_coverage, data)
    wanted: Models = _gated_models(lab, models) if gate else models
    if train:
        with progress_bar() as progress:
            wanted, data = entrants.with_trained_model(lab, models, data, terms, progress)
    with open_store(lab.settings) as store:
        load_here(lab, wanted, ray)
        with open_models(lab, wanted, ray) as model_set:
            run_id = _execute(model_set, store, data, options)
        found = report.comparison_report(store, run_id, None, USUAL_THRESHOLD if threshold is None else threshold)
        passed = any(model.answered for model in found.models.values())
        if gate and threshold is not None:
            outcome = report.gate_at_threshold(store, run_id, threshold, min_coverage or 0)
            found, passed = report.GatedReport(**vars(found), gate=outcome), outcome.passed
    _conclude(found, passed, as_json)


def _gate_policy(
    lab: "Lab",
    name: str,
    file: str,
    reading: "ImportOptions",
    options: "RunOptions",
    min_coverage: float | None,
    ray: str,
    as_json: bool,
) -> None:
    from ..serving import PolicyStore
    from ..store import open_store
    from ..studies.policies.gating import gated_report
    from ..studies.policies.models import open_policy, read_for_gate

    policy = PolicyStore(lab.settings).get(name.strip().lower())
    data = read_for_gate(policy, file, reading)
    _check_gate(True, 0, min_coverage, data)
    terms = replace(options.terms, max_error=policy.bound.max_error, level=policy.bound.level, measure=policy.measure)
    with open_store(lab.settings) as store, open_policy(lab, policy, ray) as model_set:
        run_id = _execute(model_set, store, data, replace(options, terms=terms))
        found = gated_report(store, run_id, policy, model_set, min_coverage or 0)
    _conclude(found, found.gate.passed, as_json)


def _execute(model_set: "ModelSet", store: "Store", data: "Dataset", options: "RunOptions") -> str:
    from ..studies.runs import compare

    run_id = compare.begin(model_set, store, data, options).id
    with resumable(store, run_id) as progress:
        announce(compare.calls_left(model_set, store, run_id).sentence)
        compare.execute(model_set, store, run_id, progress)
    return run_id


def _conclude(found: "Report", passed: bool, as_json: bool) -> None:
    from .reporting import show_comparison

    print_json(found) if as_json else show_comparison(found)
    if not passed:
        raise typer.Exit(1)


def announce(calls: str) -> None:
    if calls:
        say(calls, "yellow", err=True)


def _check_gate(gate: bool, threshold: float | None, min_coverage: float | None, data: "Dataset") -> None:
    for option, share in (("--threshold", threshold), ("--min-coverage", min_coverage)):
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"{option} is a share from 0 to 1, such as 0.8, not {share:g}.")
    if min_coverage is not None and not gate:
        raise InputError("--min-coverage belongs to the gate. Add --gate.")
    if gate and threshold is None:
        raise InputError("--gate needs a --policy, or a --threshold that was fixed beforehand.")
    if gate and not any(case.references or case.out_of_scope for case in data.cases):
        raise InputError(f"--gate needs labels to tell right from wrong, and {data.name} has none.")


def _gated_models(lab: "Lab", models: str) -> list[str]:
    """Named ones only: among "all that load", a model that broke would drop out, and the gate would pass."""
    if not (named := models or lab.settings.load_order):
        raise InputError("--gate needs --models, to name the model that the threshold belongs to.")
    return lab.select(named)


def load_here(lab: "Lab", models: "Models", ray: str) -> None:
    from .loading import load_with_progress

    if ray:
        say(f"Loading the models on the cluster at {ray}.", "dim", err=True)
    else:
        load_with_progress(lab, models)


@contextmanager
def resumable(store: "Store", run_id: str) -> Iterator["Progress"]:
    """Name the run before it starts, since a killed process gets no last words."""
    from ..studies.runs.report import summary

    done = so_far.done if (so_far := summary(store, store.get(run_id)).progress) else 0
    say(f"Run {run_id}" + (f" carries on after {done:,} cases." if done else ""), "dim", err=True)
    try:
        with progress_bar() as progress:
            yield progress
    except KeyboardInterrupt:
        say(f"Stopped, with its answers kept. To carry on: decisionlab runs resume {run_id}", err=True)
        raise typer.Exit(130) from None
