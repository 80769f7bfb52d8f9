"""Flags for text that a model did not read. An answer that carries one is always deferred."""

from collections.abc import Iterable

from ...decisions import Flag, Question
from ...errors import quoted

Extent = tuple[int, int]
"""How much of a text was read, and how much there is."""


def state_cut(read: int, total: int, unit: str = "tokens", part: str = "") -> list[Flag]:
    """`part` is "first" or "last", where that is known."""
    amount = f"the {part} {read:,}" if part else f"{read:,}"
    return [{"kind": "state", "message": f"Read only {amount} of the state's {total:,} {unit}."}] * (read < total)


def instructions_cut(read: int, total: int, unit: str = "tokens") -> list[Flag]:
    message = f"Read only {read:,} of the instructions' {total:,} {unit}."
    return [{"kind": "instructions", "message": message}] * (read < total)


def options_cut(question: Question, extents: Iterable[Extent], unit: str = "tokens", alike: int = 0) -> list[Flag]:
    """`alike` counts the options that the cut made the same as another."""
    cut = [(total - read, key, read) for key, (read, total) in zip(question.keys, extents, strict=True) if read < total]
    if not cut:
        return []
    lost, key, read = max(cut, key=lambda entry: entry[0])
    message = (
        f"Cut {len(cut)} of {len(question.keys)} options short: {quoted(key)} kept {read} of {read + lost} {unit}."
    )
    return [{"kind": "options", "message": message + (f" That left {alike} the same as another." if alike else "")}]
