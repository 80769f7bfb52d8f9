"""A padded batch as one axis of real tokens. Only attention sees sequences.

Shapes: B sequences, L columns, T tokens in all, H heads of width D.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from ..stopping import check_stop

BATCH_TOKENS = {"cpu": 576, "cuda": 8192}  # on a CPU, more is no faster and holds more memory


class Tokens:
    def __init__(self, attention_mask: Tensor) -> None:
        self.real = attention_mask.bool()  # [B, L]
        self.count, self.length = self.real.shape
        self._slots = self.real.flatten().nonzero().squeeze(1)
        self.index = (self.real.flatten().cumsum(0) - 1).clamp_(min=0).view_as(self.real)  # on the packed axis
        self._has_padding = len(self._slots) < self.real.numel()
        self.key_bias = as_bias(self.real[:, None, None]) if self._has_padding else None  # [B, 1, 1, L]

    @property
    def pads_right(self) -> bool:
        return not self._has_padding or bool((self.real[:, :-1] >= self.real[:, 1:]).all())

    def pack(self, padded: Tensor) -> Tensor:
        """[B, L, ...] to [T, ...]."""
        flat = padded.flatten(0, 1)
        return flat.index_select(0, self._slots) if self._has_padding else flat

    def pad(self, packed: Tensor) -> Tensor:
        """[T, ...] to [B, L, ...]. Padding repeats a real token, so it is finite, and a mask must hide it."""
        flat = packed.index_select(0, self.index.flatten()) if self._has_padding else packed
        return torch.unflatten(flat, 0, (self.count, self.length))

    def at(self, columns: Tensor) -> Tensor:
        """Where the tokens in these columns [B, K] lie on the packed axis, as [B * K]."""
        return self.index.gather(1, columns).flatten()


@lru_cache(1024)
def unpadded(length: int) -> Tokens:
    """One sequence."""
    return Tokens(torch.ones(1, length))


def batches(lengths: Sequence[int], most_tokens: float = BATCH_TOKENS["cpu"]) -> Iterator[list[int]]:
    """Indexes of sequences to run together: of like length, and few enough for a stop to be prompt."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > most_tokens:
            check_stop()
            yield batch
            batch = []
        batch.append(index)
    if batch:
        check_stop()
        yield batch


def as_bias(allowed: Tensor) -> Tensor:
    """To add to attention scores. Finite, so that a row of padding with nothing to attend to gives no NaN."""
    return torch.where(allowed, 0.0, -1e30)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[B, L, H * D] to [B, H, L, D]."""
    return torch.unflatten(x, -1, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    """[B, H, L, D] to [B, L, H * D]."""
    return x.transpose(1, 2).flatten(2)
