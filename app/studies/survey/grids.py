"""The lookup table as a grid for each model, which the page and the command line show."""

from collections import defaultdict

from pydantic import BaseModel

from .bundle import Rows
from .design import Scenario, label, scenario_of


class HeatCell(BaseModel):
    mean: float  # of the model's distribution, or of its answers if it gives none
    sd: float | None
    answer: float  # the most probable level, averaged over the repeats


class HeatMaps(BaseModel):
    personas: list[str]
    scenarios: list[Scenario]
    labels: list[list[str]]  # each scenario in a few words
    models: dict[str, list[list[HeatCell]]]  # [KEY][persona][scenario]


def heat_maps(policy: Rows) -> HeatMaps:
    scenarios = list(map(dict, dict.fromkeys(tuple(scenario_of(row).items()) for row in policy)))
    cells: dict[str, dict[str, list[HeatCell]]] = defaultdict(lambda: defaultdict(list))
    for row in policy:  # already in the scenarios' order
        mean = row["value_mean"] if row["distribution_mean"] is None else row["distribution_mean"]
        cell = HeatCell(mean=mean, sd=row["distribution_sd"], answer=row["value_mean"])
        cells[row["model"]][row["persona"]].append(cell)
    return HeatMaps(
        personas=list(dict.fromkeys(row["persona"] for row in policy)),
        scenarios=scenarios,
        labels=list(map(label, scenarios)),
        models={key: list(by_persona.values()) for key, by_persona in cells.items()},
    )
