"""DeBERTa v2 and v3 as a sequence classifier. Shapes as in tokens.py; Q is the number of columns that ask."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.models.deberta_v2.modeling_deberta_v2 import (
    DebertaV2ForSequenceClassification,
    make_log_bucket_position,
)

from .attention import Whole, attend, multiply
from .groups import Group, groups, joined
from .precision import FP32, Precision
from .tokens import Tokens, join_heads, split_heads

BLOCK = 128  # rows whose position scores are worked out together, and stay in the cache
Norm = Callable[[Tensor], Tensor]
Multiply = Callable[[Tensor, Tensor], Tensor]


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
        self.config, self.quantises = model.config, precision.quantises
        self.embeddings, self.pooler, self.classifier = model.deberta.embeddings, model.pooler, model.classifier
        positions = encoder.get_rel_embedding()
        self.table_rows = _table_rows(encoder, len(positions))
        depths = [*torch.linspace(0, 1, len(encoder.layer)).tolist()[:-1], 1.0]
        self.layers = [_Layer(*each, positions, precision) for each in zip(encoder.layer, depths, strict=True)]

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Any:
        tokens = Tokens(attention_mask)
        x = tokens.pack(self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids))
        together = groups(tokens, by_length=self.quantises)
        reach = self._reach(tokens.length)
        for layer in self.layers[:-1]:
            x = layer.finish(x, layer.attend_all(layer.project(x).float(), together, reach))
        # The pooler reads the first column alone.
        layer, first = self.layers[-1], x[tokens.at(torch.zeros_like(input_ids[:, :1]))]
        q, kv = layer.first_query(first)[:, None].float(), layer.project(x).float()
        attended = joined(layer.attend(q[each.sequences], kv[each.rows], each.tokens, reach) for each in together)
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
        # The quicker product rounds the last bit otherwise, which in bf16 would change stored models' answers.
        self.multiply: Multiply = multiply if precision.quantises else torch.bmm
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
        self.up = asking.pack(layer.intermediate.dense, "other", depth)
        self.down = asking.pack(layer.output.dense, "other", depth)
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

    def attend_all(self, qkv: Tensor, together: Sequence[Group], reach: Tensor) -> Tensor:
        """From [T, 3 * H * D] to [T, H * D]."""
        if all(group.is_short for group in together):
            return joined(self._attend_short(qkv, together, reach))
        width, parts = qkv.shape[1] // 3, list[Tensor]()
        for group in together:
            own, tokens = qkv[group.rows], group.tokens
            if group.is_short:
                parts += self._attend_short(own, groups(tokens, by_length=True), _within(reach, tokens.length))
            else:
                parts.append(tokens.pack(self.attend(tokens.pad(own[:, :width]), own[:, width:], tokens, reach)))
        return joined(parts)

    def _attend_short(self, qkv: Tensor, together: Sequence[Group], reach: Tensor) -> Iterator[Tensor]:
        """Every token meets every distance in one product, and each group reads its scores through a skewed view."""
        q, k = qkv.view(len(qkv), 3, self.heads, -1)[:, :2].permute(1, 2, 0, 3).contiguous()  # [H, T, D]
        keys, queries = self.position_keys.index_select(0, reach.flip(0)), self.position_queries.index_select(0, reach)
        by_query, by_key = multiply(q, _by_head(keys, self.heads)), multiply(k, _by_head(queries, self.heads))
        size = len(reach)
        for group in together:
            count, length = group.tokens.count, group.tokens.length
            strides, first = (length * size, len(qkv) * size, size - 1, 1), group.rows.start * size + size // 2
            skewed = (count, self.heads, length, length), strides, first
            bias = by_query.as_strided(*skewed) + by_key.as_strided(*skewed).mT
            yield Whole(group.tokens, self.heads).attend(qkv[group.rows], bias, self.scale)

    def attend(self, queries: Tensor, keys_values: Tensor, tokens: Tokens, reach: Tensor) -> Tensor:
        """Attention of the first Q columns, [B, Q, H * D], over keys and values, [T, 2 * H * D]."""
        q, k, v = (split_heads(each, self.heads) for each in (queries, *tokens.pad(keys_values).chunk(2, -1)))
        reach = _within(reach, tokens.length)[: tokens.length + q.shape[2] - 1]
        bias = q.new_empty(*q.shape[:3], tokens.length)
        for rows, scores in _by_distance(q, self.position_keys.index_select(0, reach.flip(0)), self.multiply):
            bias[:, :, rows] = scores
        for columns, scores in _by_distance(k, self.position_queries.index_select(0, reach), self.multiply):
            bias[:, :, :, columns].add_(scores.mT)
        if tokens.key_bias is not None:
            bias += tokens.key_bias
        return join_heads(attend(q * self.scale, k, v, bias))

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self.attention_norm(x.add_(self.out(attended)))
        return self.mlp_norm(x.add_(self.down(self.up(x, "gelu"))))


def _within(reach: Tensor, length: int) -> Tensor:
    """The distances that a shorter sequence has."""
    return reach[len(reach) // 2 - length + 1 : len(reach) // 2 + length]


def _by_head(table: Tensor, heads: int) -> Tensor:
    """[distances, H * D] to [H, D, distances]."""
    return table.view(len(table), heads, -1).permute(1, 2, 0)


def _by_distance(x: Tensor, table: Tensor, multiply: Multiply) -> Iterator[tuple[slice, Tensor]]:
    """scores[b, h, i, j] = x[b, h, i] . table[j - i + length - 1, h], for one block of rows i after another.

    A block meets only the part of the table in its reach, and a skewed view of that product needs no gather.
    """
    count, heads, length, _ = x.shape
    columns = len(table) - length + 1
    by_head = _by_head(table, heads)
    for start in range(0, length, BLOCK):
        block = x[:, :, start : start + BLOCK].transpose(0, 1)
        rows = block.shape[2]
        first, reach = length - start - rows, columns + rows - 1
        product = multiply(block.flatten(1, 2), by_head[:, :, first : first + reach])
        strides = (rows * reach, count * rows * reach, reach - 1, 1)
        yield slice(start, start + rows), product.as_strided((count, heads, rows, columns), strides, rows - 1)
