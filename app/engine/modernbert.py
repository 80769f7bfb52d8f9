"""The ModernBERT encoder, which Ettin and mmBERT share. Shapes as in tokens.py."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.modernbert.modeling_modernbert import ModernBertModel

from .attention import Blocks, Whole
from .groups import Group, groups, joined
from .precision import FP32, Precision, rows_of
from .products import fits_fp16
from .tokens import Tokens

_IGNORED = {"return_dict": True}  # as is any other argument that is None or False


@dataclass(frozen=True)
class _View:
    """What layers of one type, global or local, see of a batch."""

    rotate: Callable[[Tensor], object]  # RoPE, in place on queries and keys as [T, 2, H, D]
    blocks: list[tuple[Group, Blocks | Whole]]

    def attend(self, qkv: Tensor) -> Tensor:
        self.rotate(qkv.view(len(qkv), 3, -1, qkv.shape[-1])[:, :2])
        return joined(blocks.attend(qkv[group.rows]) for group, blocks in self.blocks)


class ModernBert(nn.Module):
    """Called as `ModernBertModel` is, for its last hidden state."""

    @staticmethod
    def covers(model: Any) -> bool:
        return type(model) is ModernBertModel and model.config.hidden_activation == "gelu"

    def __init__(self, model: Any, precision: Precision, knows_read_rows: bool = False) -> None:
        super().__init__()
        self.config, self.quantises = model.config, precision.quantises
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
        together = groups(tokens, by_length=self.quantises and read is not None)  # unknown code may pad on the left
        views = {
            kind: _View(
                self._rope(kind, x, tokens, positions),
                [(group, self._blocks(kind, group, positions, options)) for group in together],
            )
            for kind in set(self.config.layer_types)
        }
        first, *others = self.layers  # the first projects each distinct token once: none has seen its context yet
        first.update(x, first.project(words).index_select(0, again), views[first.kind], read)
        for layer in others:
            layer.update(x, layer.project(x), views[layer.kind], read)
        hidden: Tensor = self.final_norm(x)
        return hidden

    def _rope(self, kind: str, x: Tensor, tokens: Tokens, positions: Tensor) -> Callable[[Tensor], object]:
        """RoPE as complex numbers, [T, 2, 1, D / 2]: for queries with the scores' scale, and for keys."""
        cos, sin = (both_halves.chunk(2, -1)[0] for both_halves in self.rotary(x, positions, kind))
        turn = tokens.pack(torch.complex(cos, sin).expand(tokens.count, -1, -1))
        turns = torch.stack([turn * (2 * turn.shape[-1]) ** -0.5, turn], 1)[:, :, None]
        if self.quantises:
            return partial(_rotate_in_two_steps, turns.real.repeat_interleave(2, -1), turns.imag * 1j)
        return lambda qk: _as_complex(qk).mul_(turns)

    def _blocks(self, kind: str, group: Group, positions: Tensor, options: Tensor | None) -> Blocks | Whole:
        window = self.config.sliding_window if kind == "sliding_attention" else None
        blocks = partial(Whole if group.is_short else Blocks, group.tokens, self.config.num_attention_heads)
        if options is not None:
            own = group.columns(positions.expand_as(options)), group.columns(options)
            return blocks(partial(_in_parallel, *own, window))
        if window is not None:
            return blocks(lambda asking, asked: (asking - asked).abs() <= window, window)
        return blocks()


def _as_complex(x: Tensor) -> Tensor:
    return torch.view_as_complex(x.view(*x.shape[:-1], -1, 2))


def _rotate_in_two_steps(cos: Tensor, i_sin: Tensor, qk: Tensor) -> None:
    """A full complex product rounds differently where two threads' shares meet, and so depends on the batch."""
    torch.addcmul(torch.view_as_real(_as_complex(qk) * i_sin).flatten(-2), qk, cos, out=qk)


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
        return self.qkv(self.qkv.prepare_normed(x, self.norm)).float().view(len(x), 3 * self.heads, -1)

    def update(self, x: Tensor, qkv: Tensor, view: _View, read: Tensor | None) -> None:
        """Add this layer to the residual stream, which stays in fp32."""
        attended = view.attend(qkv)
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
        halves = rows_of(mlp.Wi, slice(mlp.Wo.in_features)), rows_of(mlp.Wi, slice(mlp.Wo.in_features, None))
        self.up, self.gate = precision.pack_together(halves, "other", depth)
        self.down = precision.pack(mlp.Wo, "other", depth)

    def __call__(self, x: Tensor, attended: Tensor) -> Tensor:
        normed = self.up.prepare_normed(x.add_(self.out(attended)), self.norm)
        return x.add_(self.down.of_gated(self.gate, normed, self.up(normed, "gelu")))


def _paired_rows(heads: int, width: int) -> Tensor:
    """RoPE turns channel i with i + D/2. With the two side by side in q and k, it is one complex product."""
    rows = torch.arange(3 * heads * width).view(3, heads, 2, -1)
    return torch.cat([rows[:2].mT.flatten(), rows[2].flatten()])
