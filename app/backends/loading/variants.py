"""`KEY:int8`: a model's checkpoint in int8, as a model of its own."""

from dataclasses import replace

from ...decisions.keys import int8_key
from ...settings import Settings
from ..base import Source
from .checkpoint import EMBED, ENCODER, LAYA, LIGHTDEC, NLI
from .discovery import discover

_FAMILIES = {family.name for family in (LAYA, LIGHTDEC, NLI, ENCODER, EMBED)}


def has_int8(source: Source) -> bool:
    return source.family in _FAMILIES and not source.remote and not source.parent


def int8_sources(settings: Settings) -> dict[str, Source]:
    """By key, one for each model that has an int8."""
    parents = filter(has_int8, discover(settings.model_copy(update={"precision": "int8"})))
    variants = (
        replace(one, key=int8_key(one.key), name=f"{one.name}, int8", note="", parent=one.key) for one in parents
    )
    return {source.key: source for source in variants}
