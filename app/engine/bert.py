"""BERT, RoBERTa and MPNet as text encoders, built from their weights alone. Shapes as in tokens.py; W is the width."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .attention import Attend
from .hardware import is_x86
from .precision import FP32, Precision
from .products import HalfStored, works
from .tokens import Tokens, join_heads

_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "mpnet")
_MPNET_NAMES = {
    "attention.attn.q": "attention.self.query",
    "attention.attn.k": "attention.self.key",
    "attention.attn.v": "attention.self.value",
    "attention.attn.o": "attention.output.dense",
    "attention.LayerNorm": "attention.output.LayerNorm",
}
_MPNET_FARTHEST = 128


def half_stored() -> Precision:
    """Weights rounded to fp16, and arithmetic in fp32. Unlike with bf16, a text's vector is the same in any batch."""
    return Precision("fp16 weights", HalfStored) if is_x86() and works(HalfStored) else FP32


class Bert:
    """Gives each token's last hidden state. It keeps nothing between calls, so threads may share it."""

    @staticmethod
    def covers(config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> bool:
        usual = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
        is_usual = all(config.get(name, value) == value for name, value in usual.items())
        return is_usual and config.get("model_type") in _FAMILIES and "embeddings.LayerNorm.weight" in weights

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor], precision: Precision) -> None:
        named = {_bert_name(name): tensor.float() for name, tensor in weights.items()}
        self._words = named["embeddings.word_embeddings.weight"]
        # All but BERT itself count positions from after the padding token's id.
        first = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
        self._positions = named["embeddings.position_embeddings.weight"][first:]
        if (types := named.get("embeddings.token_type_embeddings.weight")) is not None:
            self._positions = self._positions + types[0]
        self._norm = _Norm(config, named, "embeddings.LayerNorm")
        self._distances = named.get("encoder.relative_attention_bias.weight")  # [buckets, H], in MPNet alone
        count, self._heads, self._precision = config["num_hidden_layers"], config["num_attention_heads"], precision
        self._layers = [_Layer(config, named, number, count, precision) for number in range(count)]

    def __call__(self, input_ids: Tensor, tokens: Tokens) -> Tensor:
        """From [B, L], with padding on the right, to [B, L, W]."""
        x = self._norm(tokens.pack(torch.embedding(self._words, input_ids).add_(self._positions[: tokens.length])))
        attend = self._attention(tokens)
        for layer in self._layers:
            x = layer(x, attend)
        return tokens.pad(x)

    def _attention(self, tokens: Tokens) -> Attend:
        bias = None
        if self._distances is not None:
            bias = self._distances[_buckets(tokens.length, len(self._distances))].permute(2, 0, 1)[None]
        if fused := self._precision.fused(tokens, self._heads, bias):
            return partial(fused.attend, scale=(self._words.shape[1] / self._heads) ** -0.5)
        if tokens.key_bias is not None:
            bias = tokens.key_bias if bias is None else bias + tokens.key_bias
        return partial(self._attend_padded, tokens, None if bias is None else bias.contiguous())

    def _attend_padded(self, tokens: Tokens, bias: Tensor | None, qkv: Tensor) -> Tensor:
        padded = tokens.pad(qkv).view(tokens.count, tokens.length, 3, self._heads, -1)
        q, k, v = padded.permute(2, 0, 3, 1, 4).unbind()  # [B, H, L, D]
        return tokens.pack(join_heads(functional.scaled_dot_product_attention(q, k, v, bias)))


class _Norm:
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor], name: str) -> None:
        gain, bias = _pair(weights, name)
        self._arguments = gain.shape, gain, bias, config.get("layer_norm_eps", 1e-12)

    def __call__(self, x: Tensor) -> Tensor:
        return torch.layer_norm(x, *self._arguments)


class _Layer:
    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, Tensor], number: int, count: int, precision: Precision
    ) -> None:
        name, depth = f"encoder.layer.{number}", number / max(1, count - 1)
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        weight, bias = (torch.cat([weights[f"{part}.{kind}"] for part in parts]) for kind in ("weight", "bias"))
        self._qkv = precision.pack((weight, bias), "qkv", depth)
        self._out = precision.pack(_pair(weights, f"{name}.attention.output.dense"), "other", depth)
        up, down = _pair(weights, f"{name}.intermediate.dense"), _pair(weights, f"{name}.output.dense")
        self._mlp = precision.mlp(up, "gelu", down, depth)
        self._attention_norm = _Norm(config, weights, f"{name}.attention.output.LayerNorm")
        self._mlp_norm = _Norm(config, weights, f"{name}.output.LayerNorm")

    def __call__(self, x: Tensor, attend: Attend) -> Tensor:
        x = self._attention_norm(self._out.add_to(x, attend(self._qkv(x).float())))
        return self._mlp_norm(self._mlp.add_to(x))


def _bert_name(name: str) -> str:
    for theirs, berts in _MPNET_NAMES.items():
        name = name.replace(f".{theirs}.", f".{berts}.")
    return name


def _pair(weights: Mapping[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def _buckets(length: int, count: int) -> Tensor:
    """MPNet's bucket for each query and key, [L, L]: half of them a direction, exact nearby and logarithmic beyond."""
    ahead = torch.arange(length) - torch.arange(length)[:, None]
    half, exact, distance = count // 2, count // 4, ahead.abs()
    far = exact + ((distance.clamp(min=1) / exact).log() / math.log(_MPNET_FARTHEST / exact) * (half - exact)).long()
    return (ahead > 0) * half + torch.where(distance < exact, distance, far.clamp(max=half - 1))
