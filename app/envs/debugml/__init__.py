"""A simulated ML pipeline is misconfigured, and the policy repairs it. After DebugML."""

from .rules import DebugML

RULES = DebugML
