"""Policies and models as agents: the same seeded episodes for each, stored like any run."""

from .plan import PLAY, Plan, plan_play, policy_names
from .playing import begin_play, kept_count, play, play_calls, resume_play, stored_episodes

__all__ = [
    "PLAY",
    "Plan",
    "begin_play",
    "kept_count",
    "plan_play",
    "play",
    "play_calls",
    "policy_names",
    "resume_play",
    "stored_episodes",
]
