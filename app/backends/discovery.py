"""Which models the lab knows of, in comparison order."""

from ..settings import Settings
from .base import Source


def discover(settings: Settings) -> list[Source]:
    return []
