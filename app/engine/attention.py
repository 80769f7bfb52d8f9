"""Attention in fp32. Shapes as in tokens.py; G blocks each have Q queries and K keys."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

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

_switching = threading.Lock()


class Blocks:
    """A batch as blocks of queries, each with its keys: whole sequences, or bands that skip the keys out of reach."""

    def __init__(self, tokens: Tokens, heads: int, rule: Rule | None = None, reach: int | None = None) -> None:
        length = tokens.length
        size, reach = (length, 0) if reach is None or length <= BAND + 2 * reach else (BAND, reach)
        starts = torch.arange(0, length, size)[:, None]
        asking = (starts + torch.arange(size)).clamp_(max=length - 1)
        around = starts - reach + torch.arange(-(-(size + 2 * reach) // LANES) * LANES)
        asked = around.clamp(0, length - 1)
        allowed = (tokens.real[:, asked] & (asked == around))[:, :, None]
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


class Whole:
    """Short sequences of one length, read where they lie."""

    def __init__(self, tokens: Tokens, heads: int, rule: Rule | None = None, reach: int | None = None) -> None:
        self._shape, self._bias = (tokens.count, tokens.length, 3, heads, -1), None
        if rule is not None and (reach is None or tokens.length > reach + 1):
            columns = torch.arange(tokens.length)
            self._bias = as_bias(rule(columns[None, :, None], columns[None, None]))

    def attend(self, qkv: Tensor, bias: Tensor | None = None, scale: float | None = 1.0) -> Tensor:
        """From [T, 3 * H * D] to [T, H * D]. `bias` takes the place of the rule."""
        q, k, v = qkv.view(self._shape).permute(2, 0, 3, 1, 4).unbind()
        with _switching if _onednn_helps() else nullcontext():  # another thread's switch would change the last bit
            attended = scaled_dot_product_attention(q, k, v, self._bias if bias is None else bias, scale=scale)
        return attended.transpose(1, 2).reshape(qkv.shape[0], -1)


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """softmax(q k + bias) v, with no scale of its own."""
    if not _onednn_helps() or q.shape[:-1].numel() * k.shape[-2] > MOST_SCORES:
        return scaled_dot_product_attention(q, k, v, bias, scale=1.0)
    with _on_onednn():
        scores = q @ k.mT
        if bias is not None:
            scores += bias
        return torch.softmax(scores, -1, out=scores) @ v


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """A batch of matrix products."""
    with _on_onednn() if _onednn_helps() else nullcontext():
        return torch.bmm(a, b)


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
