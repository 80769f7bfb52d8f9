"""The ModernBERT encoder, which Ettin and mmBERT share. Shapes as in tokens.py."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.modernbert.modeling_modernbert import ModernBertModel

from .attention import Blocks
from .precision import FP32, Precision, rows_of
from .products import fits_fp16
from .tokens import Tokens

_IGNORED = {"return_dict": True}  # as is any other argument that is None or False


@dataclass(frozen=True)
class _View:
    """What layers of one type, global or local, see of a batch."""

    turns: Tensor  # [T, 2, 1, D / 2]: RoPE as complex numbers, for queries with the scores' scale, and for keys
    blocks: Blocks


class ModernBert(nn.Module):
    """Called as `ModernBertModel` is, for its last hidden state."""

    @staticmethod
    def covers(model: Any) -> bool:
        return type(model) is ModernBertModel and model.config.hidden_activation == "gelu"

    def __init__(self, model: Any, precision: Precision, knows_read_rows: bool = False) -> None:
        super().__init__()
        self.config = model.config
        words = model.embeddings.tok_embeddings.weight.detach()
        self.words = words.half() if fits_fp16(words) else words
        self.first_norm, self.final_norm, self.rotary = model.embeddings.norm, model.final_norm, model.rotary_emb
        depths = torch.linspace(0, 1, len(model.layers)).tolist()
        self.layers = [_Layer(*each, precision, knows_read_rows) for each in zip(model.layers, depths, strict=True)]

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, position_ids: Tensor | None = None, **more: Any
    ) -> Any:
        for name, value in more.items():
            if value is not None and value is not _IGNORED.get(name, False):
                raise TypeError(f"The engine's ModernBERT does not take {name}.")
        tokens = Tokens(torch.ones_like(input_ids) if attention_mask is None else attention_mask)
        with torch.autocast("cpu", enabled=False):  # unknown code may have turned it on
            return BaseModelOutput(last_hidden_state=tokens.pad(self.encode(input_ids, tokens, position_ids)))

    def encode(
        self,
        ids: Tensor,
        tokens: Tokens,
        positions: Tensor | None,
        options: Tensor | None = None,
        read: Tensor | None = None,
    ) -> Tensor:
        """[T, width]. With `options` [B, L], tokens of different options (above 0) do not see each other.

        `read` lists the rows that answers are read from.
        """
        distinct, again = tokens.pack(ids).unique(return_inverse=True)
        words = self.first_norm(self.words[distinct].float())
        x = words.index_select(0, again)
        views = {kind: self._view(kind, x, tokens, positions, options) for kind in set(self.config.layer_types)}
        first, *others = self.layers  # the first projects each distinct token once: none has seen its context yet
        first.update(x, first.project(words).index_select(0, again), views[first.kind], read)
        for layer in others:
            layer.update(x, layer.project(x), views[layer.kind], read)
        hidden: Tensor = self.final_norm(x)
        return hidden

    def _view(self, kind: str, x: Tensor, tokens: Tokens, positions: Tensor | None, options: Tensor | None) -> _View:
        positions = torch.arange(tokens.length)[None] if positions is None else positions
        cos, sin = (both_halves.chunk(2, -1)[0] for both_halves in self.rotary(x, positions, kind))
        turn = tokens.pack(torch.complex(cos, sin).expand(tokens.count, -1, -1))
        turns = torch.stack([turn * (2 * turn.shape[-1]) ** -0.5, turn], 1)[:, :, None]
        window = self.config.sliding_window if kind == "sliding_attention" else None
        heads = self.config.num_attention_heads
        if options is not None:
            blocks = Blocks(tokens, heads, partial(_in_parallel, positions, options, window))
        elif window is not None:
            blocks = Blocks(tokens, heads, lambda asking, asked: (asking - asked).abs() <= window, window)
        else:
            blocks = Blocks(tokens, heads)
        return _View(turns, blocks)


def _in_parallel(positions: Tensor, options: Tensor, window: int | None, asking: Tensor, asked: Tensor) -> Tensor:
    mine, theirs = options[:, asking], options[:, asked]
    allowed = (mine == theirs) | (mine == 0) | (theirs == 0)
    return allowed if window is None else allowed & ((positions[:, asking] - positions[:, asked]).abs() <= window)


class _Layer:
    def __init__(self, layer: Any, depth: float, precision: Precision, knows_read_rows: bool) -> None:
        attention = layer.attn
        self.kind, self.heads = layer.attention_type, attention.config.num_attention_heads
        self.norm = layer.attn_norm
        qkv = rows_of(attention.Wqkv, _paired_rows(self.heads, attention.head_dim))
        self.qkv = precision.pack(qkv, "qkv", depth, split=True)
        self.finish = _Finish(layer, depth, precision)
        self.finish_read = _Finish(layer, depth, FP32) if knows_read_rows and depth > precision.redoes_from else None

    def project(self, x: Tensor) -> Tensor:
        """Queries, keys and values, as [T, 3 * H, D]."""
        return self.qkv(self.norm(x)).float().view(len(x), 3 * self.heads, -1)

    def update(self, x: Tensor, qkv: Tensor, view: _View, read: Tensor | None) -> None:
        """Add this layer to the residual stream, which stays in fp32."""
        torch.view_as_complex(qkv.view(len(x), 3, self.heads, -1, 2)[:, :2]).mul_(view.turns)
        attended = view.blocks.attend(qkv)
        if self.finish_read is None or read is None:
            self.finish(x, attended)
        else:
            precise = self.finish_read(x[read], attended[read])
            self.finish(x, attended).index_copy_(0, read, precise)


class _Finish:
    """What follows attention in a layer. It works on each row alone, and in place."""

    def __init__(self, layer: Any, depth: float, precision: Precision) -> None:
        mlp, self.norm = layer.mlp, layer.mlp_norm
        self.out = precision.pack(layer.attn.Wo, "other", depth)
        self.up = precision.pack(rows_of(mlp.Wi, slice(mlp.Wo.in_features)), "other", depth)
        self.gate = precision.pack(rows_of(mlp.Wi, slice(mlp.Wo.in_features, None)), "other", depth)
        self.down = precision.pack(mlp.Wo, "other", depth)

    def __call__(self, x: Tensor, attended: Tensor) -> Tensor:
        normed = self.norm(x.add_(self.out(attended))).to(self.up.dtype)
        return x.add_(self.down(self.gate.times(normed, self.up(normed, "gelu"))))


def _paired_rows(heads: int, width: int) -> Tensor:
    """RoPE turns channel i with i + D/2. With the two side by side in q and k, it is one complex product."""
    rows = torch.arange(3 * heads * width).view(3, heads, 2, -1)
    return torch.cat([rows[:2].mT.flatten(), rows[2].flatten()])
