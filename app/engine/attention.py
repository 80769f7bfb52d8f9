"""Attention in fp32. Shapes as in tokens.py; G blocks each have Q queries and K keys."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .hardware import has_amx, has_native_bf16
from .tokens import Tokens, as_bias

BAND = 32  # queries in one block of local attention
LANES = 16  # softmax is twice as fast on rows that fill whole vectors
MOST_SCORES = 2**23  # held at once; torch's own kernel holds hardly any
Rule = Callable[[Tensor, Tensor], Tensor]
"""Whether the columns that ask, [N, Q, 1], may see the columns asked, [N, 1, K]: [B or 1, N, Q or 1, K]."""
Tables = tuple[Tensor, Tensor]
"""DeBERTa's, [distances, H * D] with 0 in the middle: what a query meets by its key's distance, and the reverse."""
Attend = Callable[[Tensor], Tensor]
"""From each token's queries, keys and values to [T, H * D]."""

_switching = threading.Lock()


class Blocks:
    """A batch as blocks of queries, each with its keys: whole sequences, or bands that skip the keys out of reach."""

    def __init__(self, tokens: Tokens, heads: int, rule: Rule | None = None, reach: int | None = None) -> None:
        """A query sees the keys that `rule` allows, and that lie no more than `reach` columns away."""
        length = tokens.length
        size, margin = (length, 0) if reach is None or length <= BAND + 2 * reach else (BAND, reach)
        starts = torch.arange(0, length, size)[:, None]
        asking = (starts + torch.arange(size)).clamp_(max=length - 1)
        around = starts - margin + torch.arange(-(-(size + 2 * margin) // LANES) * LANES)
        asked = around.clamp(0, length - 1)
        allowed = (tokens.real[:, asked] & (asked == around))[:, :, None]
        if reach is not None:
            allowed = allowed & ((asking[:, :, None] - asked[:, None]).abs() <= reach)
        if rule is not None:
            allowed = allowed & rule(asking[:, :, None], asked[:, None])
        self._bias = None if allowed.all() else as_bias(allowed.flatten(0, 1))[None]
        # As rows of width D, a token's queries, keys and values lie at 3 * H * token + H * part + head.
        head = torch.arange(heads)[:, None, None]
        parts = enumerate(tokens.index[:, columns].flatten(0, 1) for columns in (asking, asked, asked))
        self._rows = [(3 * heads * index + heads * part + head) for part, index in parts]
        answers = torch.arange(self._rows[0].numel()).view(heads, tokens.count, -1).permute(1, 2, 0)
        self._answers = tokens.pack(answers[:, :length]).flatten()

    def attend(self, qkv: Tensor) -> Tensor:
        """From [T, 3 * H, D], with the scores' scale applied, to [T, H * D]."""
        flat = qkv.flatten(0, 1)
        q, k, v = (torch.embedding(flat, rows) for rows in self._rows)  # [H, G, Q or K, D]
        return attend(q, k, v, self._bias).flatten(0, 2).index_select(0, self._answers).view(len(qkv), -1)


class Fused(Protocol):
    """Attention as one kernel over a batch's packed tokens."""

    def attend(self, qkv: Tensor, scale: float, turns: Tensor | None = None, tables: Tables | None = None) -> Tensor:
        """From 3 * H * D numbers a token to [T, H * D].

        `turns` are RoPE's for queries and keys, [T, 2, 1, D / 2]. `tables` reach at least 4 columns further than L.
        """


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """softmax(q k + bias) v, with no scale of its own."""
    if not _onednn_helps() or q.shape[:-1].numel() * k.shape[-2] > MOST_SCORES:
        return scaled_dot_product_attention(q, k, v, bias, scale=1.0)
    with _on_onednn():
        scores = q @ k.mT
        if bias is not None:
            scores += bias
        return torch.softmax(scores, -1, out=scores) @ v


@contextmanager
def _on_onednn() -> Iterator[None]:
    """torch gives fp32 products to oneDNN only if it may round to bf16, which oneDNN does only on AMX."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    with _switching:
        before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
        try:
            yield
        finally:
            matmul.fp32_precision = before


@cache
def _onednn_helps() -> bool:
    """torch's own attention runs on MKL, which is slow on AMD. oneDNN must first show that it rounds nothing."""
    if not has_native_bf16() or has_amx():
        return False
    fine = torch.full((4, 128, 128), 1 + 2**-20)
    try:
        with _on_onednn():
            return torch.equal(fine @ torch.eye(128).repeat(4, 1, 1), fine)
    except Exception:
        return False
