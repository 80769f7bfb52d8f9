"""Every statistic in the lab. docs/statistics.md defines them."""

from .agentic import agentic_score, scoreboard
from .cascade import search_cascades
from .certificate import Certificate, Step
from .certify import Terms, certify_threshold
from .intervals import mean_interval, paired_difference, share_interval
from .items import Answers, Items, pack
from .sample import Sample
from .selection import select
from .verdicts import Verdict, verdict

__all__ = [
    "Answers",
    "Certificate",
    "Items",
    "Sample",
    "Step",
    "Terms",
    "Verdict",
    "agentic_score",
    "certify_threshold",
    "mean_interval",
    "pack",
    "paired_difference",
    "scoreboard",
    "search_cascades",
    "select",
    "share_interval",
    "verdict",
]
