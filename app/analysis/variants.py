"""How a model in int8 compares with its parent in one run."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from ..decisions.formatting import number, percent
from ..decisions.keys import parent_key
from .reports import Pair


class Variant(BaseModel):
    """The figures are None where the run cannot tell."""

    key: str
    parent: str
    agreement: float | None = None
    difference: float | None = None  # its accuracy less its parent's
    interval: list[float] | None = None
    times_as_fast: float | None = None  # in batches
    sentence: str = ""


def variants(per_second: Mapping[str, float | None], pairs: Sequence[Pair]) -> list[Variant]:
    """`per_second` holds every model of the run."""
    found = [_compared(key, per_second, pairs) for key in per_second if parent_key(key) != key]
    return [one.model_copy(update={"sentence": _sentence(one)}) for one in found]


def _compared(key: str, per_second: Mapping[str, float | None], pairs: Sequence[Pair]) -> Variant:
    variant = Variant(key=key, parent=parent_key(key))
    if pair := next((pair for pair in pairs if {pair.a, pair.b} == {key, variant.parent}), None):
        variant.agreement = pair.agreement
        if pair.difference is not None and pair.interval:
            sign = 1 if pair.a == key else -1
            variant.difference, variant.interval = sign * pair.difference, sorted(sign * end for end in pair.interval)
    if (own := per_second[key]) and (parents := per_second.get(variant.parent)):
        variant.times_as_fast = round(own / parents, 2)
    return variant


def _sentence(variant: Variant) -> str:
    if variant.agreement is None:
        return f"To see how {variant.key} compares with its parent, run it together with {variant.parent}."
    speed = f" and is {number(variant.times_as_fast, 1)} times as fast" if variant.times_as_fast else ""
    text = (
        f"Against its parent, {variant.key} gives the same answer {percent(variant.agreement, 1)} of the time{speed}."
    )
    if variant.difference is None or variant.interval is None:
        return text
    change, low, high = (number(100 * share + 0.0, 1) for share in (variant.difference, *variant.interval))
    return f"{text} Its accuracy differs by {change} points ({low} to {high})."
