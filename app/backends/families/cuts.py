"""How much a model can read, and flags for text that it did not. An answer that carries one is always deferred."""

from collections.abc import Iterable, Mapping

from ...decisions import Flag, Json, Question
from ...errors import quoted

_USUAL_WINDOW = 512
Extent = tuple[int, int]
"""How much of a text was read, and how much there is."""


def window_of(config: Mapping[str, Json], tokenizer_limit: float | None) -> int:
    """In tokens, from transformers' config. A tokenizer with no limit states a huge one."""
    kind = config.get("model_type", "")
    unusable = 2 * ("roberta" in kind or kind in ("camembert", "mpnet"))  # they count from after the padding token's id
    positions = config.get("max_position_embeddings", _USUAL_WINDOW) - unusable
    return int(min(tokenizer_limit or positions, positions))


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
