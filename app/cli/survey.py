from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common import JsonOption, ModelsOption, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from ..lab import Lab
    from ..studies.survey import Survey, SurveyManifest

app = typer.Typer(help="Survey how models' judgement moves with the persona and the setting.", no_args_is_help=True)

Mock = Annotated[bool, typer.Option("--mock", help="Use a seeded hash in place of the models.")]
Personas = Annotated[Path | None, typer.Option(metavar="FILE", help="Names and traits, as JSON.")]
Seed = Annotated[int, typer.Option(help="Seeds the mock.")]
SurveyId = Annotated[str, typer.Option(help="Names the bundle's tables.")]
Root = Annotated[Path | None, typer.Option(help="Where bundles are kept.", show_default="surveys in DLAB_DATA")]
Bundle = Annotated[str, typer.Argument(help="A bundle's stamp or folder.", show_default="the newest")]


@app.command()
def build(
    models: ModelsOption = "",
    mock: Mock = False,
    scenarios: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of ctx_ columns.")] = None,
    personas: Personas = None,
    repeats: Annotated[int, typer.Option(min=1, help="How often each prompt is asked.")] = 1,
    seed: Seed = 0,
    survey_id: SurveyId = "tokens",
    runs_root: Root = None,
    as_json: JsonOption = False,
) -> None:
    """Ask every persona about every scenario, and write the bundle."""
    from ..datasets import read_file, read_table
    from ..studies.survey import build_survey, read_scenarios

    survey = replace(_survey(models, mock, personas, seed, survey_id, runs_root), repeats=repeats)
    if scenarios:
        rows = read_scenarios(read_table(read_file(scenarios), scenarios.name), scenarios.name)
        survey = replace(survey, scenarios=rows, scenario_source=scenarios.name)
    lab = _lab_for(survey)
    with progress_bar() as progress:
        built = build_survey(lab, survey, progress, _announce)
    _show(_root(runs_root) / built["manifest"]["stamp"], as_json)


@app.command()
def show(bundle: Bundle = "", runs_root: Root = None, as_json: JsonOption = False) -> None:
    """Show a survey's valuations, by scenario and persona."""
    from ..studies.survey import find_bundle

    _show(find_bundle(_root(runs_root), "policy", bundle), as_json)


@app.command()
def probe(
    states: Annotated[Path, typer.Argument(help="A table with tick and ctx_ columns, and maybe persona and value.")],
    every: Annotated[int, typer.Option(min=1, metavar="K", help="Ask at every K-th tick.")] = 1,
    models: ModelsOption = "",
    mock: Mock = False,
    personas: Personas = None,
    seed: Seed = 0,
    survey_id: SurveyId = "tokens",
    runs_root: Root = None,
    as_json: JsonOption = False,
) -> None:
    """Ask the survey along a table of simulation states."""
    from ..datasets import read_file, read_table
    from ..studies.survey import probe_survey

    survey = replace(_survey(models, mock, personas, seed, survey_id, runs_root), scenario_source=states.name)
    table = read_table(read_file(states), states.name)
    lab = _lab_for(survey)
    with progress_bar() as progress:
        probed = probe_survey(lab, survey, table, every, progress, _announce)
    folder = _root(runs_root) / probed["manifest"]["stamp"]
    if as_json:
        return print_json({"bundle": str(folder), **probed})
    say(f"{len(probed['probes']):,} answers. `decisionlab survey audit` compares them with the states' values.")
    _footer(folder, probed["manifest"])


@app.command()
def audit(bundle: Bundle = "", runs_root: Root = None, as_json: JsonOption = False) -> None:
    """Compare a probe's answers with the simulation's values."""
    from ..decisions.formatting import number
    from ..studies.survey import audit_probes, find_bundle, read_manifest, read_rows

    folder = find_bundle(_root(runs_root), "probes", bundle)
    rows = audit_probes(read_rows(folder, "probes"))
    if as_json:
        return print_json({"bundle": str(folder), "audit": rows})
    cells = [(row["persona"], row["model"], number(row["mae"], 2), row["n"]) for row in rows]
    print_table(("Persona", "Model", "Mean absolute error", "States"), cells)
    _footer(folder, read_manifest(folder))


def _root(given: Path | None) -> Path:
    from ..settings import load_settings

    return given or load_settings().surveys_dir


def _survey(models: str, mock: bool, personas: Path | None, seed: int, survey_id: str, root: Path | None) -> "Survey":
    from ..datasets import read_file
    from ..studies.survey import Survey, read_personas

    survey = Survey(models, mock, seed=seed, survey_id=survey_id, runs_root=_root(root))
    return replace(survey, personas=read_personas(read_file(personas), personas.name)) if personas else survey


def _lab_for(survey: "Survey") -> "Lab":
    from ..lab import Lab
    from .loading import load_with_progress

    lab = Lab()
    if not survey.mock:
        load_with_progress(lab, survey.models)
    return lab


def _announce(sending: str) -> None:
    say(sending, "yellow", err=True)


def _show(folder: Path, as_json: bool) -> None:
    from ..decisions.formatting import number
    from ..studies.survey import heat_maps, read_manifest, read_rows

    manifest, policy = read_manifest(folder), read_rows(folder, "policy")
    if as_json:
        return print_json({"bundle": str(folder), "manifest": manifest, "policy": policy})
    maps = heat_maps(policy)
    personas = [name.removeprefix("persona_") for name in maps.personas]
    for key, grid in maps.models.items():
        by_scenario = zip(maps.labels, zip(*grid, strict=True), strict=True)
        rows = [(" · ".join(label), *(number(cell.mean, 2) for cell in cells)) for label, cells in by_scenario]
        print_table(("Scenario", *personas), rows, title=f"{manifest['models'][key]['name']}: mean value, 1 to 7")
    _footer(folder, manifest)


def _footer(folder: Path, manifest: "SurveyManifest") -> None:
    for key, reason in manifest["failures"].items():
        say(f"{key} was left out: {reason}", "yellow")
    say(f"Bundle ({manifest['mode']}): {folder}", "dim")
