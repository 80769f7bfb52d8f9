"""Scenarios by personas by models, into a tidy table and a lookup table."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import TypedDict, cast

from ...decisions import Decision, Json
from ...errors import InputError, ModelError, TooLarge, quoted
from ...lab import Lab, Models
from ..jobs import Progress, silent
from ..model_set import CallPlan, ModelSet, local_models, plan_calls
from .asking import MOCK, Valuation, ask_all, mock_ask, prompt_hash
from .bundle import Rows, SurveyAbout, SurveyManifest, SurveyModel, write_bundle
from .design import PERSONAS, QUESTION_NAME, Personas, Scenario, full_grid, label, prompt, scenario_of

MAX_PROMPTS = 100_000

Subjects = list[tuple[Scenario, str]]
"""What each prompt is about: a scenario, and a persona's name."""
Announce = Callable[[str], object] | None
"""Is told what will be sent to other machines, before it is. With None, the progress is."""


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

    @property
    def size(self) -> int:
        """Prompts for each model."""
        return len(self.scenarios) * len(self.personas) * self.repeats


@dataclass(frozen=True)
class Answered:
    """One row of the tidy table, with the distribution behind it."""

    row: dict[str, Json]
    valuation: Valuation


class BuiltSurvey(TypedDict):
    manifest: SurveyManifest
    tidy: Rows
    policy: Rows


def build_survey(lab: Lab, survey: Survey, progress: Progress = silent, announce: Announce = None) -> BuiltSurvey:
    """Ask every persona about every scenario, and write the bundle."""
    about, answered = ask_survey(lab, survey, _subjects(survey), progress, announce)
    flat = [one for by_model in answered for one in by_model]
    tidy, policy = [one.row for one in flat], _policy(flat)
    manifest = write_bundle(survey.runs_root, about, {"tidy": tidy, "policy": policy})
    return {"manifest": manifest, "tidy": tidy, "policy": policy}


def survey_calls(lab: Lab, survey: Survey) -> CallPlan:
    """What building the survey would send to other machines. No local model is loaded for this."""
    remote = [] if survey.mock else list(filter(lab.is_remote, lab.select(survey.models)))
    prompts = _prompts(survey, _subjects(survey))
    return plan_calls(local_models(lab, remote), dict.fromkeys(remote, prompts))


def _subjects(survey: Survey) -> Subjects:
    check_size(survey.size, MAX_PROMPTS)
    return [(scenario, name) for scenario in survey.scenarios for name in survey.personas] * survey.repeats


def _prompts(survey: Survey, asked: Subjects) -> list[Decision]:
    return [prompt(survey.personas[name], scenario) for scenario, name in asked]


def check_size(prompts: int, limit: int) -> None:
    if prompts > limit:
        raise TooLarge(f"That survey has {prompts:,} prompts for each model; the limit is {limit:,}.")


def ask_survey(
    lab: Lab, survey: Survey, asked: Subjects, progress: Progress, announce: Announce
) -> tuple[SurveyAbout, list[list[Answered]]]:
    """The answers, by prompt and then by model. A survey that no model finishes leaves a bundle with its error."""
    about: SurveyAbout = {
        "survey_id": survey.survey_id,
        "seed": survey.seed,
        "personas": survey.personas,
        "name": survey.name,
        "scenario_source": survey.scenario_source,
        "mode": None,
        "models": {},
        "failures": {},
        "error": None,
    }
    prompts = _prompts(survey, asked)

    def subject(index: int) -> str:
        scenario, persona = asked[index]
        return f"Persona {quoted(persona)} ({', '.join(label(scenario))})"

    try:
        model_set = (
            ModelSet({}, mock_ask(survey.seed)) if survey.mock else local_models(lab, lab.require(survey.models))
        )
        models = about["models"] = _described(model_set)
        about["mode"] = "+".join(sorted({model["source"] for model in models.values()}))
        if sending := plan_calls(model_set, dict.fromkeys(models, prompts)).sentence:
            (announce or progress)(sending)
        names = {key: model["name"] for key, model in models.items()}
        valuations, about["failures"] = ask_all(model_set.ask, names, prompts, subject, progress)
        if not valuations:
            raise ModelError(" ".join(f"{key}: {reason}" for key, reason in about["failures"].items()))
    except ModelError as error:
        write_bundle(survey.runs_root, {**about, "error": str(error)}, {})
        raise

    def answered(index: int, key: str) -> Answered:
        (scenario, persona), valuation = asked[index], valuations[key][index]
        row = {"persona": persona, "model": key, "question": QUESTION_NAME, "answer": valuation.answer}
        origin = {"prompt_hash": prompt_hash(prompts[index]), "source": models[key]["source"]}
        return Answered({**scenario, **row, **origin}, valuation)

    return about, [[answered(index, key) for key in valuations] for index in range(len(asked))]


def _described(model_set: ModelSet) -> dict[str, SurveyModel]:
    """A set with no model is the mock's."""
    described = {
        key: cast(SurveyModel, {"name": one.name, "source": "remote" if one.remote else "local", **one.facts.identity})
        for key, one in model_set.models.items()
    }
    return described or {MOCK: {"name": "Mock (a seeded hash, not a model)", "source": MOCK}}


def _policy(answered: Sequence[Answered]) -> Rows:
    groups = defaultdict(list)
    for one in answered:
        key = scenario_of(one.row) | {"persona": one.row["persona"], "model": one.row["model"]}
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
