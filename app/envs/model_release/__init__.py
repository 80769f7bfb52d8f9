"""Read three documents, correct a release package and pick its channel. After Model Release Env."""

from .rules import ModelRelease

RULES = ModelRelease
