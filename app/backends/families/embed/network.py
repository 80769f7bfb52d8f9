"""A sentence-transformers network: from token ids to one vector a sequence. Shapes as in the engine's tokens.py."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ....engine.bert import Bert, half_stored
from ....engine.int8 import WITHOUT_INT8, int8_precision
from ....engine.precision import FP32
from ....engine.tokens import Tokens, batches, unpadded
from ....errors import ModelError, quoted
from ....settings import Settings
from ...loading.checkpoint import read_config
from ..trained import Floats
from .config import ANOTHER, EncoderConfig

Step = Callable[[Tensor], Tensor]
_ACTIVATIONS = {kind.__name__: kind for kind in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.Sigmoid, nn.SiLU)}


class Network:
    def __init__(self, folder: Path, config: EncoderConfig, settings: Settings, unpooled: int) -> None:
        """`unpooled` is how many tokens at the start of each sequence the pooling skips."""
        weights = {name: one for file in folder.glob("model*.safetensors") for name, one in load_file(file).items()}
        self.parameters = sum(tensor.numel() for tensor in weights.values())
        self._forward: Callable[[Tensor, Tokens], Tensor]
        int8 = int8_precision(settings.precision)
        self.quantises, self._calibrating = bool(int8), (int8 or FP32).calibrating
        if int8 and not Bert.covers(config.network, weights):
            raise ModelError("The engine does not cover its encoder, so it has no int8.", WITHOUT_INT8)
        if int8 or (settings.engine != "reference" and Bert.covers(config.network, weights)):
            precision = int8 or (
                half_stored() if settings.engine == "auto" and settings.precision != FP32.name else FP32
            )
            self._forward = Bert(config.network, weights, precision)
            self.engine, self.precision = "exact" if precision is FP32 else "fast", precision.name
        else:
            self._forward, self.engine, self.precision = _makers_network(folder), "reference", "fp32"
        self._modes, self._unpooled = config.pooling, unpooled
        self._steps = [_dense(at) if kind == "Dense" else functional.normalize for kind, at in config.after_pooling]
        self._is_plain_mean = config.pooling == ("mean",) and not unpooled and "Dense" not in dict(config.after_pooling)

    def calibrate(self, sequences: list[Sequence[int]]) -> None:
        with torch.inference_mode(), self._calibrating():
            self._batch(sequences)

    def vectors(self, sequences: Sequence[Sequence[int]]) -> Floats:
        """(sequences, width), each of length 1."""
        order, parts = [], []
        with torch.inference_mode():
            if len(sequences) == 1 and self._is_plain_mean:  # a sixth of one decision's time would go on batching
                total = self._forward(torch.from_numpy(np.array(sequences)), unpadded(len(sequences[0]))).numpy().sum(1)
                vector: Floats = total / max(np.sqrt((total * total).sum()), 1e-12)
                return vector
            for batch in batches(list(map(len, sequences))):
                order += batch
                parts.append(self._batch([sequences[index] for index in batch]).numpy())
        return np.concatenate(parts)[np.argsort(order)]

    def _batch(self, sequences: list[Sequence[int]]) -> Tensor:
        lengths = np.array([len(ids) for ids in sequences])
        real = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(real.shape, np.int64)
        ids[real] = np.concatenate(sequences)
        hidden = self._forward(torch.from_numpy(ids), Tokens(torch.from_numpy(real)))
        pooled = real & (np.arange(real.shape[1]) >= np.minimum(self._unpooled, lengths[:, None] - 1))
        x = torch.cat([_pool(mode, hidden, pooled) for mode in self._modes], 1)
        for step in self._steps:
            x = step(x)
        return functional.normalize(x)


def _pool(mode: str, hidden: Tensor, pooled: np.ndarray) -> Tensor:
    """From [B, L, W] to [B, W], over the columns that `pooled`, [B, L], marks."""
    if mode == "max":
        return hidden.masked_fill(torch.from_numpy(~pooled)[..., None], -torch.inf).amax(1)
    rank, count = pooled.cumsum(1), pooled.sum(1, keepdims=True)
    by_mode = {"cls": rank == 1, "lasttoken": rank == count, "weightedmean": np.arange(1, pooled.shape[1] + 1)}
    weights = (pooled * by_mode.get(mode, 1)).astype(np.float32)
    weights /= np.sqrt(count) if mode == "mean_sqrt_len_tokens" else weights.sum(1, keepdims=True)
    return (torch.from_numpy(weights)[:, None] @ hidden)[:, 0]


def _dense(folder: Path) -> Step:
    config, file = read_config(folder / "config.json"), folder / "model.safetensors"
    name = config.get("activation_function", "Tanh").rpartition(".")[2]
    if name not in _ACTIVATIONS or config.get("use_residual") or not file.is_file():
        raise ModelError(f"Its module {quoted(folder.name)} is not a plain layer with safetensors weights.", ANOTHER)
    weights, activation = {key: tensor.float() for key, tensor in load_file(file).items()}, _ACTIVATIONS[name]()
    return lambda x: activation(functional.linear(x, weights["linear.weight"], weights.get("linear.bias")))


def _makers_network(folder: Path) -> Callable[[Tensor, Tokens], Tensor]:
    """transformers takes seconds to import, so only networks that the engine does not cover pay for it."""
    from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding

    from ..runtime import unattended

    with unattended():
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        kind = AutoModelForTextEncoding if "t5" in config.model_type else AutoModel
        model, report = kind.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    if absent := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise ModelError(f"Its weights lack {absent[0]}.", ANOTHER)
    return lambda ids, tokens: model(input_ids=ids, attention_mask=tokens.real.long()).last_hidden_state
