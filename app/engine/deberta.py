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

from .attention import Fused, attend
from .precision import FP32, Precision
from .tokens import Tokens, join_heads, split_heads

BLOCK = 128  # rows whose position scores are worked out together, and stay in the cache
SPARE = 8  # distances beyond the longest, which fused attention may read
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
        self.config, self.precision = model.config, precision
        self.embeddings, self.pooler, self.classifier = model.deberta.embeddings, model.pooler, model.classifier
        positions = encoder.get_rel_embedding()
        self.table_rows = _table_rows(encoder, len(positions))
        depths = [*torch.linspace(0, 1, len(encoder.layer)).tolist()[:-1], 1.0]
        self.layers = [_Layer(*each, positions, precision) for each in zip(encoder.layer, depths, strict=True)]

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Any:
        tokens = Tokens(attention_mask)
        x = tokens.pack(self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids))
        fused, reach = self.precision.fused(tokens, self.config.num_attention_heads), self._reach(tokens.length + SPARE)
        for layer in self.layers[:-1]:
            x = layer.finish(x, layer.attend_all(layer.project(x).float(), tokens, reach, fused))
        # The pooler reads the first column alone.
        layer, first = self.layers[-1], x[tokens.at(torch.zeros_like(input_ids[:, :1]))]
        attended = layer.attend(layer.first_query(first)[:, None].float(), layer.project(x).float(), tokens, reach)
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
        query, key, value = attention.query_proj, attention.key_proj, attention.value_proj
        # The last layer updates one row of each sequence: too few to calibrate on, or to cost anything in fp32.
        asking = FP32 if precision.quantises and depth == 1 else precision
        projections = [key, value] if depth == 1 else [query, key, value]
        weights = torch.cat([each.weight for each in projections]), torch.cat([each.bias for each in projections])
        self.project = precision.pack(weights, "qkv", depth)
        if depth == 1:
            self.first_query = asking.pack(query, "qkv", depth)
        self.out = asking.pack(layer.attention.output.dense, "other", depth)
        self.mlp = asking.mlp(layer.intermediate.dense, "gelu", layer.output.dense, depth)
        self.attention_norm: Norm = layer.attention.output.LayerNorm
        self.mlp_norm: Norm = layer.output.LayerNorm
        tables = (key, query) if attention.share_att_key else (attention.pos_key_proj, attention.pos_query_proj)
        # In fp32, the last bit would depend on the number of threads.
        dtype = torch.float64 if precision.quantises else torch.float32
        self.position_keys, self.position_queries = (
            nn.functional.linear(*(each.to(dtype) for each in (positions, table.weight, table.bias))).float()
            * self.scale
            for table in tables
        )

    def attend_all(self, qkv: Tensor, tokens: Tokens, reach: Tensor, fused: Fused | None) -> Tensor:
        """From [T, 3 * H * D] to [T, H * D]."""
        if fused:
            tables = self.position_keys.index_select(0, reach.flip(0)), self.position_queries.index_select(0, reach)
            return fused.attend(qkv, self.scale, tables=tables)
        width = qkv.shape[1] // 3
        return tokens.pack(self.attend(tokens.pad(qkv[:, :width]), qkv[:, width:], tokens, reach))

    def attend(self, queries: Tensor, keys_values: Tensor, tokens: Tokens, reach: Tensor) -> Tensor:
        """Attention of the first Q columns, [B, Q, H * D], over keys and values, [T, 2 * H * D]."""
        q, k, v = (split_heads(each, self.heads) for each in (queries, *tokens.pad(keys_values).chunk(2, -1)))
        reach = _within(reach, tokens.length)[: tokens.length + q.shape[2] - 1]
        bias = q.new_empty(*q.shape[:3], tokens.length)
        for rows, scores in _by_distance(q, self.position_keys.index_select(0, reach.flip(0))):
            bias[:, :, rows] = scores
        for columns, scores in _by_distance(k, self.position_queries.index_select(0, reach)):
            bias[:, :, :, columns].add_(scores.mT)
        if tokens.key_bias is not None:
            bias += tokens.key_bias
        return join_heads(attend(q * self.scale, k, v, bias))

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        return self.mlp_norm(self.mlp.add_to(self.attention_norm(self.out.add_to(x, attended))))


def _within(reach: Tensor, length: int) -> Tensor:
    """The distances that a shorter sequence has."""
    return reach[len(reach) // 2 - length + 1 : len(reach) // 2 + length]


def _by_distance(x: Tensor, table: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """scores[b, h, i, j] = x[b, h, i] . table[j - i + length - 1, h], for one block of rows i after another.

    A block meets only the part of the table in its reach, and a skewed view of that product needs no gather.
    """
    count, heads, length, _ = x.shape
    columns = len(table) - length + 1
    by_head = table.view(len(table), heads, -1).permute(1, 2, 0)
    for start in range(0, length, BLOCK):
        block = x[:, :, start : start + BLOCK].transpose(0, 1)
        rows = block.shape[2]
        first, reach = length - start - rows, columns + rows - 1
        product = torch.bmm(block.flatten(1, 2), by_head[:, :, first : first + reach])
        strides = (rows * reach, count * rows * reach, reach - 1, 1)
        yield slice(start, start + rows), product.as_strided((count, heads, rows, columns), strides, rows - 1)
