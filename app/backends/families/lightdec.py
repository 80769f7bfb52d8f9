"""LightDec, and any other torch network that comes as trusted code."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any

from transformers import AutoTokenizer

from ...decisions import Decision, Reading
from ...engine import Engine, pick_device, placing_weights
from ...errors import ModelError, quoted
from ...settings import Settings
from ..base import Backend
from ..loading.checkpoint import LIGHTDEC, LIGHTDEC_CODE, LIGHTDEC_CONFIG, Checkpoint, read_config
from ..loading.trusted import run_trusted
from ..protocol import Decide, ask_code
from .runtime import TorchBackend, unattended
from .truncation import TruncationWatcher


class TorchCode(TorchBackend):
    def __init__(
        self,
        load: Callable[..., Any],
        decide: Decide,
        checkpoint: Checkpoint,
        settings: Settings,
        tokenizer: Any = None,
    ) -> None:
        with unattended(), placing_weights():
            model, companion = load(str(checkpoint.folder), device=pick_device(settings))
            self._decide = decide
            self._companion = companion if tokenizer is None else tokenizer
            self._truncation = TruncationWatcher(tokenizer) if tokenizer else None
            self._start(model, checkpoint, settings, "Top probability")

    def _answer(self, engine: Engine, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        return [self._answer_one(engine.module, decision) for decision in decisions]

    def _answer_one(self, model: Any, decision: Decision) -> dict[str, Reading]:
        if self._truncation is None:
            return ask_code(self._decide, model, self._companion, decision)
        with self._truncation.watching(model) as rows:
            readings = ask_code(self._decide, model, self._companion, decision)
        return self._truncation.flagged(decision, readings, rows)


def load_lightdec(checkpoint: Checkpoint, settings: Settings) -> Backend:
    folder = checkpoint.folder
    weights = str(read_config(folder / LIGHTDEC_CONFIG).get("weights", "model.safetensors"))
    if PurePosixPath(weights).suffix != ".safetensors" or weights not in LIGHTDEC.files(folder):
        raise ModelError(
            f"Its weights, {quoted(weights)}, are not a safetensors file in its folder.",
            "The lab loads no pickle. Supply the weights as safetensors.",
        )
    code = run_trusted(folder / LIGHTDEC_CODE, settings.trusted_modeling_sha256, ("load_falcondec", "decide"))
    with unattended():
        tokenizer = AutoTokenizer.from_pretrained(folder / "tokenizer", trust_remote_code=False)
    return TorchCode(code.load_falcondec, code.decide, checkpoint, settings, tokenizer)
