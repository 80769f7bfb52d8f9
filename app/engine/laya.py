"""Laya's decision head on ModernBERT. Shapes as in tokens.py; K is the largest number of options."""

from typing import Any

import torch
from torch import Tensor, nn

from .attention import attend
from .modernbert import ModernBert
from .precision import FP32, Precision, rows_of
from .tokens import Tokens, join_heads, split_heads


class Laya(nn.Module):
    """Called as `laya.common.DecisionModel` is, in either option layout."""

    @staticmethod
    def covers(model: Any) -> bool:
        kind = type(model)
        return (kind.__module__, kind.__name__) == ("laya.common", "DecisionModel") and ModernBert.covers(model.encoder)

    def __init__(self, model: Any, precision: Precision) -> None:
        super().__init__()
        self.encoder = ModernBert(model.encoder, precision, knows_read_rows=True)
        layers = list(model.head.layers) if model.head else []
        self.layers = [_HeadLayer(layer, precision, FP32 if layer is layers[-1] else precision) for layer in layers]
        self.type_emb, self.act_head = model.type_emb, model.act_head
        self.score_norm, hidden, _, self.score = model.scorer
        self.score_hidden = FP32.pack(hidden, "other", 1)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        marker_pos: Tensor,
        marker_mask: Tensor,
        qtype: Tensor,
        position_ids: Tensor | None = None,
        option_ids: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        tokens = Tokens(attention_mask)
        markers = tokens.at(marker_pos.clamp(min=0))[marker_mask.flatten()]
        x = self.encoder.encode(input_ids, tokens, position_ids, option_ids, markers)
        x += self.type_emb(tokens.pack(qtype[:, None].expand_as(input_ids)))
        read = self._head(x, tokens, nn.functional.pad(marker_pos.clamp(min=0), (1, 0)))
        logits = self.score(self.score_hidden(self.score_norm(read[:, 1:]), "gelu")).squeeze(-1)
        logits = logits.masked_fill_(~marker_mask, -1e4)
        return logits, self.act_head(torch.cat([read[:, 0], _certainty(logits, marker_mask)], -1))

    def _head(self, x: Tensor, tokens: Tokens, columns: Tensor) -> Tensor:
        """The head's output in the columns that are read, [B, 1 + K, width]. Its last layer computes no others."""
        for layer in self.layers[:-1]:
            layer.finish(x, layer.attend_all(layer.attention_norm(x), tokens))
        rows = tokens.at(columns)
        read = x[rows].view(*columns.shape, -1)
        for layer in self.layers[-1:]:
            normed = layer.attention_norm(x)
            layer.finish(read, layer.attend(layer.query(normed[rows]).view_as(read), layer.key_value(normed), tokens))
        return read


class _HeadLayer:
    """A `TransformerEncoderLayer` with its norms first and ReLU, as Laya builds it.

    `asking` is the precision of the rows that it updates. In the last layer they are so few that fp32 costs nothing.
    """

    def __init__(self, layer: Any, precision: Precision, asking: Precision) -> None:
        attention = layer.self_attn
        qkv, width = (attention.in_proj_weight, attention.in_proj_bias), attention.embed_dim
        self.heads, self.precision = attention.num_heads, precision
        self.attention_norm, self.mlp_norm = layer.norm1, layer.norm2
        self.query = asking.pack(rows_of(qkv, slice(width)), "other", 1)
        self.key_value = precision.pack(rows_of(qkv, slice(width, None)), "other", 1)
        self.out = asking.pack(attention.out_proj, "other", 1)
        self.mlp = asking.mlp(layer.linear1, "relu", layer.linear2, 1)

    def attend(self, queries: Tensor, keys_values: Tensor, tokens: Tokens) -> Tensor:
        """Queries, [B, Q, H * D], over keys and values, [T, 2 * H * D]."""
        q, k, v = (split_heads(each.float(), self.heads) for each in (queries, *tokens.pad(keys_values).chunk(2, -1)))
        return join_heads(attend(q * q.shape[-1] ** -0.5, k, v, tokens.key_bias))

    def attend_all(self, normed: Tensor, tokens: Tokens) -> Tensor:
        queries, keys_values = self.query(normed), self.key_value(normed)
        if fused := self.precision.fused(tokens, self.heads):
            return fused.attend(torch.cat([queries, keys_values], 1), (queries.shape[1] / self.heads) ** -0.5)
        return tokens.pack(self.attend(tokens.pad(queries), keys_values, tokens))

    def finish(self, x: Tensor, attended: Tensor) -> None:
        self.mlp.add_to(self.out.add_to(x, attended), self.mlp_norm)


def _certainty(logits: Tensor, marker_mask: Tensor) -> Tensor:
    """What Laya's act head is told of an answer: top probability, margin, entropy and number of options."""
    p = logits.softmax(-1)
    options = marker_mask.sum(-1).clamp(min=2).float()
    entropy = -(p * p.clamp(min=1e-9).log()).sum(-1) / options.log()
    best, second = nn.functional.pad(p, (0, 1)).topk(2).values.unbind(-1)
    return torch.stack([best, best - second, entropy, options / 255], -1)
