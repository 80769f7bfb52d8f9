"""A deployed verdict: thresholds and cascades over the lab's models."""

from .answering import Outcome, Ruling, follow, follow_threshold
from .policy import Asked, Bound, Policy, Rule, Step
from .shelf import DEFAULT_ALIAS, Shelf, policy_name
from .snippets import snippets

__all__ = [
    "DEFAULT_ALIAS",
    "Asked",
    "Bound",
    "Outcome",
    "Policy",
    "Rule",
    "Ruling",
    "Shelf",
    "Step",
    "follow",
    "follow_threshold",
    "policy_name",
    "snippets",
]
