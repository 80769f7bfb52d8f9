"""Every statistic in the lab. docs/statistics.md defines them."""

from .agentic import agentic_score, scoreboard
from .cascade import search_cascades
from .certify import Terms, certify_threshold
from .intervals import mean_interval, paired_difference, share_interval
from .items import Answers, Items, pack
from .reports import report, select
from .verdicts import gate, verdict

__all__ = [
    "Answers",
    "Items",
    "Terms",
    "agentic_score",
    "certify_threshold",
    "gate",
    "mean_interval",
    "pack",
    "paired_difference",
    "report",
    "scoreboard",
    "search_cascades",
    "select",
    "share_interval",
    "verdict",
]
