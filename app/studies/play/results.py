"""A play's result, as it is stored, printed with `--json` and sent to the page."""

from pydantic import BaseModel

from ...decisions import Json, Measure
from ...envs.runner import Threshold


class EpisodeRecord(BaseModel):
    policy: str
    task: str
    seed: int
    score: float
    success: bool
    steps: int
    handoffs: int
    reward: float
    cut_short: int  # steps that the model did not read in full
    error: str | None
    answered: bool = True  # at least one step


class PlayIntervals(BaseModel):
    """At 95%. One episode gives none for a mean."""

    score: list[float] | None
    steps: list[float] | None
    handoffs: list[float] | None
    reward: list[float] | None
    success_rate: list[float]


class PlayFigures(BaseModel):
    """One policy's means an episode."""

    score: float
    steps: float
    handoffs: float
    reward: float
    success_rate: float
    intervals: PlayIntervals
    episodes: int
    failed: int
    error: str | None  # of the first that failed
    left_out: bool = False  # it answered nothing, so it is compared with no other
    cut_short: int


class PlayStanding(BaseModel):
    """All the policies at one threshold."""

    threshold: Threshold
    headline: str
    policies: dict[str, PlayFigures]


class PlayTable(BaseModel):
    columns: list[str]
    rows: list[list[str]]


class PlaySummary(PlayStanding):
    """The standing at the plan's threshold, with the plan and the details."""

    env: str
    tasks: list[str]
    options: dict[str, Json]
    seeds: int
    measure: Measure
    by_task: dict[str, dict[str, PlayFigures]]
    sweep: list[PlayStanding]
    table: PlayTable
    records: list[EpisodeRecord]


class PlayResult(PlaySummary):
    run_id: str
    kind: str
