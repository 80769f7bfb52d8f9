"""LightDec, and any other torch network that comes as trusted code."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import AutoTokenizer

from ...decisions import Decision, Json, Reading, write_json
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
    config = read_config(folder / LIGHTDEC_CONFIG)
    named = str(config.get("weights", "model.safetensors"))
    weights = _weights(folder, named)
    code = run_trusted(folder / LIGHTDEC_CODE, settings.trusted_modeling_sha256, ("load_falcondec", "decide"))
    with unattended():
        tokenizer = AutoTokenizer.from_pretrained(folder / "tokenizer", trust_remote_code=False)
    with nullcontext(folder) if weights == named else _with_config(folder, config | {"weights": weights}) as loadable:
        return TorchCode(code.load_falcondec, code.decide, replace(checkpoint, folder=loadable), settings, tokenizer)


def _weights(folder: Path, named: str) -> str:
    """A config may name a file that was renamed on upload."""
    found = [name for name in LIGHTDEC.files(folder) if name.endswith(".safetensors")]
    if named in found:
        return named
    if (folder / named).exists():
        raise ModelError(
            f"Its weights, {quoted(named)}, are not a safetensors file in its folder.",
            "The lab loads no pickle. Supply the weights as safetensors.",
        )
    if "model.safetensors" in found:
        return "model.safetensors"
    if len(found) == 1:
        return found[0]
    raise ModelError(
        f"Its weights, {quoted(named)}, are missing.", f"Set `weights` in {LIGHTDEC_CONFIG} to their file."
    )


@contextmanager
def _with_config(folder: Path, config: dict[str, Json]) -> Iterator[Path]:
    """The checkpoint with another config, for code that reads the config itself. The original may be read-only."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        for name in set(LIGHTDEC.files(folder)) - {LIGHTDEC_CONFIG}:
            (place := Path(temporary, name)).parent.mkdir(exist_ok=True)
            try:
                place.symlink_to((folder / name).resolve())
            except OSError:  # Windows allows links only in developer mode
                shutil.copyfile(folder / name, place)
        Path(temporary, LIGHTDEC_CONFIG).write_text(write_json(config), encoding="utf-8")
        yield Path(temporary)
