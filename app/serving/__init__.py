"""Policies and their versions, and answering by them."""

from .answering import follow
from .policy import Policy
from .snippets import snippets
from .store import DEFAULT_ALIAS, PolicyStore, policy_name
from .walking import Outcome, Ruling

__all__ = [
    "DEFAULT_ALIAS",
    "Outcome",
    "Policy",
    "PolicyStore",
    "Ruling",
    "follow",
    "policy_name",
    "snippets",
]
