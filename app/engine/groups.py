"""The sequences of a batch that attention sees together. Shapes as in tokens.py."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import torch
from torch import Tensor

from .tokens import Tokens

SHORT = 192  # tokens. Up to here, one call of torch's own attention beats several quicker ones


@dataclass(frozen=True, eq=False)
class Group:
    """Neighbouring sequences of a batch."""

    tokens: Tokens
    sequences: slice
    rows: slice  # on the batch's packed axis
    is_short: bool = False  # and has no padding

    def columns(self, padded: Tensor) -> Tensor:
        """Its part of the batch's [B, L]."""
        return padded[self.sequences, : self.tokens.length]


def groups(tokens: Tokens, by_length: bool) -> list[Group]:
    """The whole batch, or its runs of equal length. Padding must then be on the right.

    Padding changes the last bit of a sum, and rounding to int8 can grow that bit into another answer.
    """
    if not by_length:
        return [Group(tokens, slice(None), slice(None))]
    found, sequence, row = [], 0, 0
    for length, run in groupby(tokens.real.sum(1).tolist()):
        count = len(list(run))
        sequences, rows = slice(sequence, sequence + count), slice(row, row + count * length)
        found.append(Group(unpadded(count, length), sequences, rows, length <= SHORT))
        sequence, row = sequences.stop, rows.stop
    return found


@lru_cache(1024)
def unpadded(count: int, length: int) -> Tokens:
    return Tokens(torch.ones(count, length))


def joined(parts: Iterable[Tensor]) -> Tensor:
    """The groups' results on one axis."""
    first, *others = parts
    return torch.cat([first, *others]) if others else first
