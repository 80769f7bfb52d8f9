"""The sequences of a batch that attention sees together. Shapes as in tokens.py."""

from collections.abc import Iterable
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional

from .attention import LANES
from .tokens import Tokens


class Group(Tokens):
    """Neighbouring sequences of a batch, padded to `length`."""

    def __init__(self, batch: Tokens, sequences: slice, rows: slice, length: int) -> None:
        self.sequences, self.rows, self.length = sequences, rows, length  # `rows` on the batch's packed axis
        if sequences == slice(None):
            vars(self).update(vars(batch))
        else:
            super().__init__(self.columns(batch.real))

    def columns(self, padded: Tensor) -> Tensor:
        """Its part of the batch's [B, L]."""
        return functional.pad(padded[self.sequences], (0, self.length - padded.shape[1]))


def groups(tokens: Tokens, by_length: bool) -> list[Group]:
    """The whole batch, or runs in which a sequence's own length decides its padding, which must be on the right.

    Padding changes the last bit of a sum, and rounding to int8 can grow that bit into another answer.
    """
    if not by_length:
        return [Group(tokens, slice(None), slice(None), tokens.length)]
    found, sequence, row = [], 0, 0
    for padded, run in groupby(tokens.real.sum(1).tolist(), lambda length: -(-length // LANES) * LANES):
        lengths = list(run)
        found.append(Group(tokens, slice(sequence, sequence + len(lengths)), slice(row, row + sum(lengths)), padded))
        sequence, row = sequence + len(lengths), row + sum(lengths)
    return found


def joined(parts: Iterable[Tensor]) -> Tensor:
    """The groups' results on one axis."""
    first, *others = parts
    return torch.cat([first, *others]) if others else first
