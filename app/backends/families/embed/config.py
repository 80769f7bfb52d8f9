"""What a sentence-transformers folder says about how its encoder reads a text."""

import json
from dataclasses import dataclass
from pathlib import Path

from ....decisions import Json
from ....errors import ModelError, quoted
from ...loading.checkpoint import ENCODER_MODULES, read_config
from ..cuts import window_of

# In the order in which sentence-transformers joins them, each with its flag in older folders.
POOLING_MODES = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
ANOTHER = "Choose another encoder."


@dataclass(frozen=True)
class EncoderConfig:
    network: dict[str, Json]  # transformers' config.json
    window: int  # tokens in one piece, special ones included
    lower_case: bool
    prefix: str
    pooling: tuple[str, ...]
    pools_prefix: bool
    after_pooling: tuple[tuple[str, Path], ...]  # "Dense" or "Normalize", with its folder


def read_encoder_config(folder: Path) -> EncoderConfig:
    listed = json.loads((folder / ENCODER_MODULES).read_bytes())
    modules = [(module["type"].rpartition(".")[2], folder / Path(module["path"]).name) for module in listed]
    kinds = [kind for kind, _ in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense", "Normalize"} or modules[0][1] != folder:
        raise ModelError(
            f"Its modules are {quoted(kinds, 120)}. The lab reads a Transformer at the top of the folder, then "
            f"Pooling, Dense and Normalize.",
            ANOTHER,
        )
    network, pooling = read_config(folder / "config.json"), read_config(modules[1][1] / "config.json")
    reading, tokenizer = _optional(folder / "sentence_bert_config.json"), _optional(folder / "tokenizer_config.json")
    return EncoderConfig(
        network=network,
        window=reading.get("max_seq_length") or window_of(network, tokenizer.get("model_max_length")),
        lower_case=bool(reading.get("do_lower_case")),
        prefix=_prefix(_optional(folder / "config_sentence_transformers.json")),
        pooling=_pooling_modes(pooling),
        pools_prefix=pooling.get("include_prompt", True),
        after_pooling=tuple(modules[2:]),
    )


def _optional(path: Path) -> dict[str, Json]:
    return read_config(path) if path.is_file() else {}


def _prefix(config: dict[str, Json]) -> str:
    """States and options are compared as equals, so both get one prompt: the nearest to classification."""
    prompts = {name.lower(): text for name, text in (config.get("prompts") or {}).items()}
    names = "classification", (config.get("default_prompt_name") or "").lower(), "query"
    return next((prompts[name] for name in names if prompts.get(name)), "")


def _pooling_modes(config: dict[str, Json]) -> tuple[str, ...]:
    flagged = [mode for mode, flag in POOLING_MODES.items() if config.get(f"pooling_mode_{flag}")]
    named = config.get("pooling_mode") or flagged or "mean"
    modes = (named,) if isinstance(named, str) else tuple(named)
    if strangers := [mode for mode in modes if mode not in POOLING_MODES]:
        raise ModelError(f"Its pooling, {quoted(strangers[0])}, is not one that the lab knows.", ANOTHER)
    return modes
