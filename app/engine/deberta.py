"""DeBERTa v2 and v3 as a sequence classifier. Shapes as in tokens.py; Q is the number of columns that ask."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.models.deberta_v2.modeling_deberta_v2 import (
    DebertaV2ForSequenceClassification,
    make_log_bucket_position,
)

from .attention import attend
from .precision import Precision
from .tokens import Tokens, join_heads, split_heads

BLOCK = 128  # rows whose position scores are worked out together, and stay in the cache
Norm = Callable[[Tensor], Tensor]


class Deberta(nn.Module):
    """Called as `DebertaV2ForSequenceClassification` is, with padding on the right."""

    @staticmethod
    def covers(model: Any) -> bool:
        if type(model) is not DebertaV2ForSequenceClassification:
            return False
        config, encoder = model.config, model.deberta.encoder
        both_ways = encoder.relative_attention and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        return bool(both_ways and encoder.conv is None and config.hidden_act == "gelu")

    def __init__(self, model: Any, precision: Precision) -> None:
        super().__init__()
        encoder = model.deberta.encoder
        self.config = model.config
        self.embeddings, self.pooler, self.classifier = model.deberta.embeddings, model.pooler, model.classifier
        positions = encoder.get_rel_embedding()
        self.table_rows = _table_rows(encoder, len(positions))
        depths = torch.linspace(0, 1, len(encoder.layer)).tolist()
        self.layers = [_Layer(*each, positions, precision) for each in zip(encoder.layer, depths, strict=True)]

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Any:
        tokens = Tokens(attention_mask)
        x = tokens.pack(self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids))
        reach = self._reach(tokens.length)
        for layer in self.layers[:-1]:
            x = layer.finish(x, tokens.pack(layer.attend(tokens.pad(layer.query(x)), x, tokens, reach)))
        # The pooler reads the first column alone.
        layer, first = self.layers[-1], x[tokens.at(torch.zeros_like(input_ids[:, :1]))]
        attended = layer.attend(layer.query(first)[:, None], x, tokens, reach[: tokens.length])
        pooled = self.pooler(layer.finish(first, attended[:, 0])[:, None])
        return SequenceClassifierOutput(logits=self.classifier(pooled))

    def _reach(self, length: int) -> Tensor:
        """The position table's row for each distance from key to query, from 1 - L to L - 1."""
        middle = len(self.table_rows) // 2
        distances = torch.arange(1 - length, length)
        return self.table_rows[distances.clamp_(-middle, middle) + middle]


def _table_rows(encoder: Any, size: int) -> Tensor:
    """For every distance, out to where all share the table's first or last row."""
    farthest = encoder.max_relative_positions
    distances = torch.arange(-2 * farthest, 2 * farthest + 1)
    if encoder.position_buckets > 0:
        distances = make_log_bucket_position(distances, encoder.position_buckets, farthest).long()
    return (distances + size // 2).clamp_(0, size - 1)


class _Layer:
    def __init__(self, layer: Any, depth: float, positions: Tensor, precision: Precision) -> None:
        attention = layer.attention.self
        self.heads = attention.num_attention_heads
        self.scale = (3 * attention.attention_head_size) ** -0.5
        self.query = precision.pack(attention.query_proj, "qkv", depth)
        self.key = precision.pack(attention.key_proj, "qkv", depth)
        self.value = precision.pack(attention.value_proj, "qkv", depth)
        self.out = precision.pack(layer.attention.output.dense, "other", depth)
        self.up = precision.pack(layer.intermediate.dense, "other", depth)
        self.down = precision.pack(layer.output.dense, "other", depth)
        self.attention_norm: Norm = layer.attention.output.LayerNorm
        self.mlp_norm: Norm = layer.output.LayerNorm
        shared = attention.share_att_key
        self.position_keys = (attention.key_proj if shared else attention.pos_key_proj)(positions) * self.scale
        self.position_queries = (attention.query_proj if shared else attention.pos_query_proj)(positions) * self.scale

    def attend(self, queries: Tensor, x: Tensor, tokens: Tokens, reach: Tensor) -> Tensor:
        """Attention of the first Q columns, [B, Q, H * D], over all of x."""
        x = x.to(self.key.dtype)
        q, k, v = (
            split_heads(each.float(), self.heads)
            for each in (queries, tokens.pad(self.key(x)), tokens.pad(self.value(x)))
        )
        bias = q.new_empty(*q.shape[:3], tokens.length)
        for rows, scores in _by_distance(q, self.position_keys.index_select(0, reach.flip(0))):
            bias[:, :, rows] = scores
        for columns, scores in _by_distance(k, self.position_queries.index_select(0, reach)):
            bias[:, :, :, columns].add_(scores.mT)
        if tokens.key_bias is not None:
            bias += tokens.key_bias
        return join_heads(attend(q * self.scale, k, v, bias))

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self.attention_norm(x.add_(self.out(attended)))
        return self.mlp_norm(x.add_(self.down(self.up(x, "gelu"))))


def _by_distance(x: Tensor, table: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """scores[b, h, i, j] = x[b, h, i] . table[j - i + length - 1, h], for one block of rows i after another.

    A block meets only the part of the table in its reach, and a skewed view of that product needs no gather.
    """
    count, heads, length, width = x.shape
    columns = len(table) - length + 1
    by_head = table.view(-1, heads, width).permute(1, 2, 0)
    for start in range(0, length, BLOCK):
        block = x[:, :, start : start + BLOCK].transpose(0, 1)
        rows = block.shape[2]
        first, reach = length - start - rows, columns + rows - 1
        product = torch.bmm(block.flatten(1, 2), by_head[:, :, first : first + reach])
        strides = (rows * reach, count * rows * reach, reach - 1, 1)
        yield slice(start, start + rows), product.as_strided((count, heads, rows, columns), strides, rows - 1)
