"""A chief of staff routes a CEO's request among four experts. After AutoDataLab++."""

from .rules import CeoBrief

RULES = CeoBrief
