"""The ModernBERT encoder, which Ettin and mmBERT share. Shapes as in tokens.py."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.modernbert.modeling_modernbert import ModernBertModel

from .precision import Precision, rows_of
from .products import fits_fp16
from .tokens import Tokens, as_bias, join_heads

BAND = 64  # queries in one step of local attention
_IGNORED = {"return_dict": True}  # as is any other argument that is None or False


@dataclass(frozen=True)
class _View:
    """What layers of one type, global or local, see of a batch."""

    turns: Tensor  # [B or 1, L, 1, D / 2]: RoPE as complex numbers
    bias: Tensor | None  # [B or 1, 1, L or 1, L]
    window: int | None  # no query sees a key more columns away than this


class ModernBert(nn.Module):
    """Called as `ModernBertModel` is, for its last hidden state."""

    @staticmethod
    def covers(model: Any) -> bool:
        return type(model) is ModernBertModel and model.config.hidden_activation == "gelu"

    def __init__(self, model: Any, precision: Precision) -> None:
        super().__init__()
        self.config = model.config
        words = model.embeddings.tok_embeddings.weight.detach()
        self.words = words.half() if fits_fp16(words) else words
        self.first_norm, self.final_norm, self.rotary = model.embeddings.norm, model.final_norm, model.rotary_emb
        depths = torch.linspace(0, 1, len(model.layers)).tolist()
        centres = _typical_inputs(model) if precision.centres else [None] * len(depths)
        self.layers = [_Layer(*each, precision) for each in zip(model.layers, depths, centres, strict=True)]

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, position_ids: Tensor | None = None, **more: Any
    ) -> Any:
        for name, value in more.items():
            if value is not None and value is not _IGNORED.get(name, False):
                raise TypeError(f"The engine's ModernBERT does not take {name}.")
        tokens = Tokens(torch.ones_like(input_ids) if attention_mask is None else attention_mask)
        with torch.autocast("cpu", enabled=False):  # unknown code may have turned it on
            return BaseModelOutput(last_hidden_state=tokens.pad(self.encode(input_ids, tokens, position_ids)))

    def encode(self, ids: Tensor, tokens: Tokens, positions: Tensor | None, options: Tensor | None = None) -> Tensor:
        """[T, width]. With `options` [B, L], tokens of different options (above 0) do not see each other."""
        x = self.first_norm(self.words[tokens.pack(ids)].float())
        views = {kind: self._view(kind, x, tokens, positions, options) for kind in set(self.config.layer_types)}
        for layer in self.layers:
            layer.update(x, tokens, views[layer.kind])
        hidden: Tensor = self.final_norm(x)
        return hidden

    def _view(self, kind: str, x: Tensor, tokens: Tokens, positions: Tensor | None, options: Tensor | None) -> _View:
        columns = torch.arange(tokens.length)[None]
        positions = columns if positions is None else positions
        cos, sin = (both_halves.chunk(2, -1)[0] for both_halves in self.rotary(x, positions, kind))
        turns = torch.complex(cos, sin)[:, :, None]
        window = self.config.sliding_window if kind == "sliding_attention" else None
        if options is not None:
            allowed = tokens.real[:, None] & _near(positions, window) & _same_option(options)
            return _View(turns, as_bias(allowed[:, None]), None)
        if window is None or tokens.length <= window + 1:
            return _View(turns, tokens.key_bias, None)
        allowed = tokens.real[:, None] & _near(columns, window)
        return _View(turns, as_bias(allowed[:, None]), window)


def _typical_inputs(model: Any) -> list[Tensor | None]:
    """The mean input of each layer's attention, over common tokens. A poor one only leaves more to round."""
    ids = torch.randint(min(2000, model.config.vocab_size), (1, 64), generator=torch.Generator().manual_seed(0))
    states = model(ids, output_hidden_states=True).hidden_states
    return [layer.attn_norm(state[0]).mean(0) for layer, state in zip(model.layers, states, strict=False)]


def _near(positions: Tensor, window: int | None) -> Tensor | bool:
    return window is None or (positions[:, :, None] - positions[:, None]).abs() <= window


def _same_option(options: Tensor) -> Tensor:
    asking, asked = options[:, :, None], options[:, None]
    return (asking == asked) | (asking == 0) | (asked == 0)


class _Layer:
    def __init__(self, layer: Any, depth: float, centre: Tensor | None, precision: Precision) -> None:
        attention, mlp = layer.attn, layer.mlp
        self.kind, self.heads = layer.attention_type, attention.config.num_attention_heads
        self.attention_norm, self.mlp_norm = layer.attn_norm, layer.mlp_norm
        qkv = rows_of(attention.Wqkv, _paired_rows(self.heads, attention.head_dim))
        self.qkv = precision.pack(qkv, "qkv", depth, centre)
        self.out = precision.pack(attention.Wo, "other", depth)
        self.up = precision.pack(rows_of(mlp.Wi, slice(mlp.Wo.in_features)), "other", depth)
        self.gate = precision.pack(rows_of(mlp.Wi, slice(mlp.Wo.in_features, None)), "other", depth)
        self.down = precision.pack(mlp.Wo, "other", depth)

    def update(self, x: Tensor, tokens: Tokens, view: _View) -> None:
        """Add this layer to the residual stream, which stays in fp32."""
        qkv = tokens.pad(self.qkv(self.attention_norm(x))).float().unflatten(-1, (3 * self.heads, -1))
        torch.view_as_complex(qkv[:, :, : 2 * self.heads].unflatten(-1, (-1, 2))).mul_(view.turns)
        q, k, v = qkv.transpose(1, 2).chunk(3, 1)
        x += self.out(tokens.pack(_attend(q, k, v, view)))
        normed = self.mlp_norm(x).to(self.up.dtype)
        x += self.down(self.gate.times(normed, self.up(normed, "gelu")))


def _paired_rows(heads: int, width: int) -> Tensor:
    """RoPE turns channel i with i + D/2. With the two side by side in q and k, it is one complex product."""
    rows = torch.arange(3 * heads * width).view(3, heads, 2, -1)
    return torch.cat([rows[:2].mT.flatten(), rows[2].flatten()])


def _attend(q: Tensor, k: Tensor, v: Tensor, view: _View) -> Tensor:
    """[B, L, H * D]. A long local layer goes band by band and skips the keys out of reach."""
    length, window, bias = q.shape[2], view.window, view.bias
    if window is None or bias is None or length <= 2 * window + BAND:
        return join_heads(scaled_dot_product_attention(q, k, v, bias))
    bands = []
    for start in range(0, length, BAND):
        rows, keys = slice(start, start + BAND), slice(max(0, start - window), start + BAND + window)
        band = scaled_dot_product_attention(q[:, :, rows], k[:, :, keys], v[:, :, keys], bias[:, :, rows, keys])
        bands.append(join_heads(band))
    return torch.cat(bands, 1)
