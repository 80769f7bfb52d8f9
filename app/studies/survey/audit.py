"""Asking the survey along a simulation, and comparing the answers with the simulation's own values."""

import re
from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple, TypedDict

from ...datasets import Table
from ...decisions import Json, as_text
from ...errors import InputError, quoted, unknown
from ...lab import Lab
from ..jobs import Progress, silent
from .build import MAX_PROMPTS, Announce, Survey, ask_survey, check_size
from .bundle import Rows, SurveyManifest, write_bundle
from .design import Personas, Scenario, read_scenarios, snake


class _State(NamedTuple):
    scenario: Scenario
    persona: str
    fields: dict[str, Json]  # the tick, and the value if the table has one

    @property
    def subject(self) -> object:
        return tuple(self.scenario.items()), self.persona


class ProbedSurvey(TypedDict):
    manifest: SurveyManifest
    probes: Rows


class AuditRow(TypedDict):
    persona: str
    model: str
    mae: float
    n: int


def probe_survey(
    lab: Lab, survey: Survey, states: Table, every: int = 1, progress: Progress = silent, announce: Announce = None
) -> ProbedSurvey:
    """Ask at every `every`-th tick, from the first, and write the bundle."""
    found = _read_states(states, survey.scenario_source, survey.personas)
    ticks = set(sorted({state.fields["tick"] for state in found})[::every])
    chosen = [state for state in found if state.fields["tick"] in ticks]
    # A simulation repeats its few settings many times, and each needs asking only once.
    subjects = {state.subject: (state.scenario, state.persona) for state in chosen}
    check_size(len(subjects), MAX_PROMPTS)
    survey = replace(survey, scenario_source=f"{survey.scenario_source}, every {every} ticks")
    about, answered = ask_survey(lab, survey, list(subjects.values()), progress, announce)
    by_subject = dict(zip(subjects, answered, strict=True))
    probes = [state.fields | one.row for state in chosen for one in by_subject[state.subject]]
    return {"manifest": write_bundle(survey.runs_root, about, {"probes": probes}), "probes": probes}


def _read_states(table: Table, file: str, personas: Personas) -> list[_State]:
    tick, value, persona = table.require("tick"), table.find("value"), table.find("persona")
    names = {snake(name): name for name in personas}
    states = []
    for number, row, scenario in zip(table.numbers, table.rows, read_scenarios(table, file), strict=True):
        place = f"{file}, row {number}"
        fields: dict[str, Json] = {"tick": _tick(as_text(row[tick]), place)}
        if value is not None:
            fields["value"] = _value(as_text(row[value]), place)
        who = "" if persona is None else as_text(row[persona])
        if who and snake(who) not in names:
            raise InputError(f"{place}: {unknown('persona', who, personas)} --personas names a file of your own.")
        states += [_State(scenario, name, fields) for name in ([names[snake(who)]] if who else personas)]
    return states


def _tick(text: str, place: str) -> int:
    if not (whole := re.fullmatch(r"(\d{1,15})(?:[.,]0{1,2})?", text)):
        raise InputError(f"{place}: the tick must be a whole number, not {quoted(text)}.")
    return int(whole[1])


def _value(text: str, place: str) -> float | None:
    if not text:
        return None
    # The scale ends at 7, so a comma can only be a decimal one.
    if not (re.fullmatch(r"\d+([.,]\d+)?", text) and 1 <= (value := float(text.replace(",", "."))) <= 7):
        raise InputError(f"{place}: the value must be a number from 1 to 7, not {quoted(text)}.")
    return value


def audit_probes(probes: Rows) -> list[AuditRow]:
    """Mean absolute error between the answers and the `value` column, by persona and model."""
    gaps = defaultdict(list)
    for row in probes:
        if row.get("value") is not None:
            gaps[row["persona"], row["model"]].append(abs(row["answer"] - row["value"]))
    if not gaps:
        raise InputError("These states have no `value` column to compare the answers with. Add one and probe again.")
    return [
        {"persona": persona, "model": model, "mae": round(fmean(errors), 4), "n": len(errors)}
        for (persona, model), errors in gaps.items()
    ]
