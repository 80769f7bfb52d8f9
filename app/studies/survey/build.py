"""Scenarios by personas by models, into a tidy table and a lookup table."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev

from ...decisions import Json
from ...errors import InputError, ModelError, TooLarge, quoted
from ...lab import Lab, Models
from ..jobs import Progress, silent
from ..model_set import local_models, plan_calls
from .asking import MOCK, Valuation, ask_all, mock_ask, prompt_hash
from .bundle import Rows, write_bundle
from .design import PERSONAS, QUESTION_NAME, Personas, Scenario, full_grid, label, prompt

MAX_PROMPTS = 100_000

Subjects = list[tuple[Scenario, str]]
"""What each prompt is about: a scenario, and a persona's name."""


@dataclass(frozen=True)
class Survey:
    models: Models = None
    mock: bool = False
    personas: Personas = field(default_factory=lambda: PERSONAS)
    scenarios: Sequence[Scenario] = field(default_factory=full_grid)
    scenario_source: str = "full grid"
    repeats: int = 1
    seed: int = 0
    survey_id: str = "tokens"
    runs_root: Path | None = None  # None writes nothing
    name: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]{1,60}", self.survey_id):
            raise InputError("A survey's id is 1 to 60 letters, digits, dashes and underscores.")
        if self.repeats < 1:
            raise InputError("A survey needs at least one repeat.")


@dataclass(frozen=True)
class Answered:
    """One row of the tidy table, with the distribution behind it."""

    row: dict[str, Json]
    valuation: Valuation


def build_survey(lab: Lab, survey: Survey, progress: Progress = silent) -> dict[str, Json]:
    """Run the survey and write its bundle. Returns `manifest`, and the tables `tidy` and `policy` as rows."""
    check_size(len(survey.scenarios) * len(survey.personas) * survey.repeats, MAX_PROMPTS)
    asked = [(scenario, name) for scenario in survey.scenarios for name in survey.personas] * survey.repeats

    def tables(answered: list[list[Answered]]) -> dict[str, Rows]:
        flat = [one for by_model in answered for one in by_model]
        return {"tidy": [one.row for one in flat], "policy": _policy(flat)}

    return run_survey(lab, survey, asked, tables, progress)


def survey_calls(lab: Lab, survey: Survey) -> str:
    """What building the survey will send to other machines; empty if nothing."""
    if survey.mock:
        return ""
    keys = lab.require(survey.models)
    prompts = [prompt(traits, scenario) for scenario in survey.scenarios for traits in survey.personas.values()]
    return plan_calls(local_models(lab, keys), dict.fromkeys(keys, prompts * survey.repeats)).sentence


def check_size(prompts: int, limit: int) -> None:
    if prompts > limit:
        raise TooLarge(f"That survey has {prompts:,} prompts for each model; the limit is {limit:,}.")


def run_survey(
    lab: Lab,
    survey: Survey,
    asked: Subjects,
    tables: Callable[[list[list[Answered]]], dict[str, Rows]],
    progress: Progress,
) -> dict[str, Json]:
    """Ask every model every prompt, and bundle what `tables` makes of the answers, which come prompt by prompt."""
    about: dict[str, Json] = {"survey_id": survey.survey_id, "seed": survey.seed, "personas": survey.personas}
    about |= {"name": survey.name, "scenario_source": survey.scenario_source}
    about |= {"mode": None, "models": {}, "failures": {}, "error": None}
    prompts = [prompt(survey.personas[name], scenario) for scenario, name in asked]

    def subject(index: int) -> str:
        scenario, persona = asked[index]
        return f"Persona {quoted(persona)} ({', '.join(label(scenario))})"

    try:
        models = about["models"] = _describe_models(lab, survey)
        about["mode"] = "+".join(sorted({model["source"] for model in models.values()}))
        names = {key: model["name"] for key, model in models.items()}
        ask = mock_ask(survey.seed) if survey.mock else local_models(lab, list(models)).ask
        valuations, about["failures"] = ask_all(ask, names, prompts, subject, progress)
        if not valuations:
            raise ModelError(" ".join(f"{key}: {reason}" for key, reason in about["failures"].items()))
    except ModelError as error:
        write_bundle(survey.runs_root, about | {"error": str(error)}, {})
        raise

    def answered(index: int, key: str) -> Answered:
        (scenario, persona), valuation = asked[index], valuations[key][index]
        row = {"persona": persona, "model": key, "question": QUESTION_NAME, "answer": valuation.answer}
        origin = {"prompt_hash": prompt_hash(prompts[index]), "source": models[key]["source"]}
        return Answered({**scenario, **row, **origin}, valuation)

    made = tables([[answered(index, key) for key in valuations] for index in range(len(asked))])
    return {"manifest": write_bundle(survey.runs_root, about, made), **made}


def _describe_models(lab: Lab, survey: Survey) -> dict[str, dict[str, Json]]:
    if survey.mock:
        return {MOCK: {"name": "Mock (a seeded hash, not a model)", "source": MOCK}}
    keys = lab.require(survey.models)
    cards = lab.status()["models"]
    sources = {key: "remote" if cards[key]["remote"] else "local" for key in keys}
    return {key: {"name": cards[key]["name"], "source": sources[key], **lab.facts(key).identity} for key in keys}


def _context(row: Mapping[str, Json]) -> Scenario:
    return {name: value for name, value in row.items() if name.startswith("ctx_")}


def _policy(answered: Sequence[Answered]) -> Rows:
    groups = defaultdict(list)
    for one in answered:
        key = _context(one.row) | {"persona": one.row["persona"], "model": one.row["model"]}
        groups[tuple(key.items())].append(one.valuation)
    return [dict(key) | _summary(valuations) for key, valuations in groups.items()]


def _summary(valuations: Sequence[Valuation]) -> dict[str, Json]:
    answers = [valuation.answer for valuation in valuations]
    summary = {"value_mean": fmean(answers), "value_sd": pstdev(answers), "n": len(answers)}
    moments = [(one.mean, one.variance) for one in valuations if one.mean is not None and one.variance is not None]
    if len(moments) < len(valuations):
        return summary | {"distribution_mean": None, "distribution_sd": None}
    centre = fmean(mean for mean, _ in moments)
    spread = math.sqrt(fmean(variance + (mean - centre) ** 2 for mean, variance in moments))
    return summary | {"distribution_mean": round(centre, 4), "distribution_sd": round(spread, 4)}


def heat_maps(policy: Rows) -> dict[str, Json]:
    """The lookup table as `models[KEY][persona][scenario]`, indexed like `personas` and `scenarios`."""
    personas = list(dict.fromkeys(row["persona"] for row in policy))
    scenarios = list(dict.fromkeys(tuple(_context(row).items()) for row in policy))
    cells: dict[str, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for row in policy:  # already in the scenarios' order
        mean = row["value_mean"] if row["distribution_mean"] is None else row["distribution_mean"]
        cells[row["model"]][row["persona"]].append(
            {"mean": mean, "sd": row["distribution_sd"], "answer": row["value_mean"]}
        )
    grids = {key: list(by_persona.values()) for key, by_persona in cells.items()}
    settings = list(map(dict, scenarios))
    return {"personas": personas, "scenarios": settings, "labels": list(map(label, settings)), "models": grids}
