"""The ModernBERT encoder, which Ettin and mmBERT share. Shapes as in tokens.py."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.modernbert.modeling_modernbert import ModernBertModel

from .attention import Attend, Blocks, Rule
from .precision import FP32, Precision, rows_of
from .products import fits_fp16
from .tokens import Tokens

_IGNORED = {"return_dict": True}  # as is any other argument that is None or False


class ModernBert(nn.Module):
    """Called as `ModernBertModel` is, for its last hidden state."""

    @staticmethod
    def covers(model: Any) -> bool:
        return type(model) is ModernBertModel and model.config.hidden_activation == "gelu"

    def __init__(self, model: Any, precision: Precision, knows_read_rows: bool = False) -> None:
        super().__init__()
        self.config, self.precision = model.config, precision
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
        positions = torch.arange(tokens.length)[None] if positions is None else positions
        views = {kind: self._attention(kind, x, tokens, positions, options) for kind in set(self.config.layer_types)}
        first, *others = self.layers  # the first projects each distinct token once: none has seen its context yet
        first.update(x, first.project(words).index_select(0, again), views[first.kind], read)
        for layer in others:
            layer.update(x, layer.project(x), views[layer.kind], read)
        hidden: Tensor = self.final_norm(x)
        return hidden

    def _attention(self, kind: str, x: Tensor, tokens: Tokens, positions: Tensor, options: Tensor | None) -> Attend:
        """For the layers of one type, global or local."""
        heads, turns = self.config.num_attention_heads, self._rope(kind, x, tokens, positions)
        reach = self.config.sliding_window if kind == "sliding_attention" else None
        rule: Rule | None = None
        if options is not None:
            rule, reach = partial(_in_parallel, positions.expand_as(options), options, reach), None
        if fused := self.precision.fused(tokens, heads, rule, reach):
            return partial(fused.attend, scale=1.0, turns=turns)
        blocks = Blocks(tokens, heads, rule, reach)

        def attend(qkv: Tensor) -> Tensor:
            torch.view_as_complex(qkv.view(len(qkv), 3, heads, -1, 2)[:, :2]).mul_(turns)
            return blocks.attend(qkv)

        return attend

    def _rope(self, kind: str, x: Tensor, tokens: Tokens, positions: Tensor) -> Tensor:
        """RoPE as complex numbers, [T, 2, 1, D / 2]: for queries with the scores' scale, and for keys."""
        cos, sin = (both_halves.chunk(2, -1)[0] for both_halves in self.rotary(x, positions, kind))
        turn = tokens.pack(torch.complex(cos, sin).expand(tokens.count, -1, -1))
        return torch.stack([turn * (2 * turn.shape[-1]) ** -0.5, turn], 1)[:, :, None]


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
        return self.qkv.of_normed(x, self.norm).float().view(len(x), 3 * self.heads, -1)

    def update(self, x: Tensor, qkv: Tensor, attend: Attend, read: Tensor | None) -> None:
        """Add this layer to the residual stream, which stays in fp32."""
        attended = attend(qkv)
        if self.finish_read is None or read is None:
            self.finish(x, attended)
        else:
            precise = self.finish_read(x[read], attended[read])
            self.finish(x, attended).index_copy_(0, read, precise)


class _Finish:
    """What follows attention in a layer. It works on each row alone, and in place."""

    def __init__(self, layer: Any, depth: float, precision: Precision) -> None:
        self.out, self.norm = precision.pack(layer.attn.Wo, "other", depth), layer.mlp_norm
        self.mlp = precision.mlp(layer.mlp.Wi, "gelu", layer.mlp.Wo, depth, gated=True)

    def __call__(self, x: Tensor, attended: Tensor) -> Tensor:
        return self.mlp.add_to(self.out.add_to(x, attended), self.norm)


def _paired_rows(heads: int, width: int) -> Tensor:
    """RoPE turns channel i with i + D/2. With the two side by side in q and k, it is one complex product."""
    rows = torch.arange(3 * heads * width).view(3, heads, 2, -1)
    return torch.cat([rows[:2].mT.flatten(), rows[2].flatten()])
