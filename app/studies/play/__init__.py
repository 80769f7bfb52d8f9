"""Policies and models as agents: the same seeded episodes for each, stored like any run."""

from .plan import PLAY, PlayPlan, plan_play, policy_names
from .playing import begin_play, kept_count, play, play_calls, resume_play, stored_episodes, stored_result
from .results import PlayResult
from .summary import table_rows

__all__ = [
    "PLAY",
    "PlayPlan",
    "PlayResult",
    "begin_play",
    "kept_count",
    "plan_play",
    "play",
    "play_calls",
    "policy_names",
    "resume_play",
    "stored_episodes",
    "stored_result",
    "table_rows",
]
