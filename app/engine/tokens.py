"""A padded batch as one axis of real tokens. Only attention sees sequences.

Shapes: B sequences, L columns, T tokens in all, H heads of width D.
"""

import torch
from torch import Tensor


class Tokens:
    def __init__(self, attention_mask: Tensor) -> None:
        self.real = attention_mask.bool()  # [B, L]
        self.count, self.length = self.real.shape
        # A GPU keeps its padding: a captured graph needs fixed shapes, and counting tokens would stall it.
        self.has_padding = not (self.real.is_cpu and bool(self.real.all()))
        self._packs = self.has_padding and self.real.is_cpu
        flat = self.real.flatten()
        if self._packs:
            self._slots = flat.nonzero().squeeze(1)
            self._token_at = (flat.cumsum(0) - 1).clamp_(min=0)
        else:
            self._token_at = torch.arange(len(flat), device=flat.device)

    def pack(self, padded: Tensor) -> Tensor:
        """[B, L, ...] to [T, ...]."""
        flat = padded.flatten(0, 1)
        return flat.index_select(0, self._slots) if self._packs else flat

    def pad(self, packed: Tensor) -> Tensor:
        """[T, ...] to [B, L, ...]. Padding repeats a real token, so it is finite, and a mask must hide it."""
        flat = packed.index_select(0, self._token_at) if self._packs else packed
        return flat.unflatten(0, (self.count, self.length))

    def at(self, columns: Tensor) -> Tensor:
        """Where the tokens in these columns [B, K] lie on the packed axis, as [B * K]."""
        return self._token_at.view(self.count, self.length).gather(1, columns).flatten()

    def key_bias(self, dtype: torch.dtype) -> Tensor | None:
        """[B, 1, 1, L], to add to attention scores."""
        return as_bias(self.real[:, None, None, :], dtype) if self.has_padding else None


def as_bias(allowed: Tensor, dtype: torch.dtype) -> Tensor:
    """Finite, so that a row of padding with nothing to attend to gives no NaN."""
    return torch.zeros_like(allowed, dtype=dtype).masked_fill_(~allowed, torch.finfo(dtype).min / 2)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[B, L, H * D] to [B, H, L, D]."""
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    """[B, H, L, D] to [B, L, H * D]."""
    return x.transpose(1, 2).flatten(2)
