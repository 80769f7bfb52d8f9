"""The models listed in `models.toml`."""

from ..settings import Settings
from .base import Source


def listed_sources(settings: Settings) -> list[Source]:
    return []
