"""A deployed verdict: thresholds and cascades over the lab's models."""

from .answering import Outcome, Ruling, follow, follow_threshold
from .policy import Asked, Bound, Policy, Rule, Step
from .snippets import snippets
from .store import DEFAULT_ALIAS, PolicyStore, policy_name

__all__ = [
    "DEFAULT_ALIAS",
    "Asked",
    "Bound",
    "Outcome",
    "Policy",
    "PolicyStore",
    "Rule",
    "Ruling",
    "Step",
    "follow",
    "follow_threshold",
    "policy_name",
    "snippets",
]
